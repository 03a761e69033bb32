"""A worker's hold on one partition. It never mends itself: after any failure it is dropped and made anew."""

import asyncio
import time
from abc import ABC, abstractmethod
from collections.abc import Awaitable, Callable
from contextlib import ExitStack
from dataclasses import dataclass, field
from typing import NamedTuple

from ebbwatch.models.engine.outputs import Outputs
from ebbwatch.models.events.kinds import Service
from ebbwatch.streams.kafka.batch_reader import Records
from ebbwatch.streams.kafka.client import Client, Partition
from ebbwatch.streams.kafka.reader import Reader
from ebbwatch.streams.kafka.writer import Transactions
from ebbwatch.streams.scheduling import Stagger
from ebbwatch.streams.settings import Settings
from ebbwatch.streams.store.namespace import Namespace
from ebbwatch.streams.worker.table import ShardTable

REPORT_SECONDS = 1.0
"""Progress that holds no output is committed this often, and sooner once the input pauses."""

_TURN_SECONDS = 0.01  # at least, in a live flow: tiny batches would fill the core, and alerts would queue
_PAUSED_REPORT_SECONDS = 0.2
_PAUSE_SECONDS, _IDLE_SECONDS, _EVENTFUL_SECONDS = 0.05, 0.25, 2


class Commit(NamedTuple):
    """What observers are told of a shard's commit. They must return at once."""

    service: Service
    shard: int
    outputs: Outputs
    seconds: float


@dataclass
class Context:
    """What all of a worker's claims share."""

    settings: Settings
    namespace: Namespace
    tables: dict[Service, ShardTable] = field(default_factory=dict)
    observers: list[Callable[[Commit], None]] = field(default_factory=list)
    stopping: asyncio.Event = field(default_factory=asyncio.Event)
    # Held for work whose memory grows with a shard, so that shards do it in turn.
    large_work: asyncio.Lock = field(default_factory=asyncio.Lock)
    trigger_steps: Stagger = field(default_factory=Stagger)


class PartitionTask(ABC):
    transactions: Transactions

    def __init__(self, context: Context, client: Client, partition: Partition) -> None:
        self.context, self.namespace, self.settings = context, context.namespace, context.settings
        self.client, self.partition = client, partition
        self.ending = ExitStack()  # unwound when the claim ends, well or badly

    async def take_over(self) -> None:
        """Fence every earlier owner, and only then read what they left."""
        self.transactions = await Transactions.take_over(self.client, self.namespace.transactional_id(self.partition))
        await self.namespace.control.sync()
        await self.namespace.progress.sync()
        await self.recover()

    @abstractmethod
    async def recover(self) -> None: ...

    @abstractmethod
    async def work(self) -> None:
        """Until the worker stops."""


@dataclass
class Fetch:
    """The message that an agent receives: all that one request read from a partition."""

    claim: "ReadingTask"
    records: Records
    handling: "asyncio.Future[asyncio.Task[None]]"


class ReadingTask(PartitionTask):
    """Fetches only once the last fetch is handled, so memory does not grow with a backlog or a slow broker."""

    reader: Reader

    def __init__(
        self,
        context: Context,
        client: Client,
        partition: Partition,
        service: Service,
        agent: Callable[[Fetch], Awaitable[None]],
    ) -> None:
        super().__init__(context, client, partition)
        self.service, self._agent = service, agent
        self._busy_at = self.reported_at = time.monotonic()

    async def work(self) -> None:
        orders = self.namespace.control.position
        while not self.context.stopping.is_set():
            records = await self.fetch(self._patience())
            fetched_at, fetch = time.monotonic(), Fetch(self, records, asyncio.get_running_loop().create_future())
            await self._agent(fetch)
            await (await fetch.handling)
            if records.size or orders != (orders := self.namespace.control.position):
                self._busy_at = time.monotonic()
            if records.size and self.reader.caught_up:
                await asyncio.sleep(fetched_at + _TURN_SECONDS - time.monotonic())
        if not self.is_reported:
            await self.report()

    def _patience(self) -> float:
        """How long to wait for records before looking at anything else. Orders tend to follow work."""
        is_idle = self.is_reported and time.monotonic() - self._busy_at > _EVENTFUL_SECONDS
        return _IDLE_SECONDS if is_idle else _PAUSE_SECONDS

    def report_is_due(self, paused: bool) -> bool:
        interval = _PAUSED_REPORT_SECONDS if paused else REPORT_SECONDS
        return time.monotonic() - self.reported_at > interval and not self.is_reported

    async def fetch(self, wait_seconds: float) -> Records:
        return await self.reader.fetch(wait_seconds)

    @abstractmethod
    async def handle(self, records: Records) -> None: ...

    @property
    @abstractmethod
    def is_reported(self) -> bool: ...

    @abstractmethod
    async def report(self) -> None:
        """Commit all that has been handled, and say so on the progress board."""
