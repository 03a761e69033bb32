"""From sending an event to reading its committed alert, at 10,000 rentals a second.

Ebbwatch has default settings, with segments, risk and triggers live. Kafka Streams runs exactly once, with no
lingering and at several commit intervals. The first 20 seconds, in which the JVMs are still compiling, do not count.
"""

import time
from collections.abc import Iterator
from threading import Timer

import numpy as np

from benchmarks.engines import Ebbwatch, Engine, JvmPeer
from benchmarks.live_feed import LiveFeed
from benchmarks.plan import Plan, Row

RATE = 10_000
WARM_UP_SECONDS = 20
SECONDS_A_REPEAT = 10
COMMIT_INTERVALS_MS = (5, 20)


def measure(plan: Plan) -> Iterator[Row]:
    feed = LiveFeed(plan.scenario(0.1), RATE, WARM_UP_SECONDS + SECONDS_A_REPEAT * plan.repeats)
    if "ebbwatch" in plan.engines:
        yield _row("ebbwatch", Ebbwatch(feed.last_day), feed)
    for interval in COMMIT_INTERVALS_MS if "kafka-streams" in plan.engines else ():
        yield _row(f"kafka-streams, {interval} ms", JvmPeer("StreamsPeer", f"-Dlive.commit.ms={interval}"), feed)


def _row(name: str, engine: Engine, feed: LiveFeed) -> Row:
    with feed.with_history(engine) as (job, process):
        warm: list[float] = []
        Timer(WARM_UP_SECONDS, lambda: warm.extend([process.processor_seconds, time.monotonic()])).start()
        timings = feed.timed(job)
        share = (process.processor_seconds - warm[0]) / (time.monotonic() - warm[1])
    delays = timings.delays_ms[timings.due >= WARM_UP_SECONDS]
    median, p99, worst = np.percentile(delays, [50, 99, 100])
    percentiles = {"median ms": median, "p99 ms": p99, "worst ms": worst}
    return {"engine": name, "alerts": len(delays), **percentiles, "% of a core": 100 * share}
