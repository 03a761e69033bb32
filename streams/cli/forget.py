"""`ebbwatch forget`: erases subscribers."""

from typing import Annotated

import typer
from typer import Argument, Option

from ebbwatch.streams.cli.arguments import require_subscriber_id
from ebbwatch.streams.cli.live import in_namespace
from ebbwatch.streams.cli.options import new_app, with_settings
from ebbwatch.streams.settings import Settings
from ebbwatch.streams.settings.kafka import KafkaOptions

app = new_app()


@app.command()
@with_settings(KafkaOptions)
def forget(
    settings: Settings,
    subscribers: Annotated[list[str], Argument(metavar="ID...", help="Ids, as events have them.")],
    timeout: Annotated[float, Option(metavar="S", min=0, help="How long to wait for the workers.")] = 8,
) -> None:
    """Erase subscribers, here and in every namespace that a replay joins to this one.

    Their events dated up to now are dropped from then on, by any route. Later ones start a new subscriber.
    """
    for subscriber in subscribers:
        require_subscriber_id(subscriber)

    from ebbwatch.streams.commands.forget import forget_subscribers
    from ebbwatch.streams.inputs.id_lists import typed_ids
    from ebbwatch.streams.store.namespace import Namespace
    from ebbwatch.streams.store.relatives import family_of

    async def erase(namespace: Namespace) -> list[str]:
        await namespace.fix_ids(settings)
        async with family_of(namespace, settings) as family:  # a replay may read ids otherwise
            spellings = {each for member in family for each in typed_ids(subscribers, member.ids)}
        return await forget_subscribers(namespace, settings, sorted(spellings), timeout)

    typer.echo("\n".join(in_namespace(settings, erase)))
