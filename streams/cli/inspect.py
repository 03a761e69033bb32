"""`ebbwatch inspect`: show how a file or topic would be read."""

import asyncio
from pathlib import Path
from typing import Annotated, Literal

import typer
from typer import Argument, Option

from ebbwatch.models.errors import InputError
from ebbwatch.models.rules import Rules
from ebbwatch.streams.cli.options import new_app, with_settings
from ebbwatch.streams.settings import Settings
from ebbwatch.streams.settings.inputs import ReadingOptions
from ebbwatch.streams.settings.kafka import KafkaOptions
from ebbwatch.streams.settings.registry import RegistryOptions

app = new_app()


@app.command()
@with_settings(ReadingOptions, Rules, KafkaOptions, RegistryOptions)
def inspect(
    settings: Settings,
    file: Annotated[Path | None, Argument(metavar="[FILE]", help="A file, a folder, or - for stdin.")] = None,
    topic: Annotated[str | None, Option("--topic", metavar="TOPIC", help="A topic, in place of a file.")] = None,
    service: Annotated[
        Literal["vod", "prepaid", "accounts"] | None, Option(help="What the rows are. Default: judged by the headers.")
    ] = None,
) -> None:
    """Show how a sample of a file or topic would be read, and print a [[source]] block to start from."""
    if topic and not file:
        from ebbwatch.streams.commands.inspect_topic import inspect_topic

        typer.echo(asyncio.run(inspect_topic(topic, service, settings)))
    elif file and not topic:
        from ebbwatch.streams.commands.inspect import inspect_file

        typer.echo(inspect_file(file, service, settings, settings.timezone))
    else:
        raise InputError("give a FILE, or --topic TOPIC")
