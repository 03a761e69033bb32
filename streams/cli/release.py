"""`ebbwatch release`: lets a held clock go on."""

import typer

from streams.cli.arguments import OneService, services_of
from streams.cli.live import in_namespace
from streams.cli.options import new_app, with_settings
from streams.settings import Settings
from streams.settings.kafka import KafkaOptions

app = new_app()


@app.command()
@with_settings(KafkaOptions)
def release(settings: Settings, service: OneService = None) -> None:
    """Accept what now holds the clock. Subscribers who were silent only in a hole may then be called churned."""
    from streams.namespace import loading
    from streams.namespace.namespace import Namespace
    from streams.namespace.status import held_because

    services = services_of(service)

    async def let_go(namespace: Namespace) -> list[str]:
        held = [f"{each}: released: {reason}" for each in services for reason in held_because(namespace, each)]
        running = await loading.release(namespace, services)
        return ["A load is still running. The clock waits for it."] if running else held

    typer.echo("\n".join(in_namespace(settings, let_go)) or "No clock is held.")
