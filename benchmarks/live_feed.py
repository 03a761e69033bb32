"""A live flow of rentals, in which one event in fifty is a churned subscriber's return. Its alert is timed."""

import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import replace
from itertools import chain
from typing import NamedTuple

import numpy as np
import orjson
from confluent_kafka import OFFSET_END, Consumer, Producer

from benchmarks.broker import Broker, shared_broker
from benchmarks.cores import BROKER_CORE, pinned
from benchmarks.engines import Ebbwatch, Engine, Job
from benchmarks.feeds import TIDY, Records, Topic, send
from benchmarks.processes import Process
from benchmarks.race import wait_for_commit
from ebbwatch.models.calendar import SECONDS_A_DAY, date_of, day_at
from ebbwatch.models.events.kinds import Service
from ebbwatch.models.simulation.feed import Feed
from ebbwatch.models.simulation.scenario import Scenario

RETURN_EVERY = 50
PATIENCE_SECONDS = 30
ABSENCE_DAYS = 150


class Timings(NamedTuple):
    """One element for each return."""

    due: np.ndarray  # seconds from the start of the flow
    delays_ms: np.ndarray
    partitions: np.ndarray  # of the alert topic, which for Ebbwatch are its shards


class LiveFeed:
    def __init__(self, scenario: Scenario, rate: int, seconds: float) -> None:
        self._rate, self._now = rate, time.time()
        self._feed = Feed(Service.VOD, replace(scenario, last_day=day_at(self._now, "UTC") - 1))
        self.last_day = date_of(self._feed.scenario.last_day)
        self._records = keys, values = TIDY.encode(self._feed.live(self._now, self._now + seconds, rate))
        self._returning = [f"returning-{place}" for place in range(0, len(keys), RETURN_EVERY)]
        keys[::RETURN_EVERY], values[::RETURN_EVERY] = _rentals(self._returning, self._now)

    @contextmanager
    def with_history(self, engine: Engine) -> Iterator[tuple[Job, Process]]:
        """The engine, running and caught up on the subscribers' past."""
        broker, long_ago = shared_broker(), self._now - ABSENCE_DAYS * SECONDS_A_DAY
        history = chain([_rentals(self._returning, long_ago)], map(TIDY.encode, self._feed.history(self._now)))
        with broker.namespace() as namespace, pinned(BROKER_CORE), engine:
            broker.create(name := f"{namespace}.rentals")
            job = Job(broker, namespace, Topic(name, Service.VOD, send(broker, name, history, {}), 0))
            with engine.running(job) as process:
                wait_for_commit(job, process, job.topic.records)
                if isinstance(engine, Ebbwatch):
                    engine.wait_for_risk_model(job, process)
                yield job, process

    def timed(self, job: Job) -> Timings:
        """Delays count from when a record was due, so a stalled sender hides nothing."""
        seconds = len(self._records[0]) / self._rate + PATIENCE_SECONDS
        with job.broker.reader(f"{job.namespace}.churn-alerts", OFFSET_END) as reader, ThreadPoolExecutor(1) as pool:
            reading = pool.submit(_arrivals, reader, set(self._returning), seconds)
            start = self._send_evenly(job.broker, job.topic.name)
            arrivals = reading.result()
        due = np.arange(len(self._returning)) * RETURN_EVERY / self._rate
        times, partitions = np.array([arrivals[key] for key in self._returning]).T
        return Timings(due, 1000 * (times - start - due), partitions)

    def _send_evenly(self, broker: Broker, topic: str) -> float:
        """Returns the start."""
        producer = Producer({"bootstrap.servers": broker.address, "compression.type": "lz4"})
        producer.list_topics(topic)
        start = time.monotonic() + 1
        for place, (key, value) in enumerate(zip(*self._records, strict=True)):
            if (early := start + place / self._rate - time.monotonic()) > 0:
                producer.poll(0)
                time.sleep(max(early, 0.001))
            producer.produce(topic, value, key)
        producer.flush()
        return start


def _rentals(subscribers: list[str], when: float) -> Records:
    event = {"time": int(when), "event_id": str(when), "price": 1.99}
    return subscribers, [orjson.dumps({"subscriber_id": subscriber, **event}) for subscriber in subscribers]


def _arrivals(reader: Consumer, awaited: set[str], seconds: float) -> dict[str, tuple[float, int | None]]:
    arrivals: dict[str, tuple[float, int | None]] = {}
    deadline = time.monotonic() + seconds
    while len(arrivals) < len(awaited):
        if time.monotonic() > deadline:
            raise RuntimeError(f"only {len(arrivals):,} of {len(awaited):,} returns got an alert")
        if (message := reader.poll(0.1)) is not None and not message.error() and (value := message.value()):
            alert = orjson.loads(value)
            if alert["type"] == "reactivated" and alert["subscriber_id"] in awaited:
                arrivals[alert["subscriber_id"]] = (time.monotonic(), message.partition())
    return arrivals
