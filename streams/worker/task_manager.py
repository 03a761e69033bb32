"""Keeps a claim working on each partition that the group has given this worker."""

import asyncio
import logging
import time
from collections.abc import Callable

from ebbwatch.streams.kafka.client import BrokerError, Client, Fenced, Partition
from ebbwatch.streams.worker.task import Context, PartitionTask

log = logging.getLogger(__name__)

_PATIENCE_SECONDS = 20
_RETRY_SECONDS = 1.5  # long enough to hear from the group that the partition has moved
_QUIET_SECONDS = 60


class TaskManager:
    """Safety does not rest on the group: a claim fences the partition's last owner before it reads anything."""

    def __init__(self, context: Context, new_claim: Callable[[Client, Partition], PartitionTask]) -> None:
        self._context, self._new_claim = context, new_claim
        self._tasks: dict[Partition, asyncio.Task[None]] = {}
        self._complained_at = -float(_QUIET_SECONDS)
        self._has_assignment = False
        self.working: dict[Partition, PartitionTask] = {}
        self.failure: asyncio.Future[None] = asyncio.get_running_loop().create_future()

    @property
    def ready(self) -> bool:
        return self._has_assignment and self._tasks.keys() <= self.working.keys()

    def assign(self, partitions: set[Partition]) -> None:
        self._has_assignment = True
        for partition in self._tasks.keys() - partitions:
            self._tasks.pop(partition).cancel()
        if new := sorted(partitions - self._tasks.keys()):
            log.info("claiming %d partitions", len(new))
        for partition in new:
            self._tasks[partition] = asyncio.create_task(self._hold(partition))

    async def drain(self, timeout_seconds: float) -> None:
        """Let working claims commit what they have handled. What is cut short, the next owner does again."""
        self._context.stopping.set()
        if working := [task for partition, task in self._tasks.items() if partition in self.working]:
            await asyncio.wait(working, timeout=timeout_seconds)
        self.assign(set())

    async def _hold(self, partition: Partition) -> None:
        while not self._context.stopping.is_set():
            try:
                return await self._claim(partition)
            except BrokerError as error:
                self._complain(error)
            except Exception as error:
                return None if self.failure.done() else self.failure.set_exception(error)
            await asyncio.sleep(_RETRY_SECONDS)

    async def _claim(self, partition: Partition) -> None:
        with self._context.namespace.client.fork() as client:
            client.patience_seconds = _PATIENCE_SECONDS
            claim = self._new_claim(client, partition)
            try:
                await claim.take_over()
                self.working[partition] = claim
                if self.ready:
                    log.info("working on %d partitions", len(self.working))
                await claim.work()
            finally:
                if self.working.get(partition) is claim:
                    del self.working[partition]
                claim.ending.close()

    def _complain(self, error: BrokerError) -> None:
        """Every claim meets the same outage; one line a minute tells of it."""
        if isinstance(error, Fenced):
            log.debug("%s", error)
        elif time.monotonic() - self._complained_at > _QUIET_SECONDS:
            self._complained_at = time.monotonic()
            log.warning("%s. Nothing is lost; trying again.", error)
