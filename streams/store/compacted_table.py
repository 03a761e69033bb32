"""A compacted topic of small JSON values, which every worker and command keeps a copy of."""

import asyncio
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from functools import cache, cached_property
from typing import Any, Generic, TypeVar, cast, overload

import orjson
from pydantic import TypeAdapter

from ebbwatch.models.errors import require_format
from ebbwatch.streams.kafka.admin import MOST_BATCH_BYTES, committed_ends_of, ends_of
from ebbwatch.streams.kafka.batch_reader import Records
from ebbwatch.streams.kafka.batch_writer import Batch, batches_of
from ebbwatch.streams.kafka.client import Client, Partition
from ebbwatch.streams.kafka.errors import BrokerError
from ebbwatch.streams.kafka.reader import reader_from_start
from ebbwatch.streams.kafka.writer import write

FORMAT = 1


T = TypeVar("T")


@dataclass(frozen=True)
class Key(Generic[T]):
    path: str  # folder/name
    holds: type[T] = field(compare=False)


@dataclass(frozen=True)
class Folder(Generic[T]):
    """Keys that are listed and watched together. `folder[name]` is one of them."""

    path: str
    holds: type[T] = field(compare=False)

    def __getitem__(self, name: object) -> Key[T]:
        return self.key(name, self.holds)

    def key(self, name: object, holds: Any) -> Key[Any]:
        return Key(f"{self.path}/{name}", holds)


Changes = dict[Key[Any], Any]
"""Values to write. None deletes a key."""


class Entry:
    """One record, decoded when it is first read."""

    def __init__(self, path: str, offset: int, written_at: float, stored: bytes) -> None:
        self.path, self.offset, self.written_at, self.stored = path, offset, written_at, stored
        self._decoded: dict[Any, Any] = {}

    def value(self, holds: Any) -> Any:
        if holds not in self._decoded:
            version, value = orjson.loads(self.stored)
            require_format(f"The namespace's record {self.path}", version, FORMAT)
            self._decoded[holds] = _adapter(holds).validate_python(value)
        return self._decoded[holds]


class CompactedTable:
    """`follow` must be running for the copy to stay current."""

    def __init__(self, client: Client, topic: str, backup: Callable[[], Partition | None] = lambda: None) -> None:
        """`backup` says which other partition is to get every write."""
        self.partition = Partition(topic, 0)
        self._client, self._backup = client, backup
        self._folders: dict[str, dict[str, Entry]] = defaultdict(dict)
        self._changed_at: dict[str, int] = {}
        self.position = 0

    @overload
    def get(self, key: Key[T]) -> T | None: ...
    @overload
    def get(self, key: Key[T], default: T) -> T: ...
    def get(self, key: Key[T], default: T | None = None) -> T | None:
        entry = self._entry(key)
        return entry.value(key.holds) if entry else default

    def values(self, folder: Folder[T]) -> dict[str, T]:
        """By name, oldest first."""
        return {name: entry.value(folder.holds) for name, entry in self._folders[folder.path].items()}

    def items(self, folder: Folder[Any]) -> Changes:
        """What would copy a folder to another table."""
        return {folder[name]: value for name, value in self.values(folder).items()}

    def offset_of(self, key: Key[Any]) -> int:
        """Of the key's present value, or -1."""
        entry = self._entry(key)
        return entry.offset if entry else -1

    def written_at(self, key: Key[Any]) -> float:
        """The Unix time of the key's present value, or 0."""
        entry = self._entry(key)
        return entry.written_at if entry else 0

    def changed_at(self, *folders: Folder[Any]) -> int:
        """The offset of the last write to any of these folders, or -1."""
        return max(self._changed_at.get(folder.path, -1) for folder in folders)

    def changed_when(self, *folders: Folder[Any]) -> float:
        """The Unix time of the newest value in any of these folders, or 0."""
        return max((entry.written_at for each in folders for entry in self._folders[each.path].values()), default=0)

    def _entry(self, key: Key[Any]) -> Entry | None:
        folder, _, name = key.path.rpartition("/")
        return self._folders[folder].get(name)

    async def put(self, changes: Mapping[Key[Any], Any]) -> None:
        await write(self._client, self.writes(changes))

    def writes(self, changes: Mapping[Key[Any], Any]) -> dict[Partition, Iterable[Batch]]:
        """The records of `put`, for a transaction."""
        batches = list(_batches({key.path: _encoded(key, value) for key, value in changes.items()}))
        return dict.fromkeys(filter(None, (self.partition, self._backup())), batches) if changes else {}

    def stored_batches(self, last: Folder[Any]) -> Iterator[Batch]:
        """Every present record as it is stored, for another topic. They keep their order, but for one folder's."""
        entries = [(path == last.path, entry) for path, folder in self._folders.items() for entry in folder.values()]
        entries.sort(key=lambda pair: (pair[0], pair[1].offset))
        return _batches({entry.path: entry.stored for _, entry in entries})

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

    @cached_property
    def next_change(self) -> asyncio.Future[None]:
        """Done once the copy has moved on. Wait for it with `asyncio.wait`, which never cancels it."""
        return asyncio.get_running_loop().create_future()

    async def moved(self, timeout_seconds: float) -> None:
        await asyncio.wait([self.next_change], timeout=timeout_seconds)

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
                    self._apply(await reader.fetch(wait_seconds=5))
                except BrokerError:  # whoever needs the broker meanwhile reports it
                    await asyncio.sleep(0.5)

    def _apply(self, records: Records) -> None:
        for index, offset in enumerate(records.offsets.tolist()):
            key = records.keys[index].decode()
            folder, _, name = key.rpartition("/")
            self._folders[folder].pop(name, None)
            if stored := records.value(index):
                self._folders[folder][name] = Entry(key, offset, int(records.milliseconds[index]) / 1000, stored)
            self._changed_at[folder] = offset
        if records.next_offset != self.position:
            self.position = records.next_offset
            self.next_change.set_result(None)
            del self.next_change


def _batches(stored: Mapping[str, bytes | None]) -> Iterator[Batch]:
    records: Iterable[Any] = ((path.encode(), value, {}) for path, value in stored.items())
    return map(Batch.compressed, batches_of(records, MOST_BATCH_BYTES))


@cache
def _adapter(holds: Any) -> TypeAdapter[Any]:
    return TypeAdapter(holds)


def _encoded(key: Key[Any], value: Any) -> bytes | None:
    return (
        None if value is None else b"[%d,%b]" % (FORMAT, _adapter(cast(Any, key.holds)).dump_json(value, by_alias=True))
    )
