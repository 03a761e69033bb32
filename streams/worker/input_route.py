"""The way from an input topic to the shards of one service."""

from collections.abc import Iterable, Mapping, Sequence
from itertools import pairwise

import numpy as np

from ebbwatch.models.events.kinds import Service
from ebbwatch.streams.inputs.decoding import Decoded
from ebbwatch.streams.inputs.load_header import load_ids
from ebbwatch.streams.kafka.batch_writer import Batch
from ebbwatch.streams.kafka.client import Client, Partition
from ebbwatch.streams.kafka.reader import Fetch
from ebbwatch.streams.kafka.writer import write
from ebbwatch.streams.store.erasure import ErasureFilter
from ebbwatch.streams.store.namespace import Namespace
from ebbwatch.streams.store.resending import is_resent
from ebbwatch.streams.store.routed import Routed, packed, spread
from ebbwatch.streams.worker.hand_over import ShardRoute


def accepted_events(
    namespace: Namespace, partitions: Sequence[Partition], fetch: Fetch, decoded: Decoded
) -> dict[Service, Routed]:
    """Each event is marked with its load."""
    records, origins = fetch.records, tuple(map(namespace.register.origin_of, partitions))
    is_accepted, loads = decoded.causes == 0, load_ids(records)
    for partition, own in runs_of(partitions, fetch.sources):
        is_accepted[own] &= ~is_resent(namespace, partition, records.offsets[own])
    accepted = {}
    for service, events, places in decoded.found:
        routed = Routed(
            events.in_load(loads.take(places)), origins, fetch.sources.take(places), records.offsets.take(places)
        )
        accepted[service] = routed if is_accepted.all() else routed.take(np.flatnonzero(is_accepted.take(places)))
    return accepted


def runs_of(partitions: Sequence[Partition], sources: np.ndarray) -> list[tuple[Partition, slice]]:
    """Each partition that has any of a fetch's records or events, and where those are."""
    bounds = [0, *(np.flatnonzero(sources[1:] != sources[:-1]) + 1).tolist(), len(sources)]
    return [(partitions[sources[start]], slice(start, end)) for start, end in pairwise(bounds) if end > start]


class InputRoute:
    def __init__(self, namespace: Namespace, client: Client, shards: list[ShardRoute], batch_limit: int) -> None:
        self._client, self._shards, self._limit = client, shards, batch_limit
        self._erasures = ErasureFilter(namespace)

    async def send(self, routed: Routed, *, is_backlog: bool) -> None:
        """Outside any transaction: each event carries its input offset, by which the shard drops a repeat."""
        allowed = self._erasures.allowed(routed.events, np.arange(len(routed.offsets)))
        shares = spread(routed.events.subscribers, allowed, len(self._shards))
        routes = ((self._shards[shard], routed.take(rows)) for shard, rows in shares)
        await self._write({route: route.send(own, is_backlog=is_backlog) for route, own in routes})

    async def make_safe(self) -> None:
        """Once this returns, no event that was sent can be lost."""
        await self._write({route: route.take_uncommitted() for route in self._shards})

    async def _write(self, shares: Mapping[ShardRoute, list[Routed]]) -> None:
        writes = {route.partition: self._batches(Routed.join(parts)) for route, parts in shares.items() if parts}
        for partition, offset in (await write(self._client, writes)).items():
            self._shards[partition.number].routed_end = offset + 1

    def _batches(self, routed: Routed) -> Iterable[Batch]:
        """A subscriber may have been erased since their events were handed over."""
        allowed = self._erasures.allowed(routed.events, np.arange(len(routed.offsets)))
        if len(allowed) < len(routed.offsets):
            routed = routed.take(allowed)
        return packed(routed, self._limit) if len(allowed) else ()
