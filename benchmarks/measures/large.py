"""One worker takes in 20 usage events a subscriber a day, day after day, and then restarts after `kill -9`.

`--subscribers 1000000 --events 600000000` is a million for 30 days. One simulated day is sent again and again, with
new dates and ids, and is deleted once it is read. The sender shares the broker's core.
"""

import asyncio
import time
from collections.abc import Iterator
from typing import Any

import cramjam
import numpy as np
import polars as pl

from benchmarks.broker import PARTITIONS, shared_broker
from benchmarks.cores import BROKER_CORE, pinned
from benchmarks.engines import Ebbwatch, Job
from benchmarks.feeds import Topic
from benchmarks.install import FOLDER
from benchmarks.plan import Plan, Row
from benchmarks.processes import Process
from benchmarks.race import wait_for_commit
from ebbwatch.models.calendar import SECONDS_A_DAY, date_of
from ebbwatch.models.engine.rows import OutputRows
from ebbwatch.models.events.kinds import Service
from ebbwatch.models.events.text import Text
from ebbwatch.models.simulation.feed import FIRST_NUMBER, Feed
from ebbwatch.models.simulation.records import json_fields
from ebbwatch.models.simulation.scenario import Scenario
from ebbwatch.streams.cli.live import in_namespace
from ebbwatch.streams.kafka.admin import trim
from ebbwatch.streams.kafka.batch_writer import Batch, write_batches
from ebbwatch.streams.kafka.client import Partition
from ebbwatch.streams.kafka.writer import write
from ebbwatch.streams.settings import Settings
from ebbwatch.streams.store.counts import counts_of
from ebbwatch.streams.store.namespace import Namespace, existing_namespace
from ebbwatch.streams.store.progress import intake_offsets
from ebbwatch.streams.store.routed import shard_of

EVENTS_A_DAY, EVENTS_A_SHARD, DAYS_A_ROW = 20, 25_000_000, 10
PIECE_SECONDS, BATCH_BYTES = 600, 900_000

Day = list[list[Batch]]  # for each input partition


def measure(plan: Plan) -> Iterator[Row]:
    subscribers = plan.subscribers or plan.events // (EVENTS_A_DAY * 3 * DAYS_A_ROW)
    days, scenario = plan.events // (EVENTS_A_DAY * subscribers), Scenario(plan.scenario().last_day, subscribers, 1)
    first, day = scenario.last_day + 1, _first_day(scenario)
    size, broker = sum(batch.records for batches in day for batch in batches), shared_broker()
    engine = Ebbwatch(date_of(first - 1), shards=max(plan.events // EVENTS_A_SHARD, PARTITIONS))
    with broker.namespace() as namespace, pinned(BROKER_CORE), engine:
        broker.create(name := f"{namespace}.feed")
        job = Job(broker, namespace, Topic(name, Service.PREPAID, size * days, subscribers))
        with engine.running(job) as process:
            process.wait_to_hear("working on")
            begun, busy = time.monotonic(), process.processor_seconds
            for done in range(1, days + 1):
                asyncio.run(_send(job, day, first, first + done - 1))
                wait_for_commit(job, process, size * (done - 1))
                if done % DAYS_A_ROW == 0 or done == days:
                    engine.finish(job, process)
                    times = {"seconds": time.monotonic() - begun, "processor s": process.processor_seconds - busy}
                    yield {"days": done, **times, **_state(job, process, size * done)}
        killed = time.monotonic()
        with engine.running(job) as process:
            process.wait_to_hear("working on", patience_seconds=3600)
            times = {"seconds": time.monotonic() - killed, "processor s": process.processor_seconds}
            yield {"days": "restart", **times, **_state(job, process, size * days)}


def _first_day(scenario: Scenario) -> Day:
    """Everyone is equally active. Each event's id starts with the date, so that another date makes another event."""
    feed, start = Feed(Service.PREPAID, scenario), (scenario.last_day + 1) * SECONDS_A_DAY
    random = np.random.default_rng(0)
    day: Day = [[] for _ in range(PARTITIONS)]
    for since in range(start, start + SECONDS_A_DAY, PIECE_SECONDS):
        events = json_fields(
            feed.live(since, since + PIECE_SECONDS, EVENTS_A_DAY * scenario.subscribers / SECONDS_A_DAY)
        )
        events = events.with_columns(event_id=pl.col("time").str.head(10) + pl.col("event_id").str.tail(11))
        numbers = pl.Series(random.integers(scenario.subscribers, size=len(events)) + FIRST_NUMBER)
        events = events.with_columns(subscriber_id="p" + numbers.cast(pl.String))
        keys, values = Text.from_series(events["subscriber_id"]), OutputRows.of(events).json()
        for number, batches in enumerate(day):
            own = shard_of(keys, PARTITIONS) == number
            batches += map(Batch.compressed, write_batches(keys.take(own), values.take(own), {}, BATCH_BYTES))
    return day


async def _send(job: Job, day: Day, first: int, today: int) -> None:
    def redated(batch: Batch) -> Batch:
        body = bytes(cramjam.lz4.decompress(batch.body)) if batch.codec else batch.body
        return Batch(
            body.replace(*(str(date_of(each)).encode() for each in (first, today))), batch.records
        ).compressed()

    partitions = [Partition(job.topic.name, number) for number in range(PARTITIONS)]
    async with existing_namespace(Settings(broker=job.broker.address, namespace=job.namespace)) as namespace:
        await write(
            namespace.client, {partition: map(redated, own) for partition, own in zip(partitions, day, strict=True)}
        )
        await namespace.progress.refresh()
        for partition in partitions:
            await trim(namespace.client, partition, intake_offsets(namespace, Service.PREPAID).get(str(partition), 0))


def _state(job: Job, process: Process, sent: int) -> Row:
    counts = in_namespace(Settings(broker=job.broker.address, namespace=job.namespace), _counts)
    if counts["kept_events"] != sent:
        raise RuntimeError(f"{counts['kept_events']:,} events are kept, of {sent:,}")
    changelogs = (FOLDER / "kafka").rglob(f"{job.namespace}.prepaid-changelog-*/*.log")
    return {
        "subscribers": counts["subscribers"],
        "events": sent,
        "private MB": process.private_megabytes,
        "local disk MB": process.nameless_file_megabytes,
        "changelog MB": sum(path.stat().st_size for path in changelogs) / 1e6,
    }


async def _counts(namespace: Namespace) -> dict[str, Any]:
    return counts_of(namespace, Service.PREPAID)
