"""`ebbwatch inspect`: show how a file would be read."""

from pathlib import Path
from typing import Annotated, Literal

import typer
from typer import Argument, Option

from ebbwatch.models.rules import Rules
from ebbwatch.streams.cli.options import new_app, with_settings
from ebbwatch.streams.settings import Settings
from ebbwatch.streams.settings.inputs import ReadingOptions

app = new_app()


@app.command()
@with_settings(ReadingOptions, Rules)
def inspect(
    settings: Settings,
    file: Annotated[Path, Argument(metavar="FILE", help="A file, a folder, or - for stdin.")],
    service: Annotated[
        Literal["vod", "prepaid"] | None, Option(help="What the rows are. Default: judged by the headers.")
    ] = None,
) -> None:
    """Show how a sample of a file would be read, and print a [[source]] block to start from."""
    from ebbwatch.models.events.kinds import Service
    from ebbwatch.streams.commands.inspect import inspect_file

    typer.echo(inspect_file(file, Service(service) if service else None, settings, settings.timezone))
