"""What a replay ends with: counts and examples of what differs, and all of it in files."""

from collections.abc import Iterator
from pathlib import Path

import polars as pl

from ebbwatch.models.calendar import date_of
from ebbwatch.models.engine.engine import Engine
from ebbwatch.models.events.kinds import Service
from ebbwatch.models.printable import printable
from ebbwatch.models.state.churn import NO_DAY
from ebbwatch.models.state.shard import Shard
from ebbwatch.streams.codecs.tables import write_csv
from ebbwatch.streams.commands.replay.difference import Difference, Holdings
from ebbwatch.streams.commands.replay.plan import Plan
from ebbwatch.streams.commands.replay.rebuild import remarks_on
from ebbwatch.streams.store.changelog import read_journal
from ebbwatch.streams.store.decisions import is_paused
from ebbwatch.streams.store.erasure import erasures_of
from ebbwatch.streams.store.namespace import Namespace
from ebbwatch.streams.store.progress import as_of_day

FILES = {field: f"{field.replace('_', '-')}.csv" for field in Difference._fields[:-1]}

_GROUPS, _EXAMPLES = 8, 3


async def summarise(plan: Plan, target: Namespace, folder: Path | None) -> list[str]:
    lines, differences = [], []
    for service in Service:
        before, after = [await _holdings(each, service, target) for each in (plan.source, target)]
        differences.append(difference := Difference.between(before, after))
        if len(before.subscribers) or len(after.subscribers):
            day = as_of_day(target, service)
            lines.append(
                f"{service}{'' if day == NO_DAY else f' as of {date_of(day)}'}: "
                f"{len(after.subscribers):,} subscribers, {len(after.alerts):,} alerts"
            )
            lines += (f"  {line}" for line in (*remarks_on(plan, target, service), *_lines(difference)))
    if folder:
        for field, name in FILES.items():
            write_csv(pl.concat(getattr(each, field) for each in differences), folder / name)
    heading = f"Replayed {plan.source.name} into {target.name}.{' Its triggers are paused.' * is_paused(target)}"
    return [heading, *(lines or ["The input topics hold no events."])]


async def _holdings(namespace: Namespace, service: Service, target: Namespace) -> Holdings:
    """A shard at a time, and without those whose erasure is still waiting for a worker."""
    shards = [Holdings.of(Engine(Shard(service, target.rules)))]
    for number in range(namespace.shards if namespace.has_rules else 0):
        if journal := await read_journal(namespace, service, number):
            journal.engine.forget(erasures_of(namespace))
            shards.append(Holdings.of(journal.engine))
    return Holdings.joined(shards)


def _lines(difference: Difference) -> Iterator[str]:
    alerts, statuses, segments, on_a_border = difference
    move = pl.format("{} → {}", pl.col("before").fill_null("none"), pl.col("after").fill_null("none"))
    alert = pl.format("{} in {}", "subscriber_id", "month")
    yield from _counted("alerts", alerts.select(group=pl.format("{}: {}", "change", "type"), example=alert))
    yield from _counted("statuses", statuses.select(group=move, example="subscriber_id"))
    yield from _counted("segments", segments.select(group=move, example="subscriber_id"))
    if on_a_border:
        yield f"{on_a_border:,} more lie on a border between two segments, with the same values and model."


def _counted(noun: str, rows: pl.DataFrame) -> Iterator[str]:
    yield f"{len(rows):,} {noun} differ" if len(rows) else f"No {noun} differ"
    groups = rows.group_by("group").agg(pl.len(), pl.col("example").head(_EXAMPLES))
    for group, count, examples in groups.sort(-pl.col("len").cast(pl.Int64), "group").head(_GROUPS).rows():
        yield f"{count:>11,}  {printable(group)}, such as {printable(', '.join(examples), 200)}"
    if len(groups) > _GROUPS:
        yield f"{'':>11}  and {len(groups) - _GROUPS} smaller groups"
