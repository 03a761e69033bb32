"""Opens or makes a namespace, and holds what was fixed when it was made."""

import time
import uuid
from collections.abc import AsyncIterator, Iterable
from contextlib import asynccontextmanager
from dataclasses import replace
from typing import TypeVar

from ebbwatch.models.errors import EbbwatchError, InputError
from ebbwatch.models.events.kinds import Service
from ebbwatch.models.rules import Rules
from ebbwatch.streams.inputs.source_set import SourceSet, named_topics
from ebbwatch.streams.kafka.admin import starts_of
from ebbwatch.streams.kafka.client import Client, Partition
from ebbwatch.streams.kafka.writer import write
from ebbwatch.streams.settings import Settings
from ebbwatch.streams.store import folders
from ebbwatch.streams.store.compacted_table import CompactedTable, Folder
from ebbwatch.streams.store.losses import is_intact, require_no_traces
from ebbwatch.streams.store.records import FixedRules, Manifest
from ebbwatch.streams.store.topic_checks import provide_topics
from ebbwatch.streams.store.topic_register import TopicRegister
from ebbwatch.streams.store.topics import DEFAULT_PARTITIONS, Specs, Topics
from ebbwatch.streams.tasks import alongside

T = TypeVar("T")

_REPLAY = "To change that, rebuild into a new namespace with `ebbwatch replay`."


class NoNamespace(EbbwatchError):
    """The broker has no namespace of that name."""


