"""The way from one input partition to the shards of one service."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from ebbwatch.models.events.batch import Events
from ebbwatch.models.events.kinds import IS_ACTIVITY, Service
from ebbwatch.streams.inputs.decoding import Decoded
from ebbwatch.streams.inputs.load_header import load_ids
from ebbwatch.streams.kafka.batch_reader import Records
from ebbwatch.streams.kafka.batch_writer import Batch
from ebbwatch.streams.kafka.client import Partition
from ebbwatch.streams.store.erasure import ErasureFilter
from ebbwatch.streams.store.namespace import Namespace
from ebbwatch.streams.store.resending import not_resent
from ebbwatch.streams.store.routed import packed, spread
from ebbwatch.streams.worker.delivered import Delivered


class AcceptedEvents(NamedTuple):
    events: Events
    rows: np.ndarray  # those that go on
    offsets: np.ndarray  # of each event's record


def accepted_events(
    namespace: Namespace, partition: Partition, records: Records, decoded: Decoded
) -> dict[Service, AcceptedEvents]:
    """Each event is marked with its load."""
    accepted, loads = {}, load_ids(records)
    for service, events, places in decoded.found:
        offsets, good = records.offsets[places], np.flatnonzero(decoded.causes[places] == 0)
        rows = not_resent(namespace, partition, offsets, good) if len(good) else good
        accepted[service] = AcceptedEvents(events.in_load(loads[places]), rows, offsets)
    return accepted


class InputRoute:
    def __init__(self, namespace: Namespace, service: Service, partition: Partition, batch_limit: int) -> None:
        self.delivered = Delivered(namespace.progress, service, partition)
        self._erasures, self._origin = ErasureFilter(namespace), namespace.register.origin_of(partition)
        self._shards, self._limit = namespace.routed_partitions(service), batch_limit

    def writes(self, accepted: AcceptedEvents) -> dict[Partition, Iterable[Batch]]:
        """Counts the events for the clock, and gives each shard's share."""
        events, rows, offsets = accepted
        counted = rows[IS_ACTIVITY[events.records["kind"][rows]]]
        if events.versions is not None:
            counted = counted[~events.versions["void"][counted]]
        records = events.records if len(counted) == len(events) else events.records.take(counted)
        self.delivered.add(records, np.zeros(0) if events.loads is None else events.loads[counted])
        return {
            self._shards[shard]: packed(self._origin, events.take(own), offsets[own], self._limit)
            for shard, own in spread(events.subscribers, self._erasures.allowed(events, rows), len(self._shards))
        }
