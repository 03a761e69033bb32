"""`ebbwatch triggers do-not-contact`: changes the list of those who get no triggers."""

from collections.abc import Awaitable, Callable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from typer import Argument, Option

from ebbwatch.models.errors import InputError
from ebbwatch.streams.cli.arguments import require_subscriber_id
from ebbwatch.streams.cli.live import in_namespace
from ebbwatch.streams.cli.options import new_app, with_settings
from ebbwatch.streams.settings import Settings
from ebbwatch.streams.settings.kafka import KafkaOptions

if TYPE_CHECKING:
    from ebbwatch.streams.store.namespace import Namespace

app = new_app()

Ids = Annotated[list[str] | None, Argument(metavar="[ID]...", help="Ids, as events have them.")]
IdFile = Annotated[
    Path | None,
    Option(exists=True, dir_okay=False, help="One id a line, or a CSV file with a subscriber_id column."),
]


@app.command()
@with_settings(KafkaOptions)
def add(settings: Settings, ids: Ids = None, file: IdFile = None) -> None:
    """Send these subscribers no triggers, and cancel their open ones. Only hashes of the ids are stored."""
    from ebbwatch.streams.triggers.ledger import TriggerLedger

    _change_lists(settings, _given(ids, file), TriggerLedger.add, "Added {:,} to")


@app.command()
@with_settings(KafkaOptions)
def remove(settings: Settings, ids: Ids = None, file: IdFile = None) -> None:
    """Let these subscribers get triggers again."""
    from ebbwatch.streams.triggers.ledger import TriggerLedger

    _change_lists(settings, _given(ids, file), TriggerLedger.remove, "Removed {:,} from")


def _change_lists(settings: Settings, ids: list[str], change: Callable[..., Awaitable[int]], done: str) -> None:
    """In every namespace that a replay joins to this one, since any of them may come to send."""
    from ebbwatch.models.events.text import Text
    from ebbwatch.streams.inputs.id_lists import typed_ids
    from ebbwatch.streams.store.relatives import family_of
    from ebbwatch.streams.triggers.ledger import TriggerLedger

    async def act(namespace: "Namespace") -> None:
        await namespace.fix_ids(settings)
        async with family_of(namespace, settings) as family:
            for member in family:
                count = await change(TriggerLedger(member), Text.of(typed_ids(ids, member.ids)).hashes())
                typer.echo(f"{done.format(count)} the list of {member.name}, of {len(ids):,} given.")

    in_namespace(settings, act)


def _given(ids: list[str] | None, file: Path | None) -> list[str]:
    from ebbwatch.streams.inputs.id_lists import read_ids

    if not (ids or file):
        raise InputError("give subscriber ids, or --file FILE")
    for subscriber in ids or []:
        require_subscriber_id(subscriber)
    return [*(ids or []), *(read_ids(file) if file else [])]
