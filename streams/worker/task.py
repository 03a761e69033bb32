"""What an agent keeps while it works on its partitions. After any failure it is dropped, and made anew."""

import logging
import time
from abc import ABC, abstractmethod
from typing import Self

from ebbwatch.streams.kafka.client import Partition
from ebbwatch.streams.kafka.writer import Transactions
from ebbwatch.streams.tasks import together
from ebbwatch.streams.worker.stream import PartitionStream

log = logging.getLogger(__name__)

# Progress that has no output is committed this often while records flow, and this soon once they pause.
_FLOWING_REPORT_SECONDS, _PAUSED_REPORT_SECONDS = 1.0, 0.2
_KEEP_ALIVE_SECONDS = 3600  # a broker forgets a transactional id that is idle for long: by default, 7 days


class PartitionTask(ABC):
    def __init__(self, stream: PartitionStream) -> None:
        self.stream, self.context, self.client = stream, stream.context, stream.client
        self.namespace, self.settings = self.context.namespace, self.context.settings
        self.partition = stream.partitions[0]  # only an intake has more

    async def start(self) -> Self:
        """Fence every earlier owner, and only then read what they left. So safety never rests on the group."""
        namespace, partitions = self.namespace, self.stream.partitions
        owned = await together(
            *(Transactions.take_over(self.client, namespace.transactional_id(p)) for p in partitions)
        )
        self.transactions_of, self.transactions = dict(zip(partitions, owned, strict=True)), owned[0]
        await namespace.control.sync()
        await namespace.progress.sync()
        await self.restore()
        self.context.working |= dict.fromkeys(partitions, self.stream)
        self.stream.cleanup.callback(self._leave)
        if self.context.is_ready:
            log.info("working on %d partitions", len(self.context.working))
        return self

    @abstractmethod
    async def restore(self) -> None: ...

    def _leave(self) -> None:
        for partition in self.stream.partitions:
            if self.context.working.get(partition) is self.stream:  # and not a later task's
                del self.context.working[partition]


class ReadingTask(PartitionTask):
    """A task that reads its partitions, and reports how far it is."""

    reported_at = 0.0

    @property
    @abstractmethod
    def is_reported(self) -> bool: ...

    @abstractmethod
    async def report(self) -> None:
        """Commit all that has been handled, together with a record of it in the progress topic."""

    @property
    def report_is_due(self) -> bool:
        if any(map(self.is_idle, self.stream.partitions)):
            return True
        interval = _PAUSED_REPORT_SECONDS if self.stream.is_paused else _FLOWING_REPORT_SECONDS
        return time.monotonic() - self.reported_at > interval and not self.is_reported

    def is_idle(self, partition: Partition) -> bool:
        """Whether its transactional id must be used, to keep it alive."""
        return time.monotonic() - self.transactions_of[partition].used_at > _KEEP_ALIVE_SECONDS

    async def finish(self) -> None:
        if not self.is_reported:
            await self.report()
