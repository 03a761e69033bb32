"""`ebbwatch triggers`: looks at retention triggers, and works their brakes."""

from dataclasses import asdict
from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer
from typer import Option

from ebbwatch.models.events.kinds import Service
from ebbwatch.models.triggers.options import DEFAULT_WINDOW_DAYS, MOST_DAYS, TriggerOptions
from ebbwatch.streams.cli import do_not_contact
from ebbwatch.streams.cli.arguments import Json, OneService, checked_as_of, day_option, print_found, services_of
from ebbwatch.streams.cli.live import in_namespace
from ebbwatch.streams.cli.options import new_app, with_settings
from ebbwatch.streams.cli.triggers_text import holds_on_triggers, preview_lines, results_lines, status_lines
from ebbwatch.streams.settings import Settings
from ebbwatch.streams.settings.kafka import KafkaOptions

if TYPE_CHECKING:
    from ebbwatch.streams.store.namespace import Namespace

app = new_app()
app.info.help = "Preview, pause, resume and approve retention triggers."
app.add_typer(do_not_contact.app, name="do-not-contact", help="Change the list of those who get no triggers.")

WaveDay = Annotated[datetime | None, day_option("That day's wave. Default: all that wait.")]


@app.command()
@with_settings(KafkaOptions)
def status(settings: Settings, json: Json = False) -> None:
    """Show what holds triggers back, and how many are sent, pending and expired."""
    from ebbwatch.streams.triggers.waves import trigger_status

    async def look(namespace: "Namespace") -> dict[str, Any]:
        return trigger_status(namespace)

    print_found(in_namespace(settings, look), status_lines, json=json)


@app.command()
@with_settings(KafkaOptions, TriggerOptions)
def preview(
    settings: Settings,
    as_of: Annotated[datetime | None, day_option("As if this day closed with no more events.")] = None,
    out: Annotated[Path | None, Option(metavar="FILE", help="Write the triggers as JSON lines.")] = None,
) -> None:
    """Show what the rules in your TOML file would send, and why not the rest. It sends nothing."""
    from ebbwatch.streams.triggers import preview as trigger_preview
    from ebbwatch.streams.triggers.waves import trigger_status

    day = checked_as_of(as_of)

    async def look(namespace: "Namespace") -> None:
        found = {each: await trigger_preview.preview(namespace, each, settings, day) for each in Service}
        if out:
            out.write_text("".join(part.write_ndjson() for each in found.values() for part in each.triggers), "utf-8")
        lines = [line for service, each in found.items() for line in preview_lines(service, each, settings)]
        if day is None and not any(each.by_rule or each.not_sent for each in found.values()):
            lines.append("Nothing is pending. --as-of DAY shows what a coming close would send.")
        typer.echo("\n".join([*lines, *holds_on_triggers(trigger_status(namespace))]))

    in_namespace(settings, look)


@app.command()
@with_settings(KafkaOptions)
def results(
    settings: Settings,
    window: Annotated[
        int,
        Option(
            "--window", "--window-days", min=1, max=MOST_DAYS, metavar="DAYS", help="How long after a trigger counts."
        ),
    ] = DEFAULT_WINDOW_DAYS,
    json: Json = False,
) -> None:
    """Compare each rule and variant with its hold-out: who returned, and what they spent."""
    from ebbwatch.streams.triggers.results import counted_results

    found = in_namespace(settings, lambda namespace: counted_results(namespace, window))
    print_found(asdict(found), lambda _: results_lines(found), json=json)


@app.command()
@with_settings(KafkaOptions)
def pause(settings: Settings) -> None:
    """Hold new triggers back. Cancellations still go, and what stays recent and true goes on `resume`."""
    from ebbwatch.streams.store.decisions import sender_of
    from ebbwatch.streams.store.folders import PAUSED

    async def act(namespace: "Namespace") -> str:
        await namespace.control.put({PAUSED: True})
        return sender_of(namespace)

    sender = in_namespace(settings, act)
    other = "" if sender == settings.namespace else f" It was not sending: to stop them, pause {sender}."
    typer.echo(f"Triggers of {settings.namespace} are paused.{other}")


@app.command()
@with_settings(KafkaOptions)
def resume(
    settings: Settings,
    without_source: Annotated[
        bool, Option("--without-source", help="Go on although the namespace that sent before was deleted.")
    ] = False,
) -> None:
    """Let triggers go again. After a replay, take over from the old namespace, once that is paused."""
    from ebbwatch.streams.triggers import handover

    action = handover.resume_without_source if without_source else handover.resume
    before = in_namespace(settings, lambda namespace: action(namespace, settings))
    taken = "" if before == settings.namespace else f" It has taken over from {before}, which sends no more."
    typer.echo(f"Triggers of {settings.namespace} are on.{taken}")


@app.command()
@with_settings(KafkaOptions)
def approve(settings: Settings, service: OneService = None, day: WaveDay = None) -> None:
    """Let the waves go that wait: unusually large ones, and silences that a load or a correction revealed."""
    _decide(settings, service, day, approved=True)


@app.command()
@with_settings(KafkaOptions)
def discard(settings: Settings, service: OneService = None, day: WaveDay = None) -> None:
    """Drop a wave for good. It starts no cool-down."""
    _decide(settings, service, day, approved=False)


def _decide(settings: Settings, service: Service | None, day: datetime | None, *, approved: bool) -> None:
    from ebbwatch.models.calendar import date_of
    from ebbwatch.streams.triggers.waves import decide_wave, pending_waves

    done = "approved" if approved else "discarded"

    async def act(namespace: "Namespace") -> list[str]:
        lines = []
        for each in services_of(service):
            for wave in pending_waves(namespace, each):
                if date_of(wave.day) == day.date() if day else wave.waits:
                    await decide_wave(namespace, each, wave, approved=approved)
                    lines.append(f"{each}: {done} {wave.ready:,} triggers of {date_of(wave.day)}.")
        return lines

    nothing = f"No trigger of {day.date()} is pending." if day else "No wave waits for approval."
    typer.echo("\n".join(in_namespace(settings, act)) or nothing)
