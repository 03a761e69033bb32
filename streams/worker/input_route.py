"""The way from one input partition to the shards of one service."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from ebbwatch.models.events.batch import Events
from ebbwatch.models.events.kinds import IS_ACTIVITY, Service
from ebbwatch.streams.kafka.batch_writer import Batch
from ebbwatch.streams.kafka.client import Partition
from ebbwatch.streams.store.erasure import ErasureFilter
from ebbwatch.streams.store.namespace import Namespace
from ebbwatch.streams.store.routed import packed, spread
from ebbwatch.streams.worker.delivered import Delivered


class AcceptedEvents(NamedTuple):
    events: Events
    rows: np.ndarray  # those that go on
    offsets: np.ndarray  # of each event's record
    loads: np.ndarray  # of each event, or 0


class InputRoute:
    def __init__(self, namespace: Namespace, service: Service, partition: Partition, batch_limit: int) -> None:
        self.delivered = Delivered(namespace.progress, service, partition)
        self._erasures, self._origin = ErasureFilter(namespace), namespace.register.origin_of(partition)
        self._shards, self._limit = namespace.routed_partitions(service), batch_limit

    def writes(self, accepted: AcceptedEvents) -> dict[Partition, Iterable[Batch]]:
        """Counts the events for the clock, and gives each shard's share."""
        events, rows, offsets, loads = accepted
        events = events.in_load(loads)
        counted = rows[IS_ACTIVITY[events.records["kind"][rows]]]
        if events.versions is not None:
            counted = counted[~events.versions["void"][counted]]
        self.delivered.add(
            events.records if len(counted) == len(events) else events.records.take(counted), loads[counted]
        )
        return {
            self._shards[shard]: packed(self._origin, events.take(own), offsets[own], self._limit)
            for shard, own in spread(events.subscribers, self._erasures.allowed(events, rows), len(self._shards))
        }
