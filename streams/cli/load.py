"""`ebbwatch load`: sends files to the input topics, and closes days by hand."""

import asyncio
from datetime import datetime
from typing import Annotated

import typer

from ebbwatch.models.errors import InputError
from ebbwatch.models.rules import Rules
from ebbwatch.streams.cli.arguments import checked_as_of, day_option
from ebbwatch.streams.cli.options import new_app, with_settings
from ebbwatch.streams.settings import Settings
from ebbwatch.streams.settings.inputs import InputOptions
from ebbwatch.streams.settings.kafka import KafkaOptions, TopicOptions

app = new_app()


@app.command()
@with_settings(KafkaOptions, TopicOptions, InputOptions, Rules)
def load(
    settings: Settings,
    as_of: Annotated[
        datetime | None, day_option("Then close the files' services through this day; with no file, both.")
    ] = None,
    dry_run: Annotated[
        bool, typer.Option("--dry-run", help="Send nothing, but show what would be added and changed.")
    ] = False,
) -> None:
    """Send files to the input topics. No day closes meanwhile, and giving a file again changes nothing."""
    if not (settings.inputs or as_of or settings.partitions):
        raise InputError("there is nothing to do. Give --rentals FILE, --usage FILE, --accounts FILE or --as-of DAY.")
    day = checked_as_of(as_of)

    from ebbwatch.streams.commands import dry_run as trial
    from ebbwatch.streams.commands.load import load_files
    from ebbwatch.streams.memory import reuse_buffers

    reuse_buffers()
    typer.echo("\n".join(asyncio.run((trial.dry_run if dry_run else load_files)(settings, day))))
