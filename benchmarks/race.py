"""Times an engine on a backlog, by one rule for all, watching only the broker.

An untimed run warms the engine up. A peer's clock starts at its first commit of input, whose records do
not count, and stops when all input is committed. Ebbwatch commits its partitions apart, so that rule would
flatter it: its clock starts when it is given its partitions, and stops when the close has committed its
alerts and the segments and genre rules have been learned and applied.
"""

import math
import statistics
import sys
import time
from dataclasses import dataclass

from benchmarks.broker import Alerts, Broker, shared_broker
from benchmarks.cores import BROKER_CORE, pinned
from benchmarks.engines import ENGINES, Ebbwatch, Engine, Job
from benchmarks.feeds import TIDY, Style, Topic, filled
from benchmarks.plan import Row
from benchmarks.processes import STALL_SECONDS, Process
from benchmarks.table import Verdict
from ebbwatch.models.events.kinds import Service
from ebbwatch.models.simulation.scenario import Scenario

WARM_UP_SHARE = 0.3
POLL_SECONDS = 0.025
OUTPUT_GRACE_SECONDS = 1  # untimed: Flink and Faust commit their offsets apart from their outputs


@dataclass(frozen=True)
class Run:
    rate: float  # NaN if the first commit took all the input
    alerts: Alerts
    peak_megabytes: float | None


@dataclass(frozen=True)
class Result:
    engine: str
    topic: Topic
    runs: list[Run]
    comparable: bool  # False for a peer, which assumes time order, on a feed without it

    @property
    def rate(self) -> float:
        return statistics.median(run.rate for run in self.runs)

    def row(self, reference: "Result") -> Row:
        rates = [run.rate for run in self.runs]
        return {
            "engine": self.engine,
            "records": self.topic.records,
            "a second": self.rate,
            "slowest": min(rates),
            "fastest": max(rates),
            "reactivated": self.agreement(reference),
        }

    def agreement(self, reference: "Result") -> Verdict | str:
        """Every run against the reference's first, over the subscribers that both topics hold."""
        if not self.comparable:
            return "needs time order"
        expected = {alert for alert in reference.runs[0].alerts if self.topic.holds(alert[0])}
        found = ({alert for alert in run.alerts if reference.topic.holds(alert[0])} for run in self.runs)
        differing = max(len(alerts ^ expected) for alerts in found)
        return Verdict(differing, len(expected), reference.engine)


def race(name: str, service: Service, scenario: Scenario, repeats: int, style: Style = TIDY) -> Result:
    broker, engine = shared_broker(), ENGINES[name]()
    topic = filled(broker, service, scenario, style, engine.share)
    runs = []
    with pinned(BROKER_CORE), engine:
        _warm_up(broker, engine, topic)
        for _ in range(repeats):
            runs.append(_timed_run(broker, engine, topic))
            print(f"{name} on {style.name} {service}: {runs[-1].rate:,.0f} a second", file=sys.stderr)
    return Result(name, topic, runs, style.in_time_order or not engine.needs_time_order)


def _warm_up(broker: Broker, engine: Engine, topic: Topic) -> None:
    with broker.namespace() as namespace, engine.running(job := Job(broker, namespace, topic)) as process:
        wait_for_commit(job, process, topic.records * WARM_UP_SHARE)
        engine.finish(job, process)


def _timed_run(broker: Broker, engine: Engine, topic: Topic) -> Run:
    with broker.namespace() as namespace, engine.running(job := Job(broker, namespace, topic)) as process:
        if isinstance(engine, Ebbwatch):
            process.wait_to_hear("taking over")
        untimed = 0 if isinstance(engine, Ebbwatch) else wait_for_commit(job, process, 1)
        start = time.monotonic()
        wait_for_commit(job, process, topic.records)
        engine.finish(job, process)
        rate = (topic.records - untimed) / (time.monotonic() - start)
        time.sleep(OUTPUT_GRACE_SECONDS)
        return Run(rate or math.nan, broker.reactivations(namespace), process.peak_megabytes)


def wait_for_commit(job: Job, process: Process, records: float) -> int:
    """Returns how many records were committed when that first reached `records`."""
    seen, moved = 0, time.monotonic()
    while (committed := job.broker.committed(job.namespace, job.topic.name)) < records:
        if committed > seen:
            seen, moved = committed, time.monotonic()
        if process.failed or time.monotonic() - moved > STALL_SECONDS:
            raise RuntimeError(f"stopped at {seen:,} of {job.topic.records:,} records:\n{process.last_output}")
        time.sleep(POLL_SECONDS)
    return committed
