"""What `status`, the web API and the metrics say of a namespace."""

from collections import Counter
from itertools import zip_longest
from typing import Any

from models.calendar import date_of
from models.core.churn import NO_DAY, Status
from models.events.kinds import Service
from streams.namespace import folders
from streams.namespace.loading import unfinished_loads
from streams.namespace.namespace import Namespace
from streams.namespace.progress import Goal, as_of_day, unread
from streams.namespace.triggers import trigger_status


async def status_of(namespace: Namespace) -> dict[str, Any]:
    services = {service.value: await _service_status(namespace, service) for service in Service}
    return {
        "namespace": namespace.name,
        "rules": namespace.rules.model_dump() if namespace.has_rules else None,
        "shards": namespace.shards if namespace.has_rules else None,
        "caught_up": not any(service["waiting_for"] for service in services.values()),
        "services": services,
        "triggers": trigger_status(namespace),
    }


def held_because(namespace: Namespace, service: Service) -> list[str]:
    clock = namespace.progress.get(f"{folders.CLOCKS}/{service}", {})
    return unfinished_loads(namespace) or clock.get("held", [])


def counts_of(namespace: Namespace, service: Service) -> dict[str, Any]:
    """Over all workers, as last committed. `rejected` is by cause."""
    intakes = namespace.progress.values(folders.intakes(service)).values()
    shards = namespace.progress.values(folders.shards(service)).values()
    return {
        "accepted": sum(sum(intake["tally"]["counts"]) for intake in intakes),
        "rejected": dict(sum((Counter(intake["rejected"]) for intake in intakes), Counter())),
        **{name: sum(shard[name] for shard in shards) for name in ("duplicates", "subscribers", "kept_events")},
    }


async def _service_status(namespace: Namespace, service: Service) -> dict[str, Any]:
    goal = await Goal.now(namespace, service)
    waiting_for = await goal.missing()
    samples = namespace.progress.values(folders.samples(service)).values()
    orders, as_of = namespace.control.values(folders.orders(service)), as_of_day(namespace, service)
    statuses = map(sum, zip_longest(*(sample["statuses"] for sample in samples), fillvalue=0))
    return {
        "as_of": None if as_of == NO_DAY else date_of(as_of).isoformat(),
        "held": held_because(namespace, service),
        "lag": unread(namespace, service, goal.ends),
        "waiting_for": waiting_for,
        **counts_of(namespace, service),
        "statuses": {status.name.lower(): count for status, count in zip(Status, statuses, strict=False)},
        "segment_model": orders.get("segments", {}).get("version"),
        "risk_model": (orders.get("risk") or {}).get("version"),
        "risk_outcome": namespace.control.get(f"{folders.risk(service)}/outcome", {}).get("text"),
    }
