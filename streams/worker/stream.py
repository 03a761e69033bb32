"""What an agent iterates over: the fetches of its partitions."""

import asyncio
import time
from asyncio import FIRST_COMPLETED
from collections.abc import AsyncIterator
from contextlib import ExitStack
from typing import Any

from ebbwatch.streams.kafka.client import Partition
from ebbwatch.streams.kafka.reader import NO_FETCH, Fetch, TopicReader
from ebbwatch.streams.tasks import discard
from ebbwatch.streams.worker.context import WorkerContext

_FETCH_WAIT_SECONDS = 5
_LINGER_SECONDS = 0.02  # between fetches of a live flow: smaller batches would fill the core
_PAUSE_SECONDS = 0.09  # without records. A shorter gap may only mean that the worker was busy.
_REST_SECONDS = 1
_WAKE_SECONDS, _IDLE_SECONDS = 0.05, _FETCH_WAIT_SECONDS + 1  # so an idle agent wakes only when its fetch ends
_WATCHFUL_SECONDS = 3  # closes, samples and triggers tend to follow within this time of other work


class PartitionStream:
    """It is at most one fetch ahead of the agent, so memory does not grow with a backlog.

    While no records come, it yields empty fetches, so that the agent can do its other work: at once when it is
    woken or the control topic changes, often for a while after any work, and otherwise rarely.
    """

    def __init__(self, context: WorkerContext, partitions: list[Partition]) -> None:
        self.context, self.partitions = context, partitions
        self.cleanup = ExitStack()  # unwound when the agent ends, well or badly
        self.client = self.cleanup.enter_context(context.connect())
        self.fetch_client = self.cleanup.enter_context(context.connect())  # a waiting fetch blocks its connection
        self.is_paused = False  # the flow of records has stopped, for a moment at least
        self._busy_at, self._records_at, self._flowing_since = time.monotonic(), 0.0, 0.0
        self._woken: asyncio.Future[None] = asyncio.Future()

    def read_with(self, reader: TopicReader) -> None:
        """The agent's task calls this, once it knows where to start."""
        self.reader = reader
        self.positions = dict(reader.positions)  # just past what has been yielded
        self.cleanup.callback(reader.close)

    def keep_awake(self) -> None:
        """The agent has work left that needs no new records."""
        self._busy_at = time.monotonic()

    def wake(self) -> None:
        if not self._woken.done():
            self._woken.set_result(None)

    def note_records(self) -> None:
        """Some have come, by a fetch or in another way."""
        self._flowing_since = time.monotonic() if self.is_at_rest else self._flowing_since
        self._records_at = self._busy_at = time.monotonic()
        self.is_paused = False

    @property
    def is_at_rest(self) -> bool:
        """The pause is long for this flow, and so no mere hiccup of a broker or a producer."""
        least_seconds = min((self._records_at - self._flowing_since) / 10, _REST_SECONDS)
        return self.is_paused and time.monotonic() - self._records_at > least_seconds

    async def __aiter__(self) -> AsyncIterator[Fetch]:
        """Ends when the worker stops."""
        control, stopping = self.context.namespace.control, self.context.stopping
        fetching = asyncio.create_task(self.reader.fetch(wait_seconds=0))
        self.cleanup.callback(lambda: discard(fetching))
        await asyncio.wait([fetching])  # until then, the reader cannot tell whether it has caught up
        while not stopping.done():
            control_changed, begun, is_fetched = control.next_change, time.monotonic(), fetching.done()
            fetch, self._woken = fetching.result() if is_fetched else NO_FETCH, asyncio.Future()
            self.positions |= fetch.next_offsets
            has_records = fetch.records.size > 0
            self.is_paused = not has_records and self.reader.caught_up and begun - self._records_at > _PAUSE_SECONDS
            yield fetch
            if has_records:
                self.note_records()
            if is_fetched:
                lingers = has_records and self.reader.caught_up
                fetching = asyncio.create_task(self._fetch(at=begun + _LINGER_SECONDS * lingers))
            timeout = _IDLE_SECONDS if time.monotonic() - self._busy_at > _WATCHFUL_SECONDS else _WAKE_SECONDS
            wakers: list[asyncio.Future[Any]] = [fetching, self._woken, control_changed, stopping]
            await asyncio.wait(wakers, timeout=timeout, return_when=FIRST_COMPLETED)
            if control_changed.done():
                self.keep_awake()

    async def _fetch(self, at: float) -> Fetch:
        await asyncio.sleep(at - time.monotonic())
        return await self.reader.fetch(_FETCH_WAIT_SECONDS)
