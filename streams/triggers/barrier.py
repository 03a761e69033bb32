"""Makes sure, before a trigger goes, that no input which could stop it is still unread."""

import asyncio
import time

from ebbwatch.models.events.kinds import Service
from ebbwatch.streams.kafka.admin import ends_of
from ebbwatch.streams.kafka.client import Partition
from ebbwatch.streams.store import folders
from ebbwatch.streams.store.namespace import Namespace
from ebbwatch.streams.store.progress import is_read

_FRESH_SECONDS = 3
_STUCK_SECONDS = 15


class Barrier:
    """One look at the input's ends and the control topic. It runs beside the shard, so alerts never wait."""

    def __init__(self, namespace: Namespace, service: Service, routed: Partition) -> None:
        self._namespace, self._service, self._routed = namespace, service, routed
        self.control_position, self._raised_at = namespace.control.position, time.monotonic()
        self._task = asyncio.create_task(self._pass())

    def is_reached(self, offset: int) -> bool:
        """Whether a shard at this routed offset has seen all the input from before the barrier."""
        return self._task.done() and offset >= self._task.result()[0]

    @property
    def is_fresh(self) -> bool:
        """Once reached: that was a moment ago, and no load has begun or ended meanwhile."""
        recent = time.monotonic() - self._task.result()[1] < _FRESH_SECONDS
        return recent and self._namespace.control.changed_at(folders.LOADS) < self.control_position

    @property
    def is_stuck(self) -> bool:
        """Behind a backlog, or a producer's open transaction."""
        return time.monotonic() - self._raised_at > _STUCK_SECONDS

    def cancel(self) -> None:
        if not self._task.cancel() and not self._task.cancelled():
            self._task.exception()  # seen, and so not logged

    async def _pass(self) -> tuple[int, float]:
        """While a backlog is being read, another may build up. So look again until a look is quick."""
        namespace = self._namespace
        with namespace.client.fork() as client:
            while True:
                begun = time.monotonic()
                found = await client.partitions_of(namespace.input_topics(self._service))
                ends = await ends_of(client, [each for partitions in found.values() for each in partitions])
                while not is_read(namespace, self._service, ends):
                    await namespace.progress.moved(timeout_seconds=1)
                routed = await ends_of(client, [self._routed])
                await namespace.control.sync()
                if time.monotonic() - begun < _FRESH_SECONDS:
                    return routed[self._routed], time.monotonic()
