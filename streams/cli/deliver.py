"""`ebbwatch deliver`: posts triggers and cancellations to an HTTP endpoint."""

import asyncio
import json as json_text
import signal
from dataclasses import asdict
from typing import Annotated

import typer
from typer import Option

from ebbwatch.models.printable import printable
from ebbwatch.streams.cli.arguments import Json
from ebbwatch.streams.cli.live import in_namespace
from ebbwatch.streams.cli.options import new_app, with_settings
from ebbwatch.streams.commands import deliver as delivery
from ebbwatch.streams.logs import start_logging
from ebbwatch.streams.settings import Settings
from ebbwatch.streams.settings.delivery import DeliveryGroupOptions, DeliveryOptions
from ebbwatch.streams.settings.kafka import KafkaOptions
from ebbwatch.streams.settings.worker import LogOptions
from ebbwatch.streams.store.namespace import Namespace
from ebbwatch.streams.triggers.delivery.endpoint import Endpoint

app = new_app()


@app.callback(invoke_without_command=True)
@with_settings(KafkaOptions, DeliveryOptions, DeliveryGroupOptions, LogOptions)
def deliver(
    settings: Settings,
    context: typer.Context,
    from_now: Annotated[bool, Option("--from-now", help="A new group leaves out what the topic holds.")] = False,
) -> None:
    """Post triggers and cancellations to an HTTP endpoint, until SIGTERM or Ctrl-C."""
    if context.invoked_subcommand:
        return
    start_logging(settings)
    endpoint = Endpoint(settings)

    async def until_stopped(namespace: Namespace) -> None:
        stopping = asyncio.Event()
        for stop in (signal.SIGTERM, signal.SIGINT):
            asyncio.get_running_loop().add_signal_handler(stop, stopping.set)
        await delivery.deliver(namespace, settings, endpoint, stopping, from_now=from_now)

    in_namespace(settings, until_stopped)


@app.command()
@with_settings(KafkaOptions, DeliveryGroupOptions)
def status(settings: Settings, json: Json = False) -> None:
    """Count what was posted, dropped and refused, and list what was refused."""

    async def show(namespace: Namespace) -> None:
        position = delivery.position_of(namespace, settings.webhook_group)
        counts = delivery.counts_of_delivery(position)
        counts["waiting"] += await delivery.count_unread(namespace, position)
        refused = [message async for message in delivery.refused_messages(namespace, position)]
        if json:
            return typer.echo(json_text.dumps({"counts": counts, "refused": list(map(asdict, refused))}))
        typer.echo(
            "{posted:,} posted, {waiting:,} waiting and {refused:,} refused. Dropped before they were posted: "
            "{cancelled:,} cancelled, {erased:,} erased and {expired:,} expired.".format(**counts)
        )
        for message in refused:
            typer.echo(f"status {message.status}  {printable(message.id)}")

    in_namespace(settings, show)


@app.command()
@with_settings(KafkaOptions, DeliveryGroupOptions)
def resend(settings: Settings) -> None:
    """Post again what the endpoint refused, unless it has been cancelled or erased or has expired since."""
    count = in_namespace(settings, lambda namespace: delivery.resend_refused(namespace, settings.webhook_group))
    typer.echo(f"`ebbwatch deliver` will try {count:,} refused messages again.")
