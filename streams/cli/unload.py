"""`ebbwatch unload`: takes a load back."""

from typing import Annotated

import typer
from typer import Argument, Option

from ebbwatch.models.errors import InputError
from ebbwatch.streams.cli.live import in_namespace
from ebbwatch.streams.cli.options import new_app, with_settings
from ebbwatch.streams.settings import Settings
from ebbwatch.streams.settings.kafka import KafkaOptions

app = new_app()


@app.command()
@with_settings(KafkaOptions)
def unload(
    settings: Settings,
    load: Annotated[int | None, Argument(metavar="[ID]", help="As `load` printed it, and `loads` lists it.")] = None,
    last: Annotated[bool, Option("--last", help="The latest load, even if it has been taken back already.")] = False,
    timeout: Annotated[float, Option(metavar="S", min=0, help="How long to wait for the workers.")] = 30,
) -> None:
    """Take back a load of the last 35 days, as if its rows had never been sent. Giving it again changes nothing."""
    if last == (load is not None):
        raise InputError("give either a load's ID or --last. `ebbwatch loads` lists the ids.")

    from ebbwatch.streams.commands.unload import take_back

    typer.echo("\n".join(in_namespace(settings, lambda namespace: take_back(namespace, settings, load, timeout))))
