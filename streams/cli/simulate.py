"""`ebbwatch simulate`: a seeded operator's events, to files or to a namespace."""

import time
from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer
from typer import Option

from ebbwatch.models.calendar import FIRST_DAY, date_of, day_at, day_of
from ebbwatch.models.errors import InputError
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
    out: Annotated[Path | None, Option(metavar="DIR", file_okay=False, help="Folder for the files.")] = None,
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
    corrections: Annotated[
        float, Option(metavar="X", help="The share of events that are revised, voided, refunded or debited.")
    ] = Scenario.corrections,
    accounts: Annotated[
        bool, Option("--accounts", help="Also make account records: attributes, terminations, SIM changes and more.")
    ] = Scenario.accounts,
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
    last_day = day_of(end.date()) if end else today - 1
    scenario = Scenario(last_day, subscribers, months, seed, drift, events, corrections, accounts)
    _check(scenario, today)
    services = services_of(service)
    if asks_for_kafka(context) == bool(out):
        raise InputError("give either --out DIR or --broker HOST:PORT")
    if out:
        from ebbwatch.streams.commands.simulate.files import write_operator

        span = f"{date_of(scenario.first_day)} to {date_of(scenario.last_day)}"
        for path, rows in write_operator(out, scenario, services, file_format):
            what = "account records" if path.stem == "accounts" else f"events by {scenario.subscribers:,} subscribers"
            typer.echo(f"{path}: {rows:,} simulated {what}, {span}")
        return

    async def send(namespace: "Namespace", scenario: Scenario) -> None:
        from ebbwatch.models.simulation.feed import Feed
        from ebbwatch.streams.commands.simulate.live import feed_namespace

        await feed_namespace(namespace, [Feed(each, scenario) for each in services], rate, seconds, typer.echo)

    in_simulated_namespace(context, settings, scenario, send)


def _check(scenario: Scenario, today: int) -> None:
    if scenario.last_day > today:
        raise InputError(f"--end is in the future; give {date_of(today)} or an earlier day")
    if scenario.last_day < FIRST_DAY or scenario.first_day < FIRST_DAY:
        raise InputError(f"the history would begin before {date_of(FIRST_DAY)}; change --end or --months")
    for name in ("drift", "corrections"):
        if not 0 <= getattr(scenario, name) <= 1:
            raise InputError(f"--{name} must be from 0 to 1")
    if scenario.events is not None and scenario.events < scenario.subscribers:
        raise InputError("--events is below --subscribers, and every subscriber has an event; raise it")
