"""From sending an event to reading its committed alert, at 10,000 rentals a second.

Segments, risk and triggers are all live. One event in fifty is a churned subscriber's return, and its
`reactivated` alert is timed. The first 20 seconds, in which the broker's JVM is still compiling, do not count.
"""

import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from itertools import chain

import numpy as np
import orjson
from confluent_kafka import OFFSET_END, Consumer, Producer

from benchmarks.broker import Broker, shared_broker
from benchmarks.cores import BROKER_CORE, pinned
from benchmarks.engines import Ebbwatch, Job
from benchmarks.feeds import TIDY, Records, Topic, send
from benchmarks.plan import Plan, Row
from benchmarks.race import wait_for_commit
from ebbwatch.models.calendar import SECONDS_A_DAY, date_of, day_at
from ebbwatch.models.events.kinds import Service
from ebbwatch.models.simulation.feed import Feed

RATE = 10_000
RETURN_EVERY = 50
WARM_UP_SECONDS = 20
SECONDS_A_REPEAT = 10
PATIENCE_SECONDS = 30
ABSENCE_DAYS = 150


def measure(plan: Plan) -> Iterator[Row]:
    broker, now = shared_broker(), time.time()
    feed = Feed(Service.VOD, replace(plan.scenario(0.1), last_day=day_at(now, "UTC") - 1))
    keys, values = TIDY.encode(feed.live(now, now + WARM_UP_SECONDS + SECONDS_A_REPEAT * plan.repeats, RATE))
    returning = [f"returning-{place}" for place in range(0, len(keys), RETURN_EVERY)]
    keys[::RETURN_EVERY], values[::RETURN_EVERY] = _rentals(returning, now)
    history = chain([_rentals(returning, now - ABSENCE_DAYS * SECONDS_A_DAY)], map(TIDY.encode, feed.history(now)))

    with broker.namespace() as namespace, Ebbwatch(date_of(feed.scenario.last_day)) as engine:
        broker.create(name := f"{namespace}.rentals")
        job = Job(broker, namespace, Topic(name, Service.VOD, send(broker, name, history, {}), 0))
        with pinned(BROKER_CORE), engine.running(job) as process:
            wait_for_commit(job, process, job.topic.records)
            engine.wait_for_risk_model(job, process)
            with (
                broker.reader(f"{namespace}.churn-alerts", OFFSET_END) as reader,
                ThreadPoolExecutor(1) as pool,
            ):
                reading = pool.submit(_arrivals, reader, set(returning), len(keys) / RATE + PATIENCE_SECONDS)
                start = _send_evenly(broker, name, (keys, values))
                arrivals = reading.result()

    due = start + np.arange(len(returning)) * RETURN_EVERY / RATE
    delays = 1000 * (np.array([arrivals[key] for key in returning]) - due)[due >= start + WARM_UP_SECONDS]
    median, p99, worst = np.percentile(delays, [50, 99, 100])
    yield {
        "events a second": RATE,
        "alerts": len(delays),
        "median ms": median,
        "p99 ms": p99,
        "worst ms": worst,
    }


def _rentals(subscribers: list[str], when: float) -> Records:
    event = {"time": int(when), "event_id": str(when), "price": 1.99}
    return subscribers, [orjson.dumps({"subscriber_id": subscriber, **event}) for subscriber in subscribers]


def _send_evenly(broker: Broker, topic: str, records: Records) -> float:
    """Returns the start. Delays count from when a record was due, so a stalled sender hides nothing."""
    producer = Producer({"bootstrap.servers": broker.address, "compression.type": "lz4"})
    producer.list_topics(topic)
    start = time.monotonic() + 1
    for place, (key, value) in enumerate(zip(*records, strict=True)):
        if (early := start + place / RATE - time.monotonic()) > 0:
            producer.poll(0)
            time.sleep(max(early, 0.001))
        producer.produce(topic, value, key)
    producer.flush()
    return start


def _arrivals(reader: Consumer, awaited: set[str], seconds: float) -> dict[str, float]:
    arrivals: dict[str, float] = {}
    deadline = time.monotonic() + seconds
    while len(arrivals) < len(awaited):
        if time.monotonic() > deadline:
            raise RuntimeError(f"only {len(arrivals):,} of {len(awaited):,} returns got an alert")
        if (message := reader.poll(0.1)) is not None and not message.error() and (value := message.value()):
            alert = orjson.loads(value)
            if alert["type"] == "reactivated" and alert["subscriber_id"] in awaited:
                arrivals[alert["subscriber_id"]] = time.monotonic()
    return arrivals
