"""A namespace's waves of triggers, and what its shards report of them."""

from collections.abc import Sequence
from typing import Any

from ebbwatch.models.calendar import date_of
from ebbwatch.models.events.kinds import Service
from ebbwatch.models.triggers.brake import Wave, waves_of
from ebbwatch.models.triggers.eligibility import Policy
from ebbwatch.models.triggers.options import TriggerOptions
from ebbwatch.models.triggers.report import Review, TriggerReport
from ebbwatch.models.triggers.sent import COUNTS, GROUPS
from ebbwatch.streams.store import folders
from ebbwatch.streams.store.decisions import is_paused, sender_of
from ebbwatch.streams.store.folders import HOLD_OUT
from ebbwatch.streams.store.namespace import Namespace
from ebbwatch.streams.triggers.ledger import TriggerLedger

DISCARDED = "discarded"


def policy_of(namespace: Namespace, service: Service, options: TriggerOptions, ledger: TriggerLedger) -> Policy:
    """An inherited hold-out share stands unless the settings give one."""
    if "hold_out" not in options.model_fields_set:
        options = options.model_copy(update={"hold_out": namespace.control.get(HOLD_OUT, 0)})
    discarded = [day for day, said in namespace.control.values(folders.waves(service)).items() if said == DISCARDED]
    reviews = {int(day): review for day, review in namespace.control.values(folders.reviews(service)).items()}
    return Policy(options, ledger.listed, tuple(map(int, discarded)), reviews)


def shard_reports(namespace: Namespace, service: Service) -> dict[str, TriggerReport]:
    shards = namespace.progress.values(folders.shards(service))
    return {number: shard.triggers for number, shard in shards.items() if shard.triggers}


def hold_out_share(namespace: Namespace) -> float:
    """As the workers last applied it."""
    shares = [report.hold_out for service in Service for report in shard_reports(namespace, service).values()]
    return max(shares, default=namespace.control.get(HOLD_OUT, 0))


def waves_in(namespace: Namespace, service: Service, reports: Sequence[TriggerReport]) -> list[Wave]:
    decisions = namespace.control.values(folders.waves(service))
    return waves_of(reports, {int(day): said for day, said in decisions.items() if isinstance(said, int)})


def pending_waves(namespace: Namespace, service: Service) -> list[Wave]:
    return waves_in(namespace, service, list(shard_reports(namespace, service).values()))


async def decide_wave(namespace: Namespace, service: Service, wave: Wave, *, approved: bool) -> None:
    """Approve it, or else discard it."""
    if wave.revealed_at:
        await namespace.control.put({folders.reviews(service)[wave.day]: Review(wave.revealed_at, approved)})
    else:
        await namespace.control.put({folders.waves(service)[wave.day]: wave.size if approved else DISCARDED})


def trigger_status(namespace: Namespace) -> dict[str, Any]:
    """The JSON of `triggers status`. `services` has the counts again, for each service."""
    services = {service.value: _counts(namespace, [service]) for service in Service}
    return {
        "paused": is_paused(namespace),
        "sender": sender_of(namespace),
        **_counts(namespace, list(Service)),
        "services": services,
    }


def _counts(namespace: Namespace, services: list[Service]) -> dict[str, Any]:
    reports = [report for service in services for report in shard_reports(namespace, service).values()]
    lacking = [set(report.unknown_columns) for report in reports if report.unknown_columns is not None]
    return {
        "unknown_columns": sorted(set.intersection(*lacking)) if lacking else [],
        "sent": sum(report.total for report in reports),
        "pending": sum(report.pending for report in reports),
        "cooling_down": sum(report.cooling_down for report in reports),
        "expired": sum(report.expired for report in reports),
        "waiting": [
            _described(service, wave)
            for service in services
            for wave in pending_waves(namespace, service)
            if wave.waits
        ],
        "groups": {
            group: {count: sum(report.groups[group][count] for report in reports) for count in COUNTS}
            for group in GROUPS
        },
    }


def _described(service: Service, wave: Wave) -> dict[str, Any]:
    sizes = {name: getattr(wave, name) for name in ("ready", "size", "usual", "limit")}
    return {"service": service.value, "day": date_of(wave.day).isoformat(), **sizes, "revealed": wave.revealed_at > 0}
