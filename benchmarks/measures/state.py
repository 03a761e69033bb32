"""One worker's memory and changelog, a month's close, and a restart after `kill -9`.

Each service's row has ten events a subscriber, and is set against a worker with a hundredth of the data. The row
`heavy usage` has 20 events a subscriber a day for two months, and is set against the same subscribers' one month.
Private memory leaves out the mapped logs. `restore s` reads every shard from its changelog, on one core.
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
from ebbwatch.models.events.kinds import Service
from ebbwatch.models.simulation.scenario import Scenario
from ebbwatch.streams.kafka.admin import committed_ends_of
from ebbwatch.streams.settings import Settings
from ebbwatch.streams.store.changelog import Changelog, read_engines
from ebbwatch.streams.store.log_files import log_files
from ebbwatch.streams.store.namespace import existing_namespace

EVENTS_A_DAY = 20


def measure(plan: Plan) -> Iterator[Row]:
    large = replace(plan, subscribers=plan.subscribers or plan.events // 10)
    for service in plan.services:
        yield {"feed": service, **_growth(service, large.scenario(0.01), large.scenario())}
    if Service.PREPAID in plan.services:
        two_months = replace(plan.scenario(), months=2)
        two_months = replace(two_months, subscribers=max(plan.events // (EVENTS_A_DAY * two_months.days), 1))
        one_month = replace(two_months, months=1, events=plan.events // 2)
        yield {"feed": "heavy usage", **_growth(Service.PREPAID, one_month, two_months)}


def _growth(service: Service, smaller: Scenario, larger: Scenario) -> Row:
    base, row = (_one(filled(shared_broker(), service, scenario, TIDY, 1)) for scenario in (smaller, larger))
    events, megabytes = (row[name] - base[name] for name in ("events", "private MB"))
    return {
        **row,
        "private B a further event": 1e6 * megabytes / events,
        "changelog B an event": 1e6 * row["changelog MB"] / row["events"],
    }


def _one(topic: Topic) -> dict[str, float]:
    broker = shared_broker()
    with broker.namespace() as namespace, pinned(BROKER_CORE), Ebbwatch() as engine:
        with engine.running(job := Job(broker, namespace, topic)) as process:
            process.wait_to_hear("taking over")
            begun = time.monotonic()
            engine.finish(job, process)
            backlog = time.monotonic() - begun
            time.sleep(3)
            memory = {
                "peak MB": process.peak_megabytes or 0,
                "resident MB": process.resident_megabytes or 0,
                "private MB": process.private_megabytes or 0,
            }
        killed = time.monotonic()
        with engine.running(job) as process:
            process.wait_to_hear("working on")
            restart = time.monotonic() - killed
        with pinned(ENGINE_CORE):
            engines, restore, stored = asyncio.run(_restored(job))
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
        "restore s": restore,
        "close s": close,
        "changelog MB": stored / 1e6,
        **memory,
    }


async def _restored(job: Job) -> tuple[list[Engine], float, int]:
    """The shards, the seconds that it took to restore them, and the bytes that were read."""
    async with existing_namespace(Settings(broker=job.broker.address, namespace=job.namespace)) as namespace:
        await read_engines(namespace, job.topic.service)  # loads the compiled code
        client, topic = namespace.client, namespace.topics.changelog(job.topic.service)
        ends = await committed_ends_of(client, (await client.partitions_of([topic]))[topic])
        changelogs, begun = [Changelog(partition, log_files(None)) for partition in ends], time.monotonic()
        journals = [await changelog.restore(client, ends[changelog.partition]) for changelog in changelogs]
        seconds = time.monotonic() - begun
    return [journal.engine for journal in journals if journal], seconds, sum(each.size for each in changelogs)
