"""A Faust agent whose body runs once for each assigned partition."""

import asyncio
import logging
import time
from typing import Any, cast

import faust

from ebbwatch.streams.kafka.client import Partition
from ebbwatch.streams.kafka.errors import BrokerError, Fenced, TopicLost
from ebbwatch.streams.kafka.reader import OutOfRange
from ebbwatch.streams.worker.context import WorkerContext
from ebbwatch.streams.worker.stream import PartitionStream
from ebbwatch.streams.worker.table import FAUST_LOG

log = logging.getLogger(__name__)

_RETRY_SECONDS = 1.5  # long enough to hear from the group that the partition has moved
_QUIET_SECONDS = 60


class PartitionAgent(faust.Agent):
    """Like Faust's `isolated_partitions`, with two differences: the stream yields whole fetches, and a body
    that Kafka has failed is started again only after a pause."""

    logger = FAUST_LOG

    def __post_init__(self) -> None:
        self.actor_tasks: dict[Partition, asyncio.Task[None]] = {}

    @property
    def _context(self) -> WorkerContext:
        return cast(Any, self.app).context

    async def on_start(self) -> None:
        self.app.topics.add(cast(Any, self.channel))  # subscribes the group. No body runs before an assignment.

    async def on_partitions_assigned(self, assigned: set[Any]) -> None:
        for partition in sorted(assigned):
            self.actor_tasks[partition] = asyncio.create_task(self._supervise(partition))

    async def on_partitions_revoked(self, revoked: set[Any]) -> None:
        for partition in revoked:
            self.actor_tasks.pop(partition).cancel()

    async def _supervise(self, partition: Partition) -> None:
        context, missing = self._context, ""
        while not context.stopping.done():
            stream = PartitionStream(context, partition)
            try:
                with stream.cleanup:
                    return await cast(Any, self.fun)(stream)
            except BrokerError as error:
                self._warn(error)
            except OutOfRange as error:
                if str(error) == missing:  # the first time, a later owner may have trimmed these records
                    return self._fail(TopicLost(missing))
                missing = str(error)
            except Exception as error:
                return self._fail(error)
            del stream  # and with it the shard's memory, before that is restored again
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
