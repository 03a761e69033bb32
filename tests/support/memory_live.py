"""`Live`, with the broker in memory and each real worker in a thread of this process."""

import asyncio
import contextlib
import json
import logging
import threading
import zlib
from collections import defaultdict

import pytest

from ebbwatch.models.errors import EbbwatchError
from ebbwatch.streams.cli import worker as worker_command
from ebbwatch.streams.kafka.client import Partition
from ebbwatch.streams.serving.web.server import serving
from ebbwatch.streams.store import progress
from ebbwatch.streams.store.namespace import made_namespace
from ebbwatch.streams.worker import agent, process
from ebbwatch.streams.worker.faust_app import App
from tests.support.live import PATIENCE, Live, ebbwatch, eventually


def _app_without_a_consumer(kafka, groups):
    class GrouplessApp(App):
        """Shares the partitions with the other members of `groups[namespace]`. Once removed, it keeps its share."""

        class BootStrategy(App.BootStrategy):
            enable_kafka_consumer = False

        async def stay_in_group(self):
            members = groups[self.context.namespace.name]
            members.append(self)
            try:
                while True:
                    if self in (now := list(members)):
                        share = set(self._subscribed()[now.index(self) :: len(now)])
                        if share != self.context.assigned:
                            await self._on_partitions_assigned(share)
                    await asyncio.sleep(0.05)
            finally:
                with contextlib.suppress(ValueError):
                    members.remove(self)

        async def _subscribe(self):
            pass

        def _subscribed(self):
            names = sorted({name for each in self.agents.values() for name in each.get_topic_names()})
            sizes = {name: len(topic.logs) for name, topic in list(kafka.topics.items())}
            return [Partition(name, number) for name in names for number in range(sizes.get(name, 0))]

    return GrouplessApp


class _Parsed(Exception):
    pass


def _worker_settings(words):
    def stop_here(settings):
        raise _Parsed(settings)

    with pytest.MonkeyPatch.context() as patch, pytest.raises(_Parsed) as parsed:
        patch.setattr(worker_command, "start_logging", stop_here)
        ebbwatch("worker", *words)
    return parsed.value.args[0]


class ThreadWorker(logging.Handler):
    """It serves the web and Redis only if it is given one of their options. `error` is what stopped it."""

    def __init__(self, words):
        super().__init__()
        self.log, self.error, self.app = "", None, None
        self._loop = asyncio.new_event_loop()
        self.settings = _worker_settings(words)
        self._work = self._loop.create_task(self._run(self.settings))
        self._thread = threading.Thread(target=self._in_thread, daemon=True)
        logging.getLogger("ebbwatch").addHandler(self)
        self._thread.start()

    @property
    def is_running(self):
        return self._thread.is_alive()

    def emit(self, record):
        if record.thread == self._thread.ident:
            self.log += f"{record.levelname} {self.format(record)}\n"

    async def _run(self, settings):
        beside = [serving] if {"web_port", "redis"} & settings.model_fields_set else []
        async with (
            made_namespace(settings) as namespace,
            process.running_worker(settings, namespace, *beside) as self.app,
        ):
            await asyncio.Event().wait()

    def _in_thread(self):
        with asyncio.Runner(loop_factory=lambda: self._loop), contextlib.suppress(asyncio.CancelledError):
            asyncio.set_event_loop(self._loop)
            try:
                self._loop.run_until_complete(self._work)
            except Exception as error:
                self.error = error
                logging.getLogger("ebbwatch").error("%s", error, exc_info=not isinstance(error, EbbwatchError))

    def wait_for_log(self, text, seconds=PATIENCE):
        eventually(lambda: text in self.log or not self.is_running, seconds)
        assert text in self.log, self.log
        return self

    def ready(self):
        return self.wait_for_log("working on")

    def failure(self):
        """Waits until it stops by itself, and returns the message."""
        self._thread.join(PATIENCE)
        assert isinstance(self.error, EbbwatchError), self.log
        return str(self.error)

    def stop(self):
        """As SIGTERM does. Returns the exit status."""
        with contextlib.suppress(RuntimeError):  # it has stopped already
            self._loop.call_soon_threadsafe(lambda: self._work.cancelling() or self._work.cancel())
        self._thread.join(PATIENCE)
        logging.getLogger("ebbwatch").removeHandler(self)
        return getattr(self.error, "exit_status", 1) if self.error else 0

    def kill(self):
        """Its agents end wherever they are, and commit nothing more."""
        if self.app:
            self.app.drain = lambda _: self.app._assign(set())
        self.stop()


class _Message:
    """What tests ask of a stock client's message."""

    def __init__(self, record):
        self.key, self.value = lambda: record.key, lambda: record.value
        self.headers, self.offset = lambda: list(record.headers), lambda: record.offset


class MemoryLive(Live):
    def __init__(self, kafka, namespace, folder, monkeypatch):
        super().__init__(kafka.address, namespace, folder)
        self.kafka, self.groups = kafka, defaultdict(list)
        self._monkeypatch = monkeypatch
        monkeypatch.setattr(process, "App", _app_without_a_consumer(kafka, self.groups))
        monkeypatch.setattr(process, "warm_up", lambda *_: None)
        monkeypatch.setattr(agent, "_RETRY_SECONDS", 0.2)

    def named(self, namespace):
        """A driver of another namespace on the same broker."""
        other = object.__new__(MemoryLive)
        vars(other).update(vars(self), namespace=namespace, place=["--broker", self.address, "--namespace", namespace])
        return other

    def command(self, *words):
        """It is known here whether a worker runs, so a command need not take a slow one for none."""
        has_worker = any(each.is_running and each.settings.namespace == self.namespace for each in self.workers)
        self._monkeypatch.setattr(progress, "_STILL_SECONDS", 30 if has_worker else 0.1)
        return super().command(*words)

    def worker(self, *options):
        logging.getLogger("ebbwatch").setLevel(logging.INFO)
        self.workers.append(ThreadWorker([*self.place, *options]))
        return self.workers[-1]

    def send(self, name, records, partition=None):
        topic, placed = self.topic(name), defaultdict(list)
        for record in records:
            key = str(record.get("subscriber_id")) if isinstance(record, dict) else None
            number = zlib.crc32((key or "").encode()) % len(self.kafka.topics[topic].logs)
            placed[number if partition is None else partition].append((key, json.dumps(record) if key else record))
        for number, pairs in placed.items():
            self.kafka.send(topic, *zip(*pairs, strict=True), partition=number)

    def messages(self, name):
        return [_Message(record) for record in self.kafka.records(self.topic(name))]
