"""`ebbwatch replay`: rebuilds into another namespace, and shows what differs."""

import logging
import re
import threading
from contextlib import nullcontext
from datetime import datetime
from pathlib import Path
from typing import Annotated

import typer
from typer import Option

from ebbwatch.models.errors import InputError
from ebbwatch.models.genres.options import GenreOptions
from ebbwatch.models.rules import Rules
from ebbwatch.models.segments.options import SegmentOptions
from ebbwatch.streams.cli.arguments import checked_as_of, day_option
from ebbwatch.streams.cli.live import in_namespace
from ebbwatch.streams.cli.options import new_app, only, with_settings
from ebbwatch.streams.logs import start_logging
from ebbwatch.streams.settings import Settings
from ebbwatch.streams.settings.inputs import KindOptions
from ebbwatch.streams.settings.kafka import NAMESPACE_PATTERN, KafkaOptions
from ebbwatch.streams.settings.references import ReferenceOptions
from ebbwatch.streams.settings.registry import RegistryOptions
from ebbwatch.streams.settings.worker import LogOptions

app = new_app()


@app.command()
@with_settings(
    KafkaOptions,
    Rules,
    SegmentOptions,
    GenreOptions,
    KindOptions,
    ReferenceOptions,
    RegistryOptions,
    only("rentals_topic", "usage_topic", "field", "partitions", "skip_lost_input"),
)
def replay(
    settings: Settings,
    into: Annotated[str, Option(metavar="NAME", help="The new namespace.")],
    as_of: Annotated[datetime | None, day_option("Close through this day. Default: the source's.")] = None,
    from_state: Annotated[
        bool, Option("--from-state", help="Start from the stored state, where input has expired.")
    ] = False,
    without_source: Annotated[
        list[str] | None, Option(metavar="NAME", help="Leave out this source, or this topic. Repeatable.")
    ] = None,
    without_load: Annotated[
        list[int] | None, Option(metavar="ID", help="Leave out this load, however old. Repeatable.")
    ] = None,
    out: Annotated[Path | None, Option(metavar="DIR", help="Write every difference to this folder.")] = None,
) -> None:
    """Reprocess the input topics into another namespace, and show what differs.

    Rules that are not given are the source's, whatever default is shown. If interrupted, run it again.
    """
    if not re.fullmatch(NAMESPACE_PATTERN, into) or into == settings.namespace:
        raise InputError("--into: give a new name, of up to 100 letters, digits, dots, dashes and underscores")
    day = checked_as_of(as_of)
    _log_only_trouble(settings)

    from ebbwatch.streams.commands.replay.plan import Plan
    from ebbwatch.streams.commands.replay.rebuild import rebuild
    from ebbwatch.streams.commands.replay.summary import FILES, summarise
    from ebbwatch.streams.commands.replay.target import target_of
    from ebbwatch.streams.results.folder import results_folder
    from ebbwatch.streams.store.namespace import Namespace

    async def run(source: Namespace) -> list[str]:
        plan = Plan.of(source, settings, into, day, from_state, without_source or []).without(without_load or [])
        with results_folder(out, FILES.values()) if out else nullcontext() as folder:
            async with target_of(plan) as target:
                await rebuild(plan, target)
                return await summarise(plan, target, folder)

    try:
        typer.echo("\n".join(in_namespace(settings, run)))
    except KeyboardInterrupt:
        typer.echo("Interrupted. The same command goes on from here.", err=True)
        raise
    typer.echo(f"Every difference is in {out}." if out else "--out DIR writes every difference to files.")


def _log_only_trouble(settings: Settings) -> None:
    start_logging(LogOptions(log_level="warning", log_format=settings.log_format))
    logging.getLogger("ebbwatch.streams.worker.clock").disabled = True  # it would warn of the replay's own hold
    # With the broker gone, Faust's thread outlives the event loop and fails; the command has said why.
    threading.excepthook = lambda failure: logging.getLogger("faust").debug("%r", failure.exc_value)
