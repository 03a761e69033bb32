"""The Faust table of a service's subscribers, and the shards that hold it."""

import asyncio
import logging
from collections.abc import AsyncIterator, Callable, Iterator
from contextlib import asynccontextmanager
from typing import Any, TypeVar

import faust

from ebbwatch.models.arrays import Allocator
from ebbwatch.models.engine.engine import Engine
from ebbwatch.models.engine.journal import Journal
from ebbwatch.models.events.kinds import Service
from ebbwatch.models.events.text import Text
from ebbwatch.models.rules import Rules
from ebbwatch.models.state.shard import Shard
from ebbwatch.streams.kafka.admin import ends_of
from ebbwatch.streams.kafka.client import Client, Partition
from ebbwatch.streams.results.profiles import Profile, profiles_with_id
from ebbwatch.streams.store.changelog import Changelog
from ebbwatch.streams.store.routed import shard_of

T = TypeVar("T")

FAUST_LOG = logging.getLogger("faust")  # else our subclasses would log Faust's chatter under our name

_COMMIT_SECONDS = 2.5


class ShardState:
    """One partition of the table. Its agent changes and commits it, and others read only what is committed."""

    def __init__(self, journal: Journal, changelog: Changelog) -> None:
        self.journal, self.engine, self.changelog = journal, journal.engine, changelog
        self._changes = self._committed_changes = 0
        self._lock = asyncio.Condition()

    @property
    def is_committed(self) -> bool:
        return self._changes == self._committed_changes

    @asynccontextmanager
    async def changing(self) -> AsyncIterator[Engine]:
        async with self._lock:
            self._changes += 1
            yield self.engine

    @asynccontextmanager
    async def committing(self) -> AsyncIterator[Engine]:
        """Once the block has ended well, Kafka holds every change."""
        async with self._lock:
            yield self.engine
            self._committed_changes = self._changes
            self._lock.notify_all()

    async def read_committed(self, read: Callable[[], T]) -> T:
        """Calls `read` in a thread, so that only this shard waits. Raises `TimeoutError` if no commit comes."""
        async with asyncio.timeout(_COMMIT_SECONDS) as deadline, self._lock:
            await self._lock.wait_for(lambda: self.is_committed)
            deadline.reschedule(None)
            return await asyncio.to_thread(read)


class ProfileTable(faust.Table):
    """`table[subscriber_id]` is that subscriber's profile, if their shard is one of this worker's.

    The values are stored as columns, and only events change them. Faust would write a changelog record for
    each change of a key, apart from outputs and offsets; here the shard's own transaction writes it.
    """

    logger = FAUST_LOG

    def __post_init__(self) -> None:
        self.shards: dict[int, ShardState] = {}

    @property
    def service(self) -> Service:
        return Service(self.name)

    def __getitem__(self, subscriber_id: Any) -> Profile:
        assert self.partitions
        state = self.shards.get(int(shard_of(Text.of([subscriber_id]), self.partitions)[0]))
        if state and (found := profiles_with_id(state.engine, subscriber_id)):
            return found[0]
        raise KeyError(subscriber_id)

    def __contains__(self, subscriber_id: Any) -> bool:
        return self.get(subscriber_id) is not None

    def __iter__(self) -> Iterator[str]:
        return (subscriber for shard in self._own() for subscriber in shard.ids(shard.listed()))

    def __len__(self) -> int:
        return sum(len(shard.listed()) for shard in self._own())

    def _own(self) -> list[Shard]:
        return [state.engine.shard for state in self.shards.values()]

    def on_key_set(self, key: Any, value: Any) -> None:
        raise TypeError("a profile follows from its subscriber's events, and cannot be set")

    async def restore(self, client: Client, number: int, rules: Rules, allocator: Allocator) -> ShardState:
        changelog = Changelog(Partition(self.changelog_topic.get_topic_name(), number), allocator)
        end = (await ends_of(client, [changelog.partition]))[changelog.partition]
        journal = await changelog.restore(client, end) or Journal(Engine(Shard(self.service, rules, allocator)))
        self.shards[number] = ShardState(journal, changelog)
        return self.shards[number]

    def drop(self, number: int, state: ShardState) -> None:
        if self.shards.get(number) is state:  # and not a later task's
            del self.shards[number]
