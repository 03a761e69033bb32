"""What people have decided about a namespace's triggers, and what its shards report of them."""

from collections.abc import Awaitable, Callable, Mapping, Sequence
from typing import Any

import numpy as np

from ebbwatch.models.calendar import date_of
from ebbwatch.models.events.kinds import Service
from ebbwatch.models.triggers.brake import Wave, waves_of
from ebbwatch.models.triggers.options import TriggerOptions
from ebbwatch.models.triggers.sent import COUNTS, GROUPS, latest_of
from ebbwatch.models.triggers.verdicts import Policy
from ebbwatch.streams.store import folders
from ebbwatch.streams.store.changelog import read_journal
from ebbwatch.streams.store.compacted_table import Changes
from ebbwatch.streams.store.folders import HOLD_OUT, PAUSED, SENDER
from ebbwatch.streams.store.namespace import Namespace
from ebbwatch.streams.triggers.ledger import Ledger

DISCARDED = "discarded"

Decision = Callable[[Namespace, Service, Wave], Awaitable[None]]


def sender_of(namespace: Namespace) -> str:
    """Of the namespaces that replays join, one may send. Each names it, or one that is nearer to it."""
    return namespace.control.get(SENDER) or namespace.control.get(folders.REPLAY_SOURCE, namespace.name)


def is_paused(namespace: Namespace) -> bool:
    return namespace.control.get(PAUSED, False) or sender_of(namespace) != namespace.name


def policy_of(namespace: Namespace, service: Service, options: TriggerOptions, ledger: Ledger) -> Policy:
    """An inherited hold-out share stands unless the settings give one."""
    if "hold_out" not in options.model_fields_set:
        options = options.model_copy(update={"hold_out": namespace.control.get(HOLD_OUT, 0)})
    decisions = namespace.control.values(folders.waves(service))
    return Policy(options, ledger.listed, [int(day) for day, said in decisions.items() if said == DISCARDED])


def shard_reports(namespace: Namespace, service: Service) -> dict[str, dict[str, Any]]:
    shards = namespace.progress.values(folders.shards(service))
    return {number: shard.triggers for number, shard in shards.items() if shard.triggers}


def waves_in(namespace: Namespace, service: Service, reports: Sequence[Mapping[str, Any]]) -> list[Wave]:
    decisions = namespace.control.values(folders.waves(service))
    return waves_of(reports, {int(day): said for day, said in decisions.items() if isinstance(said, int)})


def pending_waves(namespace: Namespace, service: Service) -> list[Wave]:
    return waves_in(namespace, service, list(shard_reports(namespace, service).values()))


async def approve_wave(namespace: Namespace, service: Service, wave: Wave) -> None:
    await namespace.control.put({folders.waves(service)[wave.day]: wave.size})


async def discard_wave(namespace: Namespace, service: Service, wave: Wave) -> None:
    await namespace.control.put({folders.waves(service)[wave.day]: DISCARDED})


def trigger_status(namespace: Namespace) -> dict[str, Any]:
    """`waiting` lists the waves that need approval. `groups` has `triggered` and `returned` for `contacted`
    and `hold_out`. `services` has `pending`, `waiting` and `groups` again, for each service."""
    return {
        "paused": is_paused(namespace),
        "sender": sender_of(namespace),
        **_counts(namespace, list(Service)),
        "services": {service.value: _counts(namespace, [service]) for service in Service},
    }


def _counts(namespace: Namespace, services: list[Service]) -> dict[str, Any]:
    reports = [report for service in services for report in shard_reports(namespace, service).values()]
    return {
        "pending": sum(report["pending"] for report in reports),
        "waiting": [
            {"service": service.value, **wave._asdict(), "day": date_of(wave.day).isoformat()}
            for service in services
            for wave in pending_waves(namespace, service)
            if wave.waits
        ],
        "groups": {
            group: {count: sum(report["groups"][group][count] for report in reports) for count in COUNTS}
            for group in GROUPS
        },
    }


async def inherit(source: Namespace, target: Namespace) -> None:
    """Give the target the source's cool-downs, open triggers, hold-outs, do-not-contact list and discarded
    waves. It only reads the source. A target that has not yet taken over the sending is left paused."""
    for table in (source.control, source.progress, target.control):
        await table.refresh()
    values: Changes = {} if target.control.get(SENDER) else {SENDER: source.name}
    for service in Service:
        for day, said in source.control.values(folder := folders.waves(service)).items():
            values |= {folder[day]: said} if said == DISCARDED else {}
    shares = [report["hold_out"] for service in Service for report in shard_reports(source, service).values()]
    await target.control.put(values | {HOLD_OUT: max(shares, default=source.control.get(HOLD_OUT, 0))})
    ledger = await Ledger(source).read()
    heritage = {service: await _bequest(source, service, ledger) for service in Service}
    await Ledger(target).add(ledger.listed, heritage)


async def _bequest(source: Namespace, service: Service, ledger: Ledger) -> np.ndarray:
    """With what the source was itself left, which its shards may not have taken up."""
    parts = [ledger.heritage[service]]
    for shard in range(source.shards if source.has_rules else 0):
        if journal := await read_journal(source, service, shard):
            parts.append(journal.triggers.sent.bequest())
    return latest_of(np.concatenate(parts))
