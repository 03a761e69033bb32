"""`ebbwatch recover`: the way on after a topic has been lost."""

import asyncio

import typer

from ebbwatch.streams.cli.options import new_app, with_settings
from ebbwatch.streams.settings import Settings
from ebbwatch.streams.settings.kafka import KafkaOptions

app = new_app()


@app.command()
@with_settings(KafkaOptions)
def recover(settings: Settings) -> None:
    """Make lost topics again, put back what can be, and say what is left to do. Then start the workers."""
    from ebbwatch.streams.commands.recover import recover_namespace

    typer.echo("\n".join(asyncio.run(recover_namespace(settings))) or "No topic has been lost.")
