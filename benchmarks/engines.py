"""How each engine is started on a topic. All write their alerts to `NAMESPACE.churn-alerts`."""

import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass
from datetime import date
from pathlib import Path
from tempfile import TemporaryDirectory

import orjson
from typer.testing import CliRunner

from benchmarks.broker import Broker
from benchmarks.cores import ENGINE_CORE
from benchmarks.feeds import Topic
from benchmarks.install import jvm_peer, python_peer
from benchmarks.plan import AS_OF
from benchmarks.processes import EBBWATCH, STALL_SECONDS, Process
from ebbwatch.models.events.kinds import INPUT_NAMES
from ebbwatch.streams.cli.main import app
from ebbwatch.streams.store.topics import DEFAULT_PARTITIONS
from tests.support.servers import free_port


@dataclass(frozen=True)
class Job:
    broker: Broker
    namespace: str
    topic: Topic

    @property
    def words(self) -> list[str]:
        """As the peers take it."""
        return [
            self.broker.address,
            self.namespace,
            self.topic.name,
            self.topic.service,
            str(self.topic.records),
        ]


class Engine:
    """A `with` block spans all of an engine's runs on one feed."""

    share: float = 1  # of the subscribers: a slow engine gets the whole history of fewer
    needs_time_order = True

    def __enter__(self) -> "Engine":
        self._scratch = TemporaryDirectory(prefix="ebbwatch-benchmark-")
        self.folder = Path(self._scratch.name)
        return self

    def __exit__(self, *_: object) -> None:
        self._scratch.cleanup()

    def running(self, job: Job) -> AbstractContextManager[Process]:
        raise NotImplementedError

    def finish(self, job: Job, process: Process) -> None:
        """Wait for whatever work follows the last commit of input."""


class Ebbwatch(Engine):
    """One worker with default settings. The close waits behind the backlog, and is part of the work."""

    needs_time_order = False

    def __init__(self, as_of: date = AS_OF, core: int = ENGINE_CORE, shards: int = DEFAULT_PARTITIONS) -> None:
        self._as_of, self._core, self._shards = as_of, core, shards

    @contextmanager
    def running(self, job: Job) -> Iterator[Process]:
        self._command(job, "load", "--as-of", str(self._as_of), "--partitions", str(self._shards))
        topic = [f"--{INPUT_NAMES[job.topic.service]}-topic", job.topic.name]
        worker = [EBBWATCH, "worker", *self._place(job), *topic]
        if source := job.topic.source:
            block = f'[[source]]\nname = "feed"\nservice = "{job.topic.service}"\ntopic = "{job.topic.name}"\n'
            (self.folder / "ebbwatch.toml").write_text(block + source)
        process = Process(worker, self.folder, {"EBBWATCH_WEB_PORT": str(free_port())}, self._core)
        try:
            yield process
        finally:
            process.kill()

    def finish(self, job: Job, process: Process) -> None:
        deadline = time.monotonic() + STALL_SECONDS + job.topic.records / 100_000
        while not orjson.loads(self._command(job, "status", "--json"))["caught_up"]:
            if process.failed or time.monotonic() > deadline:
                raise RuntimeError(f"the worker never caught up:\n{process.last_output}")
            time.sleep(0.05)

    def wait_for_risk_model(self, job: Job, process: Process) -> None:
        process.wait_to_hear("risk model")
        self.finish(job, process)

    def _command(self, job: Job, *words: str) -> str:
        """Run in this process, so that asking for the status costs no interpreter start."""
        topic = {f"EBBWATCH_{INPUT_NAMES[job.topic.service].upper()}_TOPIC": job.topic.name}
        done = CliRunner().invoke(app, [*words, *self._place(job)], env=topic, catch_exceptions=False)
        if done.exit_code:
            raise RuntimeError(f"ebbwatch {words[0]} failed:\n{done.output}")
        return done.stdout

    @staticmethod
    def _place(job: Job) -> list[str]:
        return ["--broker", job.broker.address, "--namespace", job.namespace]


class JvmPeer(Engine):
    """One JVM serves the warm-up and every timed run, each as a new job with empty state."""

    def __init__(self, main_class: str, *jvm_options: str) -> None:
        java, *arguments = jvm_peer(main_class)
        self._command = [java, *jvm_options, *arguments]

    def __enter__(self) -> Engine:
        super().__enter__()
        self._jvm = Process(self._command, self.folder)
        return self

    def __exit__(self, *_: object) -> None:
        self._jvm.kill()
        super().__exit__()

    @contextmanager
    def running(self, job: Job) -> Iterator[Process]:
        job.broker.create(f"{job.namespace}.churn-alerts")
        self._jvm.tell(" ".join(job.words))
        yield self._jvm
        self._jvm.tell("stop")
        self._jvm.wait_to_hear(f"stopped {job.namespace}")


class PythonPeer(Engine):
    def __init__(self, script: str, share: float) -> None:
        self._command, self.share = python_peer(script), share

    @contextmanager
    def running(self, job: Job) -> Iterator[Process]:
        job.broker.create(f"{job.namespace}.churn-alerts")
        process = Process([*self._command, *job.words], self.folder)
        try:
            yield process
        finally:
            process.kill()


ENGINES: dict[str, Callable[[], Engine]] = {
    "ebbwatch": Ebbwatch,
    "flink": lambda: JvmPeer("FlinkPeer"),
    "kafka-streams": lambda: JvmPeer("StreamsPeer"),
    "quix": lambda: PythonPeer("quix_peer.py", share=0.1),
    "faust": lambda: PythonPeer("faust_peer.py", share=0.01),
}
