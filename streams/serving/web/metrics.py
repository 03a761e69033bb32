"""Prometheus metrics. Every label's values come from a fixed list, never from an event."""

import time
from collections import Counter
from collections.abc import Iterator
from datetime import datetime
from typing import Any
from zoneinfo import ZoneInfo

import prometheus_client as prometheus
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric

from ebbwatch.models.calendar import date_of
from ebbwatch.models.events.causes import Cause
from ebbwatch.models.events.kinds import Service
from ebbwatch.models.state.churn import NO_DAY, AlertType
from ebbwatch.streams.serving.lookups.mirror import Mirror
from ebbwatch.streams.serving.web.health import Health
from ebbwatch.streams.store.counts import counts_of, held_because
from ebbwatch.streams.store.decisions import is_paused
from ebbwatch.streams.store.progress import as_of_day
from ebbwatch.streams.store.topics import OUTPUT_NAMES
from ebbwatch.streams.triggers.waves import pending_waves, shard_reports
from ebbwatch.streams.worker.context import Commit

PREFIX = "ebbwatch_"

METRICS: dict[str, tuple[tuple[str, ...], str]] = {
    # Of the whole namespace. Every worker gives the same values, so take their `max`.
    "lag_records": (("service",), "Records that wait for a worker: input, routed batches and closes."),
    "stalled_partitions": (("service",), "Partitions that have work waiting, and make no progress."),
    "clock_age_seconds": (("service",), "Time since the end of the as-of day. Absent until a day closes."),
    "clock_held": (("service", "reason"), "1 while the clock is held for this reason."),
    "events_total": (("service",), "Events accepted, duplicates included."),
    "rejected_total": (("service", "cause"), "Records sent to the dead-letter topic."),
    "duplicates_total": (("service",), "Events that had been counted before."),
    "subscribers": (("service",), "Subscribers known."),
    "model_age_seconds": (("service", "model"), "Time since the model in use was posted."),
    "triggers_paused": ((), "1 while no retention trigger is sent."),
    "triggers_waiting": (("service",), "Retention triggers that wait for approval."),
    "triggers_expired_total": (("service",), "Retention triggers that expired before they could be sent."),
    # Of this worker since it started. Take their `sum`.
    "alerts_total": (("service", "type"), "Churn alerts committed."),
    "outputs_total": (("service", "topic"), "Records committed to an output topic."),
    "commit_seconds": (("service",), "How long a shard's transaction took."),
    "shards": (("service",), "Shards that this worker holds."),
    "ready": ((), "1 while /readyz answers 200."),
    "broker_up": ((), "1 while Kafka answers."),
    # Only with --redis.
    "redis_up": ((), "1 while Redis takes this worker's writes."),
    "redis_waiting_profiles": (("service",), "Profiles that are queued for Redis."),
}
"""By name, less the prefix: labels and meaning. A name that ends in `_total` is a counter."""

_COMMIT_BUCKETS = (0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 10)
_ALERT_TYPES = [*(kind.name.lower() for kind in AlertType), "retracted"]
_HOLD_WORDS = {
    "load": "the load of",
    "outage": "outage:",
    "hole": "hole:",
    "strays": "look like strays",
    "distant_close": "the close by hand",
    "open_transaction": "transaction is open",
    "other": "",
}

Sample = tuple[str, float, tuple[str, ...]]


class Metrics:
    def __init__(self, health: Health, mirror: Mirror | None) -> None:
        self._health, self._mirror, self._context = health, mirror, health.context
        self._committed = Counter[tuple[Service, str]]()  # by the name of a topic, or an alert's type
        self._registry = prometheus.CollectorRegistry()
        labels, meaning = METRICS["commit_seconds"]
        commits = prometheus.Histogram(
            f"{PREFIX}commit_seconds", meaning, labels, buckets=_COMMIT_BUCKETS, registry=self._registry
        )
        self._commits = {service: commits.labels(service) for service in Service}
        self._registry.register(self)
        prometheus.ProcessCollector(registry=self._registry)

    def observe(self, commit: Commit) -> None:
        self._commits[commit.service].observe(commit.seconds)
        for topic, frames in zip(OUTPUT_NAMES, commit.outputs, strict=True):
            self._committed[commit.service, topic] += sum(map(len, frames))
        for frame in commit.outputs.churn_alerts:
            for kind, count in Counter(frame.values("type")).items():
                self._committed[commit.service, kind] += count

    def text(self) -> bytes:
        return prometheus.generate_latest(self._registry)

    def collect(self) -> Iterator[Metric]:
        families: dict[str, Any] = {}
        for name, value, labels in self._samples():
            if name not in families:
                family = CounterMetricFamily if name.endswith("_total") else GaugeMetricFamily
                families[name] = family(PREFIX + name, METRICS[name][1], labels=METRICS[name][0])
            families[name].add_metric(labels, value)
        yield from families.values()

    def _samples(self) -> Iterator[Sample]:
        yield "ready", self._health.why_not_ready() is None, ()
        yield "broker_up", self._health.probe.broker_is_up, ()
        yield "triggers_paused", is_paused(self._context.namespace), ()
        if self._mirror:
            yield "redis_up", self._mirror.is_up, ()
        for service in Service:
            for name, value, labels in (*self._clock(service), *self._counts(service), *self._own(service)):
                yield name, value, (service.value, *labels)

    def _clock(self, service: Service) -> Iterator[Sample]:
        namespace = self._context.namespace
        if (as_of := as_of_day(namespace, service)) != NO_DAY:
            zone = ZoneInfo(namespace.rules.timezone)
            ended = datetime.combine(date_of(as_of + 1), datetime.min.time(), zone)
            yield "clock_age_seconds", time.time() - ended.timestamp(), ()
        held = set(map(kind_of_hold, held_because(namespace, service)))
        yield from (("clock_held", kind in held, (kind,)) for kind in _HOLD_WORDS)
        for model, age in self._health.probe.model_ages(service).items():
            yield "model_age_seconds", age, (model,)

    def _counts(self, service: Service) -> Iterator[Sample]:
        namespace, lag = self._context.namespace, self._health.probe.lag
        counts = counts_of(namespace, service)
        if service in lag:
            yield "lag_records", lag[service], ()
        yield "stalled_partitions", len(self._health.probe.stalls.get(service, ())), ()
        yield "events_total", counts["accepted"], ()
        for cause in (cause.name.lower() for cause in Cause if cause):
            yield "rejected_total", counts["rejected"].get(cause, 0), (cause,)
        yield "duplicates_total", counts["duplicates"], ()
        yield "subscribers", counts["subscribers"], ()
        yield "triggers_waiting", sum(wave.ready for wave in pending_waves(namespace, service) if wave.waits), ()
        yield "triggers_expired_total", sum(report.expired for report in shard_reports(namespace, service).values()), ()

    def _own(self, service: Service) -> Iterator[Sample]:
        yield from (("alerts_total", self._committed[service, kind], (kind,)) for kind in _ALERT_TYPES)
        yield from (("outputs_total", self._committed[service, topic], (topic,)) for topic in OUTPUT_NAMES)
        yield "shards", len(self._context.tables[service].shards), ()
        if self._mirror:
            yield "redis_waiting_profiles", self._mirror.waiting(service), ()


def kind_of_hold(reason: str) -> str:
    return next(kind for kind, words in _HOLD_WORDS.items() if words in reason)
