"""`ebbwatch simulate`: a seeded operator's events, to files or to a namespace."""

import time
from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer
from typer import Option

from ebbwatch.models.calendar import FIRST_DAY, SECONDS_A_DAY, date_of, day_at, day_of
from ebbwatch.models.errors import InputError
from ebbwatch.models.events.kinds import INPUT_NAMES, Service
from ebbwatch.models.simulation.scenario import Scenario
from ebbwatch.streams.cli.arguments import OneService, day_option, services_of
from ebbwatch.streams.cli.options import new_app, with_settings
from ebbwatch.streams.cli.simulate_live import DEFAULT_RATE, Rate, Seconds, asks_for_kafka, in_simulated_namespace
from ebbwatch.streams.settings import Settings
from ebbwatch.streams.settings.kafka import KafkaOptions

if TYPE_CHECKING:
    from ebbwatch.streams.store.namespace import Namespace

app = new_app()

MAX_SUBSCRIBERS = 100_000_000


@app.command()
@with_settings(KafkaOptions)
def simulate(
    context: typer.Context,
    settings: Settings,
    out: Annotated[
        Path | None, Option(metavar="DIR", file_okay=False, help="Folder for the rentals and usage files.")
    ] = None,
    subscribers: Annotated[
        int, Option(min=1, max=MAX_SUBSCRIBERS, metavar="N", help="Subscribers of each service.")
    ] = Scenario.subscribers,
    months: Annotated[int, Option(min=1, max=360, metavar="N", help="Length of the history.")] = Scenario.months,
    end: Annotated[datetime | None, day_option("Last day, in UTC. Default: yesterday.")] = None,
    events: Annotated[
        int | None,
        Option(min=1, max=10**11, metavar="N", help="Scale each service to about this many events."),
    ] = None,
    drift: Annotated[
        float, Option(metavar="X", help="How far habits and tastes move over the history, from 0 to 1.")
    ] = Scenario.drift,
    seed: Annotated[
        int, Option(min=0, metavar="N", help="The same seed, last day and options give the same events.")
    ] = Scenario.seed,
    service: OneService = None,
    file_format: Annotated[Literal["csv", "jsonl", "parquet"], Option("--format", help="File format.")] = "csv",
    rate: Rate = DEFAULT_RATE,
    seconds: Seconds = None,
) -> None:
    """Make a seeded operator's rentals and prepaid usage, in time order.

    With --broker in place of --out, send their history up to now, and then live events.
    They go to the namespace ebbwatch-demo, unless --namespace is given.
    """
    today = day_at(time.time(), "UTC")
    scenario = Scenario(day_of(end.date()) if end else today - 1, subscribers, months, seed, drift, events)
    _check(scenario, today)
    services = services_of(service)
    if asks_for_kafka(context) == bool(out):
        raise InputError("give either --out DIR or --broker HOST:PORT")
    if out:
        return _write_files(out, scenario, services, file_format)

    async def send(namespace: "Namespace", scenario: Scenario) -> None:
        from ebbwatch.models.simulation.feed import Feed
        from ebbwatch.streams.commands.simulate.live import feed_namespace

        await feed_namespace(namespace, [Feed(each, scenario) for each in services], rate, seconds, typer.echo)

    in_simulated_namespace(context, settings, scenario, send)


def _write_files(out: Path, scenario: Scenario, services: list[Service], file_format: str) -> None:
    from ebbwatch.models.simulation.feed import Feed
    from ebbwatch.streams.commands.simulate.files import write_events

    until = min(time.time(), (scenario.last_day + 1) * SECONDS_A_DAY)
    out.mkdir(parents=True, exist_ok=True)
    for service in services:
        path = out / f"{INPUT_NAMES[service]}.{file_format}"
        rows = write_events(Feed(service, scenario).history(until), path)
        span = f"{date_of(scenario.first_day)} to {date_of(scenario.last_day)}"
        typer.echo(f"{path}: {rows:,} simulated events by {scenario.subscribers:,} subscribers, {span}")


def _check(scenario: Scenario, today: int) -> None:
    if scenario.last_day > today:
        raise InputError(f"--end is in the future; give {date_of(today)} or an earlier day")
    if scenario.last_day < FIRST_DAY or scenario.first_day < FIRST_DAY:
        raise InputError(f"the history would begin before {date_of(FIRST_DAY)}; change --end or --months")
    if not 0 <= scenario.drift <= 1:
        raise InputError("--drift must be from 0 to 1")
    if scenario.events is not None and scenario.events < scenario.subscribers:
        raise InputError("--events is below --subscribers, and every subscriber has an event; raise it")
