"""What an agent iterates over: the fetches of one partition."""

import asyncio
import time
from asyncio import FIRST_COMPLETED
from collections.abc import AsyncIterator
from contextlib import ExitStack
from typing import Any

from ebbwatch.streams.kafka.batch_reader import Records, read_batches
from ebbwatch.streams.kafka.client import Client, Partition
from ebbwatch.streams.kafka.reader import Reader
from ebbwatch.streams.worker.context import WorkerContext

_PATIENCE_SECONDS = 20  # with a broker that does not answer
_FETCH_WAIT_SECONDS = 5
_LINGER_SECONDS = 0.02  # between fetches of a live flow: smaller batches would fill the core
_PAUSE_SECONDS = 0.09  # without records. A shorter gap may only mean that the worker was busy.
_WAKE_SECONDS, _IDLE_SECONDS = 0.05, 5
_WATCHFUL_SECONDS = 3  # closes, samples and triggers tend to follow within this time of other work


class PartitionStream:
    """It fetches only once the last fetch has been handled, so memory does not grow with a backlog.

    While no records come, it yields empty ones, so that the agent can do its other work: at once when
    the control topic changes, often for a while after any work, and otherwise rarely.
    """

    reader: Reader  # set by the agent's task, once that knows where to start

    def __init__(self, context: WorkerContext, partition: Partition) -> None:
        self.context, self.partition = context, partition
        self.cleanup = ExitStack()  # unwound when the agent ends, well or badly
        self.client, self.fetch_client = self._connect(), self._connect()  # a waiting fetch blocks its connection
        self.position = 0  # just past what has been yielded
        self.is_paused = False  # the flow of records has stopped, for a moment at least
        self._busy_at = time.monotonic()

    def _connect(self) -> Client:
        client = self.cleanup.enter_context(self.context.namespace.client.fork())
        client.patience_seconds = _PATIENCE_SECONDS
        return client

    def keep_awake(self) -> None:
        """The agent has work left that needs no new records."""
        self._busy_at = time.monotonic()

    async def __aiter__(self) -> AsyncIterator[Records]:
        """Ends when the worker stops."""
        control, stopping = self.context.namespace.control, self.context.stopping
        fetch, records_at = self._fetch(wait_seconds=0), 0.0
        self.cleanup.callback(lambda: fetch.cancel() or fetch.cancelled() or fetch.exception())
        await asyncio.wait([fetch])  # until then, the reader cannot tell whether it has caught up
        while not stopping.done():
            control_changed, begun, is_fetched = control.next_change, time.monotonic(), fetch.done()
            records = fetch.result() if is_fetched else read_batches(b"", self.position, [])
            self.position = records.next_offset
            self.is_paused = not records.size and self.reader.caught_up and begun - records_at > _PAUSE_SECONDS
            yield records
            if records.size:
                records_at = self._busy_at = time.monotonic()
                if self.reader.caught_up:
                    await asyncio.sleep(begun + _LINGER_SECONDS - records_at)
            if is_fetched:
                fetch = self._fetch(_FETCH_WAIT_SECONDS)
            timeout = _IDLE_SECONDS if time.monotonic() - self._busy_at > _WATCHFUL_SECONDS else _WAKE_SECONDS
            wakers: list[asyncio.Future[Any]] = [fetch, control_changed, stopping]
            await asyncio.wait(wakers, timeout=timeout, return_when=FIRST_COMPLETED)
            if control_changed.done():
                self.keep_awake()

    def _fetch(self, wait_seconds: float) -> asyncio.Task[Records]:
        return asyncio.create_task(self.reader.fetch(wait_seconds))
