"""Makes sure, before a trigger goes, that no input which could stop it is still unread."""

import asyncio
import math
import time

from ebbwatch.models.events.kinds import Service
from ebbwatch.streams.kafka.admin import ends_of
from ebbwatch.streams.kafka.client import Partition
from ebbwatch.streams.store.namespace import Namespace
from ebbwatch.streams.store.progress import is_read
from ebbwatch.streams.tasks import discard

_QUICK_SECONDS = 3
_STEADY_SHARE = 0.8
_STUCK_SECONDS = 15


class Barrier:
    """Looks at the input's ends, and waits for a shard to get there. It runs beside the shard, so alerts never wait.

    While a backlog is being read, more input comes. So it looks again, until a look is quick or is hardly
    shorter than the one before. The lag is then steady, and waiting longer would gain nothing.
    """

    def __init__(self, namespace: Namespace, service: Service, routed: Partition) -> None:
        self._namespace, self._service, self._routed = namespace, service, routed
        self._raised_at, self._last_look_seconds, self._is_passed = time.monotonic(), math.inf, False
        self._look()

    def is_passed(self, offset: int) -> bool:
        """Takes the shard's routed offset, and begins the next look if one is needed."""
        if not self._is_passed and self._task.done() and offset >= self._task.result():
            seconds = time.monotonic() - self._looked_at
            self._is_passed = seconds < _QUICK_SECONDS or seconds > _STEADY_SHARE * self._last_look_seconds
            self._last_look_seconds = seconds
            if not self._is_passed:
                self._look()
        return self._is_passed

    @property
    def is_stuck(self) -> bool:
        """Behind a backlog, or a producer's open transaction."""
        return time.monotonic() - self._raised_at > _STUCK_SECONDS

    def cancel(self) -> None:
        discard(self._task)

    def _look(self) -> None:
        self.control_position, self._looked_at = self._namespace.control.position, time.monotonic()
        self._task = asyncio.create_task(self._routed_end())

    async def _routed_end(self) -> int:
        """The end of the shard's routed partition, once all present input has been routed."""
        namespace = self._namespace
        with namespace.client.fork() as client:
            found = await client.partitions_of(namespace.input_topics(self._service))
            ends = await ends_of(client, [each for partitions in found.values() for each in partitions])
            while not is_read(namespace, self._service, ends):
                await namespace.progress.moved(timeout_seconds=1)
            routed = await ends_of(client, [self._routed])
            await namespace.control.sync()
            return routed[self._routed]
