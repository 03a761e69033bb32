"""The longest wait for an alert, at 2,000 rentals a second, while a second worker joins, and leaves or is killed."""

import signal
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor

import numpy as np

from benchmarks.cores import BROKER_CORE
from benchmarks.engines import Ebbwatch, Job
from benchmarks.live_feed import LiveFeed
from benchmarks.plan import Plan, Row
from ebbwatch.streams.cli.live import in_namespace
from ebbwatch.streams.settings import Settings
from ebbwatch.streams.store import folders
from ebbwatch.streams.store.namespace import Namespace

RATE = 2_000
JOIN_AT, LEAVE_AT, END_AT = 2, 16, 30  # seconds


def measure(plan: Plan) -> Iterator[Row]:
    feed = LiveFeed(plan.scenario(0.1), RATE, END_AT)
    for ending in (signal.SIGTERM, signal.SIGKILL):
        with feed.with_history(Ebbwatch(feed.last_day)) as (job, _), ThreadPoolExecutor(1) as pool:
            moving = pool.submit(_visit, job, feed, ending)
            timings = feed.timed(job)
        moved, is_leaving = np.isin(timings.partitions, moving.result()), timings.due >= LEAVE_AT - 2
        for name, during in (("joins", ~is_leaving), (f"ends by {ending.name}", is_leaving)):
            waits = {
                f"shards that {verb}, ms": timings.delays_ms[during & own].max(initial=0)
                for verb, own in (("stay", ~moved), ("move", moved))
            }
            yield {"the second worker": name, **waits}


def _visit(job: Job, feed: LiveFeed, ending: signal.Signals) -> list[int]:
    """Runs the second worker. Returns the shards that it had."""

    async def owners(namespace: Namespace) -> dict[str, object]:
        return dict(namespace.progress.values(folders.owners(job.topic.service)))

    begun, place = time.monotonic(), Settings(broker=job.broker.address, namespace=job.namespace)
    before = in_namespace(place, owners)
    time.sleep(JOIN_AT)
    with Ebbwatch(feed.last_day, BROKER_CORE) as engine, engine.running(job) as process:
        time.sleep(begun + LEAVE_AT - time.monotonic())
        moved = [int(shard) for shard, owner in in_namespace(place, owners).items() if owner != before[shard]]
        process.end_by(ending)
    return moved
