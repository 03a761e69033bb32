"""`ebbwatch dead-letters`: lists rejected records, and sends them again."""

import base64
import json as json_text
from collections import Counter
from typing import Annotated, Any

import typer
from typer import Option

from ebbwatch.models.errors import InputError
from ebbwatch.models.printable import printable
from ebbwatch.streams.cli.arguments import Json
from ebbwatch.streams.cli.live import in_namespace
from ebbwatch.streams.cli.options import new_app, with_settings
from ebbwatch.streams.settings import Settings
from ebbwatch.streams.settings.kafka import KafkaOptions
from ebbwatch.streams.store import resending
from ebbwatch.streams.store.dead_letters import DeadLetter, read_dead_letters
from ebbwatch.streams.store.namespace import Namespace
from ebbwatch.streams.store.relatives import family_of
from ebbwatch.streams.store.resending import CAUSES, ResentOffsets, State, cause_of

app = new_app()

Causes = Annotated[list[str] | None, Option(metavar="NAME", help="A cause, as `list` names it. Repeatable.")]

_SKIPPED = {
    State.RESENT: "that were sent again before",
    State.CUT: "that were cut to fit the dead-letter topic",
    State.FROM_FILE: "that came from files: mend those and load them again",
}


@app.command("list")
@with_settings(KafkaOptions)
def list_letters(
    settings: Settings,
    cause: Causes = None,
    limit: Annotated[int, Option(metavar="N", min=0, help="Show so many records. All are counted.")] = 20,
    json: Json = False,
) -> None:
    """Count rejected records by cause, and show the first of them."""
    causes = _known(cause or [*CAUSES])

    async def gather(namespace: Namespace) -> tuple[Counter[str], list[dict[str, Any]]]:
        resent, counts, shown = await ResentOffsets.of(namespace), Counter[str](), list[dict[str, Any]]()
        async for letter in read_dead_letters(namespace):
            if (name := cause_of(letter)) in causes:
                counts[name] += 1
                if len(shown) < limit:
                    shown.append(_described(letter, resent.state_of(letter)))
        return counts, shown

    counts, shown = in_namespace(settings, gather)
    if json:  # in ASCII, so that this too is safe on a terminal
        return typer.echo(json_text.dumps({"counts": dict(counts.most_common()), "records": shown}, indent=2))
    typer.echo("\n".join(f"{count:>9,}  {name}" for name, count in counts.most_common()) or "No dead letters.")
    for record in shown:
        typer.echo(printable("{origin} at {position} ({state}): {message}".format(**record), 400))
        typer.echo(f"    {printable(record['value'], 200)}")
    if more := counts.total() - len(shown):
        typer.echo(f"And {more:,} more, which --limit shows.")


@app.command()
@with_settings(KafkaOptions)
def resend(
    settings: Settings,
    cause: Causes = None,
    every_cause: Annotated[bool, Option("--all", help="Of every cause.")] = False,
) -> None:
    """Send rejected records to the topic they came from, byte for byte, and each only once."""
    if bool(cause) == every_cause:
        raise InputError("give either --cause NAME or --all. `ebbwatch dead-letters list` names the causes.")
    causes = _known(cause or [*CAUSES])

    async def send(namespace: Namespace) -> Counter[State]:
        async with family_of(namespace, settings) as family:
            return await resending.resend(family, causes)

    found = in_namespace(settings, send)
    sent = found[State.WAITING]
    typer.echo(f"Sent {sent:,} record{'s' * (sent != 1)} again.")
    for state, why in _SKIPPED.items():
        if found[state]:
            typer.echo(f"Skipped {found[state]:,} {why}.")


def _known(causes: list[str]) -> set[str]:
    for unknown in sorted(set(causes) - set(CAUSES)):
        raise InputError(f"--cause {printable(unknown)}: expected one of {', '.join(CAUSES)}")
    return set(causes)


def _described(letter: DeadLetter, state: State) -> dict[str, Any]:
    origin, position = letter.origin
    return {
        "cause": cause_of(letter),
        "message": letter.headers.get("cause", ""),
        "origin": origin,
        "position": position,
        "state": state.value,
        "key": None if letter.key is None else letter.key.decode(errors="backslashreplace"),
        "value": letter.text,
        "value_base64": None if letter.value is None else base64.b64encode(letter.value).decode(),
    }
