"""A Faust agent whose body runs once for each assigned partition, or for each topic."""

import asyncio
import logging
import time
from itertools import chain, groupby
from typing import Any, cast

import faust

from ebbwatch.streams.kafka.client import Partition
from ebbwatch.streams.kafka.errors import BrokerError, Fenced, TopicLost
from ebbwatch.streams.kafka.reader import OutOfRange
from ebbwatch.streams.tasks import discard
from ebbwatch.streams.worker.context import WorkerContext
from ebbwatch.streams.worker.stream import PartitionStream
from ebbwatch.streams.worker.table import FAUST_LOG

log = logging.getLogger(__name__)

_RETRY_SECONDS = 1.5  # long enough to hear from the group that the partition has moved
_QUIET_SECONDS = 60


class PartitionAgent(faust.Agent):
    """With `isolated_partitions`, the body runs once for each partition, as in Faust. Without, it runs once for each
    topic, and starts again when the topic's share of partitions changes. A body that Kafka has failed is started
    again after a pause."""

    logger = FAUST_LOG

    def __post_init__(self) -> None:
        self.actor_tasks: dict[tuple[Partition, ...], asyncio.Task[None]] = {}
        self._stand_ins: list[asyncio.Task[None]] = []

    @property
    def _context(self) -> WorkerContext:
        return cast(Any, self.app).context

    async def on_start(self) -> None:
        self.app.topics.add(cast(Any, self.channel))  # subscribes the group. No body runs before an assignment.

    async def on_partitions_assigned(self, assigned: set[Any]) -> None:
        self._work_on({*chain(*self.actor_tasks)} | assigned)

    async def on_partitions_revoked(self, revoked: set[Any]) -> None:
        self._work_on({*chain(*self.actor_tasks)} - revoked)

    def _work_on(self, partitions: set[Partition]) -> None:
        shares = self._shares_of(partitions)
        for share in self.actor_tasks.keys() - shares:
            self.actor_tasks.pop(share).cancel()
        for share in shares:
            if share not in self.actor_tasks:
                self.actor_tasks[share] = asyncio.create_task(self._supervise(list(share)))

    def _shares_of(self, partitions: set[Partition]) -> list[tuple[Partition, ...]]:
        groups = groupby(sorted(partitions), lambda each: each if self.isolated_partitions else each.topic)
        return [tuple(share) for _, share in groups]

    def stand_in(self, partitions: set[Partition]) -> None:
        """Runs the body once for partitions of another worker. It ends at its first failure, such as being fenced."""
        self._stand_ins += [asyncio.create_task(self._run(list(share))) for share in self._shares_of(partitions)]

    def stand_down(self) -> None:
        while self._stand_ins:
            discard(self._stand_ins.pop())

    async def _run(self, partitions: list[Partition]) -> None:
        stream = PartitionStream(self._context, partitions)
        with stream.cleanup:
            await cast(Any, self.fun)(stream)

    async def _supervise(self, partitions: list[Partition]) -> None:
        context, missing = self._context, ""
        while not context.stopping.done():
            try:
                return await self._run(partitions)
            except BrokerError as error:
                self._warn(error)
            except OutOfRange as error:
                if str(error) == missing:  # the first time, a later owner may have trimmed these records
                    return self._fail(TopicLost(missing))
                missing = str(error)
            except Exception as error:
                return self._fail(error)
            await asyncio.sleep(_RETRY_SECONDS)

    def _fail(self, error: Exception) -> None:
        if not self._context.failure.done():
            self._context.failure.set_exception(error)

    def _warn(self, error: BrokerError) -> None:
        if isinstance(error, Fenced):
            log.debug("%s", error)
        elif time.monotonic() - self._context.warned_at > _QUIET_SECONDS:
            self._context.warned_at = time.monotonic()
            log.warning("%s. Nothing is lost; trying again.", error)