class Namespace:
    """`control` holds what people and the leader have decided; `progress`, how far the workers are."""

    def __init__(self, client: Client, name: str) -> None:
        self.client, self.name, self.topics = client, name, Topics(name)
        self.control = CompactedTable(client, self.topics.control, self._control_copy)
        self.progress = CompactedTable(client, self.topics.progress)
        self.register = TopicRegister(client, self.control)

    @property
    def is_made(self) -> bool:
        return self._first(folders.MANIFESTS) is not None

    @property
    def manifest(self) -> Manifest:
        manifest = self._first(folders.MANIFESTS)
        assert manifest
        return manifest

    @property
    def has_rules(self) -> bool:
        """Rules and the shard count are fixed by the first worker."""
        return self._first(folders.RULES) is not None

    @property
    def rules(self) -> Rules:
        return self._fixed().rules

    @property
    def shards(self) -> int:
        return self._fixed().shards

    @property
    def ids(self) -> str:
        """How subscriber ids are read."""
        return self._first(folders.IDS) or "text"

    @property
    def sources(self) -> SourceSet:
        if stored := self.control.get(folders.SOURCES):
            return stored
        recorded = self.control.get(folders.WORKER_SETTINGS, {})  # where earlier releases kept the mapping
        return SourceSet(self.manifest.inputs, field=recorded.get("field", []), kind=recorded.get("kind", []))

    def input_topics(self, *services: Service) -> list[str]:
        return self.sources.topics_of(*services)

    async def input_partitions(self, service: Service) -> list[Partition]:
        found = await self.client.partitions_of(self.input_topics(service))
        return [partition for partitions in found.values() for partition in partitions]

    def routed_partitions(self, service: Service) -> list[Partition]:
        return [Partition(self.topics.routed(service), number) for number in range(self.shards)]

    def transactional_id(self, partition: Partition) -> str:
        """The transactional id of whoever works on a partition."""
        return f"{self.name}/{partition.topic}/{partition.number}"

    def topic_specs(self) -> Specs:
        """Every topic that the namespace uses, but for `control`."""
        inputs = self.input_topics(*Service)
        return self.topics.single() | self.topics.public(inputs) | (self.topics.sharded() if self.has_rules else {})

    def partitions_for(self, topic: str) -> int:
        if topic in self.topics.sharded():
            return self.shards
        return 1 if topic in self.topics.single() else self.manifest.partitions

    def uses(self, partition: Partition) -> bool:
        """Someone may have given a topic of ours more partitions than it needs."""
        if partition.topic in self.topics.sharded():
            return partition.number < self.shards
        return partition.topic != self.topics.control or partition.number == 0

    async def make(self, partitions: int | None, other_inputs: dict[Service, list[str]]) -> None:
        """Create what is missing of the public topics. A new namespace reads its own and `other_inputs`."""
        accounts = {"accounts": [self.topics.accounts]}
        if self.is_made:
            if self.topics.accounts not in self.input_topics(*Service):  # an earlier release made the namespace
                await self.add_inputs(sources := self.sources.with_topics(accounts))
                await self.control.put({folders.SOURCES: sources})
                await self.control.sync()
            await provide_topics(self.client, self.topics.public(self.input_topics(*Service)), self.manifest.partitions)
        else:
            inputs = {service.value: [self.topics.input(service), *other_inputs[service]] for service in Service}
            inputs |= accounts
            count = partitions or DEFAULT_PARTITIONS
            starts = await self._provide_inputs(SourceSet(inputs).topics_of(*Service), count)
            await self._propose(folders.MANIFESTS, Manifest(time.time(), count, inputs, starts))
        await self.register.add(self.topic_specs())
        if self.control.get(folders.COPIED_FROM) is None:
            await self.copy_control()

    async def add_inputs(self, sources: SourceSet) -> None:
        """Prepare the topics that are new in `sources`. Each will be read from where it begins now."""
        if new := [topic for topic in sources.topics_of(*Service) if topic not in self.input_topics(*Service)]:
            starts = await self._provide_inputs(new, self.manifest.partitions) | self.manifest.starts
            manifests = self.control.items(folders.MANIFESTS)
            await self.control.put(dict.fromkeys(manifests, replace(self.manifest, starts=starts)))
            await self.register.add(new)

    async def _provide_inputs(self, topics: list[str], partitions: int) -> dict[str, int]:
        """Returns the first offset of each of their partitions."""
        found = await provide_topics(self.client, self.topics.public(topics), partitions)
        starts = await starts_of(self.client, [partition for topic in topics for partition in found[topic]])
        return {str(partition): offset for partition, offset in starts.items()}

    async def fix_ids(self, settings: Settings) -> None:
        """Before any id is stored: fix how ids are read, or refuse a given setting that differs from the fixed one."""
        if not self._first(folders.IDS) and not self.has_rules:
            await self._propose(folders.IDS, settings.ids)
        if "ids" in settings.model_fields_set and settings.ids != self.ids:
            raise InputError(f"namespace {self.name} was made with ids {self.ids}, not {settings.ids}. {_REPLAY}")

    async def fix_rules(self, settings: Settings) -> None:
        """Store the rules if none are stored, and refuse any given value that differs from the stored one."""
        await self.fix_ids(settings)
        if not self.has_rules:
            shards = settings.partitions or self.manifest.partitions
            await self._propose(folders.RULES, FixedRules(settings.rules, shards))
        self.require_rules(settings, [*Rules.model_fields, "partitions"])
        self.register.require_whole(self.topics.sharded())
        await provide_topics(self.client, self.topics.sharded(), self.shards)
        await self.register.add(self.topic_specs())

    def require_rules(self, settings: Settings, names: Iterable[str]) -> None:
        stored = self.rules.model_dump() | {"partitions": self.shards}
        for name in sorted(settings.model_fields_set.intersection(names)):
            if (given := getattr(settings, name)) != (value := stored[name]):
                raise InputError(f"namespace {self.name} was made with {name} {value}, not {given}. {_REPLAY}")

    async def copy_control(self) -> None:
        """Bring the control topic's copy up to date. It gets every write once it is registered."""
        copy, position = Partition(self.topics.control_copy, 0), self.control.position
        await write(self.client, {copy: self.control.stored_batches(last=folders.MANIFESTS)})
        await self.control.put({folders.COPIED_FROM: position})

    def unknown(self) -> NoNamespace:
        return NoNamespace(
            f"there is no namespace {self.name} on {self.client.broker}: start a worker, or load files, first"
        )

    def _control_copy(self) -> Partition | None:
        return Partition(self.topics.control_copy, 0) if self.topics.control_copy in self.register else None

    def _fixed(self) -> FixedRules:
        if not (fixed := self._first(folders.RULES)):
            raise EbbwatchError(f"no worker has run on namespace {self.name} yet: start `ebbwatch worker`")
        return fixed

    def _first(self, folder: Folder[T]) -> T | None:
        return next(iter(self.control.values(folder).values()), None)

    async def _propose(self, folder: Folder[T], value: T) -> None:
        """Of several processes that propose at once, the first in the topic wins."""
        await self.control.put({folder[uuid.uuid4().hex]: value})
        await self.control.sync()


@asynccontextmanager
async def existing_namespace(settings: Settings, name: str | None = None) -> AsyncIterator[Namespace]:
    with Client(settings) as client:
        namespace = Namespace(client, name or settings.namespace)
        if not await client.existing([namespace.topics.control]):
            await require_no_traces(namespace)
            raise namespace.unknown()
        async with _followed(namespace.control):
            if not await is_intact(namespace):
                raise namespace.unknown()
            async with _followed(namespace.progress):
                yield namespace


@asynccontextmanager
async def made_namespace(
    settings: Settings, other_inputs: dict[Service, list[str]] | None = None
) -> AsyncIterator[Namespace]:
    with Client(settings) as client:
        namespace = Namespace(client, settings.namespace)
        if not await client.existing([namespace.topics.control]):
            await require_no_traces(namespace)
        await provide_topics(client, namespace.topics.control_table(), partitions=1)
        async with _followed(namespace.control):
            await is_intact(namespace)
            await provide_topics(client, namespace.topics.single(), partitions=1)
            async with _followed(namespace.progress):
                inputs = other_inputs or {service: named_topics(settings, service) for service in Service}
                await namespace.make(settings.partitions, inputs)
                yield namespace


@asynccontextmanager
async def _followed(table: CompactedTable) -> AsyncIterator[None]:
    async with alongside(table.follow()):
        await table.refresh()
        yield
