"""A compacted topic of small JSON values, which every worker and command keeps a copy of."""

import asyncio
from collections import defaultdict
from collections.abc import Iterator, Mapping
from functools import cached_property
from typing import Any

import orjson

from ebbwatch.models.errors import require_format
from ebbwatch.models.events.text import Text
from ebbwatch.streams.kafka.admin import MOST_BATCH_BYTES, committed_ends_of, ends_of
from ebbwatch.streams.kafka.batch_reader import Records
from ebbwatch.streams.kafka.batch_writer import Batch, write_batches
from ebbwatch.streams.kafka.client import BrokerError, Client, Partition
from ebbwatch.streams.kafka.reader import reader_from_start
from ebbwatch.streams.kafka.writer import write

FORMAT = 1


class Entry:
    def __init__(self, key: str, offset: int, stored: bytes) -> None:
        self.offset, self._key, self._stored = offset, key, stored

    @cached_property
    def value(self) -> Any:
        version, value = orjson.loads(self._stored)
        require_format(f"The namespace's record {self._key}", version, FORMAT)
        return value


class CompactedTable:
    """A key is `folder/name`. `follow` must be running for the copy to stay current."""

    def __init__(self, client: Client, topic: str) -> None:
        self.partition = Partition(topic, 0)
        self._client = client
        self._folders: dict[str, dict[str, Entry]] = defaultdict(dict)
        self._changed_at: dict[str, int] = {}
        self.position = 0
        self._moved = asyncio.Event()

    def get(self, key: str, default: Any = None) -> Any:
        folder, _, name = key.rpartition("/")
        entry = self._folders[folder].get(name)
        return entry.value if entry else default

    def entries(self, folder: str) -> dict[str, Entry]:
        """By name, oldest first."""
        return dict(self._folders[folder])

    def values(self, folder: str) -> dict[str, Any]:
        return {name: entry.value for name, entry in self._folders[folder].items()}

    def changed_at(self, *folders: str) -> int:
        """The offset of the last write to any of these folders, or -1."""
        return max(self._changed_at.get(folder, -1) for folder in folders)

    async def put(self, values: Mapping[str, Any]) -> None:
        """A value of None deletes its key."""
        await write(self._client, {self.partition: self.batches(values)})

    def batches(self, values: Mapping[str, Any]) -> Iterator[Batch]:
        """The records of `put`, for a transaction."""
        stored = Text.of(None if value is None else orjson.dumps([FORMAT, value]) for value in values.values())
        return map(Batch.compressed, write_batches(Text.of(values), stored, {}, MOST_BATCH_BYTES))

    async def sync(self) -> None:
        """Wait until the copy holds all that was written before now. An open transaction delays this."""
        await self._reach((await ends_of(self._client, [self.partition]))[self.partition])

    async def refresh(self) -> None:
        """Like `sync`, but stop short of any open transaction."""
        await self._reach((await committed_ends_of(self._client, [self.partition]))[self.partition])

    async def is_current(self) -> bool:
        """`refresh`, and then whether nothing was left behind an open transaction."""
        end = (await ends_of(self._client, [self.partition]))[self.partition]
        await self.refresh()
        return self.position >= end

    async def moved(self, timeout_seconds: float) -> None:
        """Wait for the next change."""
        try:
            async with asyncio.timeout(timeout_seconds):
                await self._moved.wait()
        except TimeoutError:
            return

    async def _reach(self, end: int) -> None:
        while (before := self.position) < end:
            await self.moved(timeout_seconds=2)
            if self.position == before:
                await ends_of(self._client, [self.partition])  # raises if the broker has gone

    async def follow(self) -> None:
        with self._client.fork() as client:
            reader = await reader_from_start(client, self.partition)
            self.position = reader.position
            while True:
                try:
                    self._apply(await reader.fetch(wait_seconds=1))
                except BrokerError:  # whoever needs the broker meanwhile reports it
                    await asyncio.sleep(0.5)

    def _apply(self, records: Records) -> None:
        for index, offset in enumerate(records.offsets.tolist()):
            key = records.keys[index].decode()
            folder, _, name = key.rpartition("/")
            self._folders[folder].pop(name, None)
            if stored := records.value(index):
                self._folders[folder][name] = Entry(key, offset, stored)
            self._changed_at[folder] = offset
        self.position = records.next_offset
        self._moved.set()
        self._moved.clear()
