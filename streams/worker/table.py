"""The Faust table that holds a service's state: one engine for each shard that this worker owns."""

import asyncio
import logging
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass, field
from typing import Any

import faust

from ebbwatch.models.engine.engine import Engine
from ebbwatch.models.engine.journal import Journal
from ebbwatch.models.events.kinds import Service
from ebbwatch.models.rules import Rules
from ebbwatch.models.state.shard import Shard
from ebbwatch.streams.kafka.admin import ends_of
from ebbwatch.streams.kafka.client import Client, Partition
from ebbwatch.streams.store.changelog import Changelog

FAUST_LOG = logging.getLogger("faust")  # else our subclasses would log Faust's chatter under our name


@dataclass
class ShardState:
    journal: Journal
    changelog: Changelog
    is_committed: bool = True
    _turn: asyncio.Condition = field(default_factory=asyncio.Condition)

    @property
    def engine(self) -> Engine:
        return self.journal.engine

    @asynccontextmanager
    async def changing(self) -> AsyncIterator[Engine]:
        """For the shard's own claim."""
        async with self._turn:
            yield self.engine
            self._turn.notify_all()

    @asynccontextmanager
    async def committed(self) -> AsyncIterator[Engine]:
        """For readers: the engine at a moment when Kafka holds all of it. Be brief; the shard waits meanwhile.

        If the claim fails, that moment never comes, so wait with a time-out.
        """
        async with self._turn:
            await self._turn.wait_for(lambda: self.is_committed)
            yield self.engine


class ShardTable(faust.Table):
    """Keyed by shard number. Faust would write a changelog record for each change of a key, apart from
    outputs and offsets. Here the shard's own transaction writes it, and a restore follows the fencing."""

    logger = FAUST_LOG

    async def restore(self, client: Client, number: int, service: Service, rules: Rules) -> ShardState:
        changelog = Changelog(Partition(self.changelog_topic.get_topic_name(), number))
        end = (await ends_of(client, [changelog.partition]))[changelog.partition]
        journal = await changelog.restore(client, end) or Journal(Engine(Shard(service, rules)))
        self[number] = state = ShardState(journal, changelog)
        return state

    def drop(self, number: int, state: ShardState) -> None:
        if self.get(number) is state:  # and not that of a later claim
            del self[number]

    def on_key_set(self, key: Any, value: Any) -> None:
        """Faust's own changelog write is off."""

    def on_key_del(self, key: Any) -> None:
        """A shard that leaves this worker stays in the changelog."""
