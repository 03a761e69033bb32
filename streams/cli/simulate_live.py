"""What `simulate --broker` and `demo --broker` share."""

import asyncio
import signal
from collections.abc import Awaitable, Callable
from contextlib import suppress
from typing import TYPE_CHECKING, Annotated

import typer
from typer import Option

from ebbwatch.models.errors import InputError
from ebbwatch.models.events.kinds import Service
from ebbwatch.models.simulation.scenario import Scenario
from ebbwatch.streams.settings import Settings

if TYPE_CHECKING:
    from ebbwatch.streams.store.namespace import Namespace

OWN_NAMESPACE = "ebbwatch-demo"
DEFAULT_RATE = 10.0
MAX_RATE = 1_000_000

Rate = Annotated[float, Option(metavar="X", help="With --broker: live events a second, for each service.")]
Seconds = Annotated[
    float | None, Option(metavar="S", help="With --broker: stop after so long live. Default: at Ctrl-C.")
]


def asks_for_kafka(context: typer.Context) -> bool:
    """Only the option does. A variable or a file may name a real system, and is meant for other commands."""
    return bool(context.params["broker"])


def in_simulated_namespace(
    context: typer.Context,
    settings: Settings,
    scenario: Scenario,
    action: Callable[["Namespace", Scenario], Awaitable[None]],
) -> None:
    """Runs until the action ends, or Ctrl-C or SIGTERM cancels it."""
    _check(context.params["rate"], context.params["seconds"])
    own = settings.model_copy(update={"namespace": context.params["namespace"] or OWN_NAMESPACE})

    # Where these two are not asked for, the feed goes on as it began, perhaps by `demo`.
    insisted = context.params.keys() - {name for name in ("corrections", "accounts") if not context.params.get(name)}

    async def act() -> None:
        from ebbwatch.streams.commands.simulate.live import adopt_scenario
        from ebbwatch.streams.store.namespace import made_namespace

        task = asyncio.current_task()
        assert task
        for stop in (signal.SIGINT, signal.SIGTERM):
            asyncio.get_running_loop().add_signal_handler(stop, lambda: task.cancelling() or task.cancel())
        async with made_namespace(own, {service: [] for service in Service}) as namespace:
            await action(namespace, await adopt_scenario(namespace, scenario, insisted))

    with suppress(asyncio.CancelledError, KeyboardInterrupt):
        asyncio.run(act())


def _check(rate: float, seconds: float | None) -> None:
    if not 0 < rate <= MAX_RATE:
        raise InputError(f"--rate must be above 0, and at most {MAX_RATE:,}")
    if seconds is not None and not seconds >= 0:
        raise InputError("--seconds must be 0 or more")
