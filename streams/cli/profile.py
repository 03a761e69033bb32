"""`ebbwatch profile`: one subscriber, and why they have their status."""

import asyncio
import textwrap
from collections.abc import Iterator
from itertools import groupby
from typing import TYPE_CHECKING, Annotated, Any

import typer
from typer import Argument

from ebbwatch.models.errors import EbbwatchError
from ebbwatch.models.events.kinds import Service
from ebbwatch.streams.cli.arguments import Json, OneService, print_found, require_subscriber_id, services_of
from ebbwatch.streams.cli.live import in_namespace
from ebbwatch.streams.cli.options import new_app, with_settings
from ebbwatch.streams.settings import Settings
from ebbwatch.streams.settings.kafka import KafkaOptions
from ebbwatch.streams.settings.serving import RedisOptions

if TYPE_CHECKING:
    from ebbwatch.streams.store.namespace import Namespace

app = new_app()

_UNITS = {"length": " days", "recency": " days", "frequency": "", "monetary": "", "periodicity": " days"}


@app.command()
@with_settings(KafkaOptions, RedisOptions)
def profile(
    settings: Settings,
    subscriber: Annotated[str, Argument(metavar="ID", help="The subscriber's id, as in the events.")],
    service: OneService = None,
    json: Json = False,
) -> None:
    """Look one subscriber up, and explain their status. It needs neither Redis nor a running worker."""
    require_subscriber_id(subscriber)
    profiles = _find(settings, subscriber, services_of(service))
    if not profiles:
        among = f"{service} " if service else ""
        raise EbbwatchError(f"namespace {settings.namespace} has no {among}subscriber {subscriber!r}")
    print_found({"subscriber_id": profiles[0]["subscriber_id"], "profiles": profiles}, _lines, json=json)


def _find(settings: Settings, subscriber: str, services: list[Service]) -> list[dict[str, Any]]:
    from ebbwatch.streams.inputs.id_lists import typed_ids
    from ebbwatch.streams.kafka.errors import BrokerError
    from ebbwatch.streams.serving.lookups.explanation import explained
    from ebbwatch.streams.serving.lookups.finder import opened_finder
    from ebbwatch.streams.serving.lookups.store import opened_store

    async def anywhere(namespace: "Namespace") -> list[dict[str, Any]]:
        async with opened_finder(settings, namespace, {}) as finder:
            return await finder.profiles(subscriber, services)

    async def in_redis() -> list[dict[str, Any]]:
        async with opened_store(settings) as store:
            ids = typed_ids([subscriber], settings.ids)
            return [found for each in services if store for found in await store.profiles(each, ids)]

    try:
        return in_namespace(settings, anywhere)
    except BrokerError as error:
        if not (copies := asyncio.run(in_redis())):
            raise
        typer.echo(f"ebbwatch: {error}. This is the copy in Redis, which may be behind.", err=True)
        return list(map(explained, copies))


def _lines(answer: dict[str, Any]) -> Iterator[str]:
    for place, found in enumerate(answer["profiles"]):
        if place:
            yield ""
        yield from _paragraph(found)


def _paragraph(found: dict[str, Any]) -> Iterator[str]:
    as_of = f", as of {found['as_of']}" if found["as_of"] else ""
    yield f"{found['subscriber_id']} ({found['service']}): {found['status']}{as_of}"
    yield from textwrap.wrap(found["explanation"], 100, initial_indent="  ", subsequent_indent="  ")
    known = {name: round(found[name], 2) for name in _UNITS if found[name] is not None}
    values = [f"{name} {value:,}{_UNITS[name].removesuffix('s' * (value == 1))}" for name, value in known.items()]
    risk = [] if found["risk"] is None else [f"{found['risk']:.1%} to reach the threshold without more usage"]
    facts = {
        "months used": [", ".join(_runs(found["months_used"], found["usage"]))],
        "zero months": [str(found["zero_months"])],
        "beta": [str(found["beta"])],
        "threshold": [str(found["threshold"])],
        "alerts": [f"{alert['month']} {alert['type']}" for alert in found["alerts"]],
        "purchases": [", ".join(values)],
        "segment": [found["segment_name"], found["action"]],
        "risk": [*risk, *_forecast(found), *found["reasons"]],
        "suggestions": [", ".join(found["suggested_genres"])],
        "triggers": [*map(_trigger_line, found.get("triggers", ()))],
        "held out": [{True: "yes: they are never contacted", False: "no", None: "unknown"}[found.get("hold_out")]],
    }
    for label, texts in facts.items():
        for place, text in enumerate([*filter(None, texts)] or ["none"]):
            yield f"  {'' if place else label:13}{text}"


def _trigger_line(trigger: dict[str, Any]) -> str:
    notes = [
        trigger["type"],
        "held out" if trigger["hold_out"] else trigger["action"] != trigger["rule"] and trigger["action"],
        "open" if trigger["open"] else f"cancelled: {trigger['cancelled'] or 'cause not recorded'}",
    ]
    return f"{trigger['sent_at'][:10]} {trigger['rule'] or 'rule not recorded'} ({', '.join(filter(None, notes))})"


def _forecast(found: dict[str, Any]) -> Iterator[str]:
    if found.get("risk_90d") is not None:
        yield f"{found['risk_90d']:.1%} to have no usage in the next 90 days{'; flagged' * found['high_risk']}"
    if found.get("value_365d"):
        yield f"expected spend {found['value_90d']:,.2f} in 90 days, and {found['value_365d']:,.2f} in 365"
        yield f"value at risk {found['value_at_risk']:,.2f}"


def _runs(months: list[str], usage: str) -> Iterator[str]:
    """Successive months as their first and last."""
    for digit, run in groupby(usage):
        if digit == "1":
            size = len(list(run))
            yield months[0] if size == 1 else f"{months[0]} to {months[size - 1]}"
            months = months[size:]
