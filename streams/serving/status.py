"""What `status`, the web API and the metrics say of a namespace."""

from itertools import zip_longest
from typing import Any

from ebbwatch.models.calendar import date_of
from ebbwatch.models.events.kinds import Service
from ebbwatch.models.state.churn import NO_DAY, PROFILE_STATUSES
from ebbwatch.streams.store import folders
from ebbwatch.streams.store.counts import counts_of, held_because
from ebbwatch.streams.store.erasure import unerased_shards
from ebbwatch.streams.store.namespace import Namespace
from ebbwatch.streams.store.progress import Goal, as_of_day
from ebbwatch.streams.store.stalls import lags_of, stalls_among
from ebbwatch.streams.triggers.waves import trigger_status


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


async def _service_status(namespace: Namespace, service: Service) -> dict[str, Any]:
    goal = await Goal.now(namespace, service)
    waiting_for = await goal.missing()
    lags = await lags_of(namespace, service, namespace.client)
    samples = namespace.progress.values(folders.samples(service)).values()
    control, as_of = namespace.control, as_of_day(namespace, service)
    outcome = control.get(folders.training_outcome(service))
    statuses = map(sum, zip_longest(*(sample.statuses for sample in samples), fillvalue=0))
    return {
        "as_of": None if as_of == NO_DAY else date_of(as_of).isoformat(),
        "held": held_because(namespace, service),
        "lag": sum(lag.records for lag in lags),
        "stalled": [str(stall) for stall in await stalls_among(namespace, lags)],
        "unerased_shards": unerased_shards(namespace, service),
        "waiting_for": waiting_for,
        **counts_of(namespace, service),
        "statuses": {status.name.lower(): count for status, count in zip(PROFILE_STATUSES, statuses, strict=False)},
        "segment_model": control.get(folders.segment_model(service), {}).get("version"),
        "risk_model": (control.get(folders.risk_model(service)) or {}).get("version"),
        "risk_outcome": outcome and outcome.text,
    }
