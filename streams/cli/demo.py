"""`ebbwatch demo`: simulate an operator, and run the main job on it."""

import time
from pathlib import Path
from typing import Annotated

import typer
from typer import Option

from ebbwatch.models.genres.options import GenreOptions
from ebbwatch.models.rules import Rules
from ebbwatch.models.segments.options import SegmentOptions
from ebbwatch.streams.cli.demo_live import CORRECTIONS, demo_on_broker
from ebbwatch.streams.cli.options import new_app, with_settings
from ebbwatch.streams.cli.simulate_live import DEFAULT_RATE, Rate, Seconds, asks_for_kafka
from ebbwatch.streams.settings import Settings
from ebbwatch.streams.settings.inputs import InputOptions
from ebbwatch.streams.settings.kafka import KafkaOptions

app = new_app()

NOTICE = "A simulated operator: none of these subscribers is real."


@app.command()
@with_settings(Rules, SegmentOptions, GenreOptions, KafkaOptions)
def demo(
    context: typer.Context,
    settings: Settings,
    out: Annotated[Path, Option(metavar="DIR", file_okay=False, help="Folder for the events and the results.")] = Path(
        "ebbwatch-demo"
    ),
    subscribers: Annotated[int, Option(min=1, max=1_000_000, metavar="N", help="Subscribers of each service.")] = 2_000,
    seed: Annotated[int, Option(min=0, metavar="N", help="Another seed gives another operator.")] = 0,
    rate: Rate = DEFAULT_RATE,
    seconds: Seconds = None,
) -> None:
    """Simulate two years of an operator, through the end of last month, and run the main job on them.

    With --broker, start two workers and a live feed there, and print alerts as they come.
    They use the namespace ebbwatch-demo, unless --namespace is given.
    """
    if asks_for_kafka(context):
        return demo_on_broker(context, settings)
    typer.echo("Simulating an operator. The first run after an install also compiles, which takes a while.", err=True)

    from ebbwatch.models.calendar import day_at, last_closed_month, last_day_of
    from ebbwatch.models.events.kinds import Service
    from ebbwatch.models.simulation.scenario import Scenario
    from ebbwatch.streams.commands.run.job import fitted_risk, run_into
    from ebbwatch.streams.commands.simulate.files import write_operator

    last_day = last_day_of(last_closed_month(day_at(time.time(), "UTC") - 1))
    scenario = Scenario(last_day, subscribers, seed=seed, corrections=CORRECTIONS, accounts=True)
    files = write_operator(out / "events", scenario, list(Service), "csv")
    inputs = InputOptions.model_validate({path.stem: [path] for path, _ in files})
    typer.echo(run_into(out, settings.model_copy(update=dict(inputs)), last_day, fitted_risk, notice=NOTICE))
