"""What all of a worker's agents share."""

import asyncio
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, NamedTuple

from ebbwatch.models.engine.outputs import Outputs
from ebbwatch.models.events.kinds import Service
from ebbwatch.streams.kafka.client import Client, Partition
from ebbwatch.streams.scheduling import Stagger
from ebbwatch.streams.settings import Settings
from ebbwatch.streams.store.namespace import Namespace
from ebbwatch.streams.store.sources import Decoders
from ebbwatch.streams.worker.group_commit import GroupCommit
from ebbwatch.streams.worker.hand_over import Inbox
from ebbwatch.streams.worker.table import ProfileTable

if TYPE_CHECKING:
    from ebbwatch.streams.worker.stream import PartitionStream

_PATIENCE_SECONDS = 20  # with a broker that does not answer


class Commit(NamedTuple):
    """What observers are told of a shard's commit. They must return at once."""

    service: Service
    shard: int
    outputs: Outputs
    seconds: float


@dataclass
class WorkerContext:
    settings: Settings
    namespace: Namespace
    tables: dict[Service, ProfileTable] = field(default_factory=dict)
    observers: list[Callable[[Commit], None]] = field(default_factory=list)
    assigned: set[Partition] | None = None  # None until the group has answered
    working: dict[Partition, "PartitionStream"] = field(default_factory=dict)  # those that have been restored
    intakes: dict[Service, set["PartitionStream"]] = field(default_factory=lambda: defaultdict(set))
    inboxes: dict[Partition, Inbox] = field(default_factory=dict)  # by routed partition
    stopping: asyncio.Future[None] = field(default_factory=asyncio.Future)
    failure: asyncio.Future[None] = field(default_factory=asyncio.Future)  # one that no retry can mend
    # Held during work whose memory grows with a shard, so that only two do it at a time: one works while one commits.
    large_work: asyncio.Semaphore = field(default_factory=lambda: asyncio.Semaphore(2))
    stagger: Stagger = field(default_factory=Stagger)
    warned_at: float = -float("inf")  # of a broker's failure, which every agent meets at once

    @cached_property
    def group_commit(self) -> GroupCommit:
        return GroupCommit(self.connect(), self.namespace.name)

    def connect(self) -> Client:
        """A client with connections of its own, which the caller closes."""
        client = self.namespace.client.fork()
        client.patience_seconds = _PATIENCE_SECONDS
        return client

    @cached_property
    def decoders(self) -> Decoders:
        return Decoders(self.namespace, self.settings)

    @property
    def is_ready(self) -> bool:
        return self.assigned is not None and self.assigned <= self.working.keys()
