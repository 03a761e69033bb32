"""A shard's journal in its changelog partition: the latest base and the deltas since, cut into records."""

import asyncio
import struct
from collections.abc import Iterator
from contextlib import suppress

import numpy as np

from ebbwatch.models.arrays import Allocator, InMemory
from ebbwatch.models.engine.engine import Engine
from ebbwatch.models.engine.journal import Journal
from ebbwatch.models.events.kinds import Service
from ebbwatch.streams.kafka.admin import committed_ends_of
from ebbwatch.streams.kafka.batch_reader import Records
from ebbwatch.streams.kafka.batch_writer import Batch, one_record
from ebbwatch.streams.kafka.client import Client, Partition
from ebbwatch.streams.kafka.errors import TopicLost
from ebbwatch.streams.kafka.reader import OutOfRange, reader_from_start
from ebbwatch.streams.store.namespace import Namespace

_KEY = struct.Struct(">QQQ?")  # entry number, place in the entry, the entry's size, whether it is a base
_FRAMING_BYTES = 200  # of a record, and of its commit marker
_SMALL_BYTES = 32 << 10
_LARGEST_ENTRY = 1 << 40


class Changelog:
    """Every key is distinct, so compaction would change nothing. Records before the base are trimmed away."""

    def __init__(self, partition: Partition, allocator: Allocator = InMemory) -> None:
        self.partition, self._allocator = partition, allocator
        self.base_offset = 0
        self.number = 0  # of the last entry; it only ever grows, whoever owns the shard
        self.size = 0  # in bytes, from the base on
        self._overhead = _SMALL_BYTES  # twice what a base holds besides the shard's columns
        self._entry, self._filled = np.empty(0, np.uint8), 0  # the one being read

    async def restore(self, client: Client, end: int) -> Journal | None:
        """None if nothing was ever stored."""
        journal, reader = None, await reader_from_start(client, self.partition, 8 << 20)
        start, seen = reader.position, 0
        async for records in reader.until(end):
            journal, seen = await asyncio.to_thread(self.read, records, journal), seen + records.size
        if (seen or start) and not journal:
            if end < (await committed_ends_of(client, [self.partition]))[self.partition]:
                raise OutOfRange(self.partition, 0, start)  # its owner has written a new base since `end`
            raise self._damage("at its start: it holds no snapshot")
        return journal.resume() if journal else None

    def read(self, records: Records, journal: Journal | None) -> Journal | None:
        """The journal, with each entry that these records complete."""
        for index, offset in enumerate(records.offsets.tolist()):
            number, place, size, is_base = _KEY.unpack(records.keys[index].ljust(_KEY.size)[: _KEY.size])
            expected = (self.number, self._filled) if self._filled else journal and (self.number + 1, 0)
            if is_base and place == 0 and size < _LARGEST_ENTRY:
                journal, self.size, self.base_offset = None, 0, offset
            elif not expected:  # a broker that crashed can bring back part of what was trimmed
                continue
            elif (number, place) != expected:
                raise self._damage(f"at offset {offset}: a record is missing or foreign")
            if place == 0:
                self._entry, self.number = np.empty(size, np.uint8), number
            chunk = records.values.data[records.values.starts[index] : records.values.ends[index]]
            self._entry[place : place + len(chunk)] = chunk
            self._filled, self.size = (place + len(chunk)) % size, self.size + len(chunk) + _FRAMING_BYTES
            if not self._filled:
                entry, self._entry = self._entry, np.empty(0, np.uint8)
                journal = journal.apply(entry) if journal else Journal.restore(entry, self._allocator)
        return journal

    def _damage(self, where: str) -> TopicLost:
        return TopicLost(f"{self.partition} is damaged {where}")

    def expire_base(self) -> None:
        """Make the next entry a base."""
        self.size = _LARGEST_ENTRY

    def wants_base(self, journal: Journal) -> bool:
        """Once the changelog is twice the state; so with a new base beside it, it is never over three times."""
        return journal.needs_base or self.size > 2 * journal.engine.shard.nbytes + self._overhead

    def next_entry(self, journal: Journal, limit: int) -> tuple[Iterator[Batch], bool]:
        """The records that store what has changed, and whether they are a base."""
        is_base = self.wants_base(journal)
        pieces = journal.base() if is_base else journal.delta()
        size = sum(map(len, pieces))
        if is_base:
            self.size, self._overhead = 0, max(2 * (size - journal.engine.shard.nbytes), _SMALL_BYTES)
        self.number, self.size = self.number + 1, self.size + size + _FRAMING_BYTES
        chunks = _chunks(pieces, max(limit - _FRAMING_BYTES, 1))
        return (one_record(_KEY.pack(self.number, place, size, is_base), chunk) for place, chunk in chunks), is_base


async def read_engine(namespace: Namespace, service: Service, shard: int) -> Engine | None:
    namespace.register.require_whole([namespace.topics.changelog(service)])
    journal = await read_journal(namespace, service, shard)
    return journal.engine if journal else None


async def read_journal(namespace: Namespace, service: Service, shard: int) -> Journal | None:
    """A copy of one shard as last committed, or None if it is empty or known to be lost. It needs no worker."""
    partition = Partition(namespace.topics.changelog(service), shard)
    with namespace.client.fork() as client:
        while not namespace.register[partition.topic].times_lost:
            with suppress(OutOfRange):  # its owner has just written a new base
                end = (await committed_ends_of(client, [partition]))[partition]
                return await Changelog(partition).restore(client, end)
    return None


async def read_engines(namespace: Namespace, service: Service) -> list[Engine]:
    return [engine for shard in range(namespace.shards) if (engine := await read_engine(namespace, service, shard))]


def _chunks(pieces: list[np.ndarray], size: int) -> Iterator[tuple[int, list[np.ndarray]]]:
    """The pieces regrouped into runs of `size` bytes, each with its place."""
    place, chunk, room = 0, [], size
    for piece in pieces:
        while len(piece):
            chunk.append(piece[:room])
            piece, room = piece[room:], room - len(chunk[-1])
            if room == 0:
                yield place, chunk
                place, chunk, room = place + size, [], size
    if chunk:
        yield place, chunk
