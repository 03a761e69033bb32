"""`ebbwatch release`: lets a held clock go on."""

from typing import Annotated

import typer

from ebbwatch.streams.cli.arguments import OneService, services_of
from ebbwatch.streams.cli.live import in_namespace
from ebbwatch.streams.cli.options import new_app, with_settings
from ebbwatch.streams.settings import Settings
from ebbwatch.streams.settings.kafka import KafkaOptions

app = new_app()


@app.command()
@with_settings(KafkaOptions)
def release(
    settings: Settings,
    service: OneService = None,
    withdraw: Annotated[
        bool, typer.Option("--withdraw", help="Accept nothing, but withdraw a `load --as-of` that is still pending.")
    ] = False,
) -> None:
    """Accept what now holds the clock. Subscribers who were silent only in an outage may then be called churned."""
    from ebbwatch.models.calendar import date_of
    from ebbwatch.streams.store import loading
    from ebbwatch.streams.store.counts import held_because
    from ebbwatch.streams.store.namespace import Namespace

    services = services_of(service)

    async def let_go(namespace: Namespace) -> list[str]:
        held = [f"{each}: released: {reason}" for each in services for reason in held_because(namespace, each)]
        running = await loading.release(namespace, services)
        return ["A load is still running. The clock waits for it."] if running else held

    async def take_back(namespace: Namespace) -> list[str]:
        days = await loading.withdraw_closes(namespace, services)
        return [f"{each}: withdrew the close through {date_of(day)}" for each, day in days.items()]

    action, nothing = (take_back, "No close is pending.") if withdraw else (let_go, "No clock is held.")
    typer.echo("\n".join(in_namespace(settings, action)) or nothing)
