"""Dead letters for the events that only a shard can refuse, such as a correction that comes too late."""

import re
from collections.abc import AsyncIterator, Iterator
from contextlib import suppress

import numpy as np

from ebbwatch.models.events.text import Text
from ebbwatch.streams.kafka.admin import batch_limits
from ebbwatch.streams.kafka.batch_reader import Records
from ebbwatch.streams.kafka.batch_writer import Batch
from ebbwatch.streams.kafka.client import Client, Partition
from ebbwatch.streams.kafka.reader import OutOfRange, Reader
from ebbwatch.streams.store.dead_letters import dead_letter_batches
from ebbwatch.streams.store.namespace import Namespace
from ebbwatch.streams.store.routed import Routed
from ebbwatch.streams.store.topics import DEAD_LETTER_BYTES


class RefusedEvents:
    """A routed event has lost its record's bytes, so those are read again from the input topic."""

    def __init__(self, namespace: Namespace, client: Client, shard: int) -> None:
        self._topic, self._client, self._shard = namespace.topics.dead_letters, client, shard
        self._letters: dict[Partition, list[Batch]] = {}

    async def note(self, routed: Routed, causes: np.ndarray) -> None:
        """`causes` has one for each event, or 0."""
        if not causes.any():
            return
        client, topic = self._client, self._topic
        limit = (await batch_limits(client, [topic], DEAD_LETTER_BYTES))[topic]
        outlets = (await client.partitions_of([topic]))[topic]
        letters = self._letters.setdefault(outlets[self._shard % len(outlets)], [])
        for partition, offsets, own in _by_partition(routed, causes):
            async for records in _records_at(client, partition, offsets):
                places = offsets.searchsorted(records.offsets).clip(max=len(offsets) - 1)
                found = own[places] * (offsets[places] == records.offsets)
                letters += dead_letter_batches(partition, records, found, limit)

    def take(self) -> dict[Partition, list[Batch]]:
        """For the shard's next commit."""
        letters, self._letters = self._letters, {}
        return letters


def _by_partition(routed: Routed, causes: np.ndarray) -> Iterator[tuple[Partition, np.ndarray, np.ndarray]]:
    """Each with the offsets of its refused events, and their causes."""
    for source in np.unique(routed.sources[causes > 0]).tolist():
        topic, number, _ = re.split(r"[][]", routed.origins[source])
        is_own = (routed.sources == source) & (causes > 0)
        yield Partition(topic, int(number)), routed.offsets[is_own], causes[is_own]


async def _records_at(client: Client, partition: Partition, offsets: np.ndarray) -> AsyncIterator[Records]:
    """Fetches that hold these rising offsets, among others. Records that Kafka no longer has come back empty."""
    while len(offsets):
        records = None
        with suppress(OutOfRange):
            records = await Reader(client, partition, int(offsets[0])).fetch(wait_seconds=1)
        if records is None or records.next_offset <= offsets[0]:
            nothing = Text.of([None] * len(offsets))
            records = Records(offsets, np.zeros_like(offsets), nothing, nothing, nothing, int(offsets[-1]) + 1)
        yield records
        offsets = offsets[offsets >= records.next_offset]
