"""A short cut from an intake to a shard of the same worker, which spares the events the routed topic.

The rule is the same as without it: before an intake commits an offset, every event before it is either in
the routed topic or in its shard's committed state. So the intake keeps what it has handed over, and writes
to the topic whatever the shard has not committed by then. The shard drops what it gets twice.
"""

from collections import deque
from collections.abc import Callable, Mapping

from ebbwatch.models.engine.checkpoint import Checkpoint
from ebbwatch.streams.kafka.client import Partition
from ebbwatch.streams.store.routed import Routed

_BATCH_EVENTS = 40_000  # in a backlog, a shard is woken for no fewer
_MOST_UNCOMMITTED = 200_000  # events. A shard that is busy for longer gets the rest through the topic.


class Inbox:
    """A shard's side. Its counts are of events."""

    def __init__(self, checkpoint: Checkpoint, wake: Callable[[], None]) -> None:
        self.checkpoint, self._wake = checkpoint, wake
        self._waiting: list[Routed] = []
        self.received = self.taken = self.committed = 0
        self.is_open = True

    @property
    def has_room(self) -> bool:
        return self.is_open and self.received - self.committed < _MOST_UNCOMMITTED

    def put(self, routed: Routed, *, is_backlog: bool) -> None:
        self._waiting.append(routed)
        self.received += len(routed.offsets)
        if not is_backlog or self.received - self.taken >= _BATCH_EVENTS:
            self._wake()

    def take(self) -> list[Routed]:
        waiting, self._waiting, self.taken = self._waiting, [], self.received
        return waiting

    def close(self) -> None:
        self.is_open, self._waiting = False, []


class ShardRoute:
    """An intake's side, for one shard."""

    def __init__(self, partition: Partition, routed_end: int, inboxes: Mapping[Partition, Inbox]) -> None:
        self.partition, self._inboxes = partition, inboxes
        self.routed_end = routed_end  # all that this intake and those before it have written lies before this
        self._inbox: Inbox | None = None
        self._handed: deque[tuple[int, Routed]] = deque()  # each with the inbox's count just after it

    def send(self, routed: Routed, *, is_backlog: bool) -> list[Routed]:
        """Hands the events over if it can. Returns what must be written to the topic instead."""
        inbox = self._inbox or self._inboxes.get(self.partition)
        # Events must never overtake those in the topic, or the shard would take those for repeats.
        if not (inbox and inbox.has_room and (self._inbox or inbox.checkpoint.offset >= self.routed_end)):
            uncommitted, self._inbox = self.take_uncommitted(), None
            return [*uncommitted, routed]
        self._inbox, routed = inbox, routed._replace(events=routed.events.compacted())
        inbox.put(routed, is_backlog=is_backlog)
        self._handed.append((inbox.received, routed))
        self._forget_committed()
        return []

    def take_uncommitted(self) -> list[Routed]:
        """For the topic. The last events are always among them: others tell by its end that a shard has had more."""
        self._forget_committed()
        handed, self._handed = self._handed, deque()
        return [routed for _, routed in handed]

    def _forget_committed(self) -> None:
        while self._inbox and len(self._handed) > 1 and self._handed[0][0] <= self._inbox.committed:
            self._handed.popleft()
