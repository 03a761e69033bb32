"""The processor time of a worker that has 64 shards, and no input."""

import time
from collections.abc import Iterator

from benchmarks.broker import shared_broker
from benchmarks.engines import Ebbwatch, Job
from benchmarks.feeds import TIDY, filled
from benchmarks.plan import Plan, Row

SHARDS = 64
SETTLING_SECONDS, SECONDS = 10, 20


def measure(plan: Plan) -> Iterator[Row]:
    broker = shared_broker()
    topic = filled(broker, plan.services[0], plan.scenario(0.01), TIDY, 1)
    with broker.namespace() as namespace, Ebbwatch(shards=SHARDS) as engine:
        job = Job(broker, namespace, topic)
        with engine.running(job) as process:
            engine.wait_for_risk_model(job, process)
            time.sleep(SETTLING_SECONDS)
            before = process.processor_seconds
            time.sleep(SECONDS)
            yield {"shards": SHARDS, "% of a core": 100 * (process.processor_seconds - before) / SECONDS}
