"""One worker's memory, a month's close, and a restart after `kill -9`, with ten events a subscriber.

Memory is resident memory once caught up, above that of a worker with a hundredth of the data.
"""

import asyncio
import time
from collections.abc import Iterator
from dataclasses import replace

from benchmarks.broker import shared_broker
from benchmarks.cores import BROKER_CORE, ENGINE_CORE, pinned
from benchmarks.engines import Ebbwatch, Job
from benchmarks.feeds import TIDY, Topic, filled
from benchmarks.plan import Plan, Row
from ebbwatch.models.calendar import last_closed_month, last_day_of
from ebbwatch.models.engine.engine import Engine
from ebbwatch.streams.settings import Settings
from ebbwatch.streams.store.changelog import read_engines
from ebbwatch.streams.store.namespace import existing_namespace


def measure(plan: Plan) -> Iterator[Row]:
    large = replace(plan, subscribers=plan.subscribers or plan.events // 10)
    for service in plan.services:
        base, row = (_one(filled(shared_broker(), service, large.scenario(scale), TIDY, 1)) for scale in (0.01, 1))
        subscribers, events, megabytes = (row[name] - base[name] for name in ("subscribers", "events", "resident MB"))
        allowed = (500 * subscribers + 40 * events) / 1e6
        yield {"service": service, **row, "grown MB": megabytes, "allowed MB": allowed}


def _one(topic: Topic) -> dict[str, float]:
    broker = shared_broker()
    with broker.namespace() as namespace, pinned(BROKER_CORE), Ebbwatch() as engine:
        with engine.running(job := Job(broker, namespace, topic)) as process:
            process.wait_to_hear("taking over")
            begun = time.monotonic()
            engine.finish(job, process)
            backlog = time.monotonic() - begun
            time.sleep(3)
            resident, peak = process.resident_megabytes or 0, process.peak_megabytes or 0
        killed = time.monotonic()
        with engine.running(job) as process:
            process.wait_to_hear("working on")
            restart = time.monotonic() - killed
        engines = asyncio.run(_engines(job))
    with pinned(ENGINE_CORE):
        begun = time.monotonic()
        for shard in engines:
            shard.close(last_day_of(last_closed_month(shard.shard.as_of) + 1))
        close = time.monotonic() - begun
    return {
        "subscribers": sum(len(shard.shard) for shard in engines),
        "events": sum(shard.shard.kept_events for shard in engines),
        "backlog s": backlog,
        "restart s": restart,
        "close s": close,
        "peak MB": peak,
        "resident MB": resident,
    }


async def _engines(job: Job) -> list[Engine]:
    async with existing_namespace(Settings(broker=job.broker.address, namespace=job.namespace)) as namespace:
        return await read_engines(namespace, job.topic.service)
