"""`load` of a CSV file into Kafka, start to finish, with no worker running.

It shares two cores with the broker.
"""

import statistics
from collections.abc import Iterator

from benchmarks.broker import shared_broker
from benchmarks.files import simulated_file
from benchmarks.plan import Plan, Row
from benchmarks.processes import EBBWATCH, seconds_of
from ebbwatch.models.events.kinds import INPUT_NAMES


def measure(plan: Plan) -> Iterator[Row]:
    broker = shared_broker()
    for service in plan.services:
        path, rows = simulated_file(service, plan.scenario(), "csv")
        timings = []
        for _ in range(plan.repeats):
            with broker.namespace() as namespace:
                place = ["--broker", broker.address, "--namespace", namespace]
                timings.append(seconds_of([EBBWATCH, "load", *place, f"--{INPUT_NAMES[service]}", path]))
        seconds = statistics.median(timings)
        yield {"service": service, "rows": rows, "seconds": seconds, "a second": rows / seconds}
