"""`ebbwatch demo --broker`: two workers and a simulated feed on a real broker."""

import time
from typing import TYPE_CHECKING

import typer

from ebbwatch.models.calendar import day_at
from ebbwatch.models.simulation.scenario import Scenario
from ebbwatch.streams.cli.simulate_live import in_simulated_namespace
from ebbwatch.streams.settings import Settings

if TYPE_CHECKING:
    from ebbwatch.streams.store.namespace import Namespace

CORRECTIONS = 0.01


def demo_on_broker(context: typer.Context, settings: Settings) -> None:
    given = context.params
    yesterday = day_at(time.time(), "UTC") - 1
    asked = Scenario(yesterday, given["subscribers"], seed=given["seed"], corrections=CORRECTIONS, accounts=True)

    async def show(namespace: "Namespace", scenario: Scenario) -> None:
        from ebbwatch.streams.commands.demo.show import show_live

        await show_live(namespace, settings, scenario, given["rate"], given["seconds"], typer.echo)

    in_simulated_namespace(context, settings, asked, show)
