"""Opens or makes a namespace, and holds what was fixed when it was made."""

import time
import uuid
from collections.abc import AsyncIterator, Iterable
from contextlib import asynccontextmanager
from typing import TypeVar

from ebbwatch.models.errors import EbbwatchError, InputError
from ebbwatch.models.events.kinds import Service
from ebbwatch.models.rules import Rules
from ebbwatch.streams.kafka.admin import ensure_topics, starts_of
from ebbwatch.streams.kafka.client import Client, Partition
from ebbwatch.streams.settings import Settings
from ebbwatch.streams.store import folders
from ebbwatch.streams.store.compacted_table import CompactedTable, Folder
from ebbwatch.streams.store.records import FixedRules, Manifest
from ebbwatch.streams.store.topics import DEFAULT_PARTITIONS, Topics
from ebbwatch.streams.tasks import alongside

T = TypeVar("T")

_REPLAY = "To change that, rebuild into a new namespace with `ebbwatch replay`."


class NoNamespace(EbbwatchError):
    """The broker has no namespace of that name."""


class Namespace:
    """`control` holds what people and the leader have decided; `progress`, how far the workers are."""

    def __init__(self, client: Client, name: str) -> None:
        self.client, self.name, self.topics = client, name, Topics(name)
        self.control = CompactedTable(client, self.topics.control)
        self.progress = CompactedTable(client, self.topics.progress)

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

    def input_topics(self, service: Service) -> list[str]:
        return self.manifest.inputs[service]

    async def input_partitions(self, service: Service) -> list[Partition]:
        found = await self.client.partitions_of(self.input_topics(service))
        return [partition for partitions in found.values() for partition in partitions]

    def routed_partitions(self, service: Service) -> list[Partition]:
        return [Partition(self.topics.routed(service), number) for number in range(self.shards)]

    def transactional_id(self, partition: Partition) -> str:
        """The transactional id of whoever works on a partition."""
        return f"{self.name}/{partition.topic}/{partition.number}"

    async def make(self, partitions: int | None, other_inputs: dict[Service, list[str]]) -> None:
        """Create what is missing of the public topics. The namespace's own input topics are always read."""
        inputs = {
            service: list(dict.fromkeys([self.topics.input(service), *other_inputs[service]])) for service in Service
        }
        for service in Service if self.is_made else ():
            for topic in set(inputs[service]) - set(self.input_topics(service)):
                raise InputError(f"namespace {self.name} was made without the input topic {topic}. {_REPLAY}")
        names = [topic for topics in inputs.values() for topic in topics]
        count = partitions or (self.manifest.partitions if self.is_made else DEFAULT_PARTITIONS)
        found = await ensure_topics(self.client, self.topics.public(names), count)
        if not self.is_made:
            starts = await starts_of(self.client, [partition for name in names for partition in found[name]])
            begun = {str(partition): offset for partition, offset in starts.items()}
            topics = {service.value: own for service, own in inputs.items()}
            await self._propose(folders.MANIFESTS, Manifest(time.time(), count, topics, begun))

    async def fix_rules(self, settings: Settings) -> None:
        """Store the rules if none are stored, and refuse any given value that differs from the stored one."""
        if not self.has_rules:
            shards = settings.partitions or self.manifest.partitions
            await self._propose(folders.RULES, FixedRules(settings.rules, shards))
        self.require_rules(settings, [*Rules.model_fields, "partitions"])
        await ensure_topics(self.client, self.topics.sharded(), self.shards)

    def require_rules(self, settings: Settings, names: Iterable[str]) -> None:
        stored = self.rules.model_dump() | {"partitions": self.shards}
        for name in sorted(settings.model_fields_set.intersection(names)):
            if (given := getattr(settings, name)) != (value := stored[name]):
                raise InputError(f"namespace {self.name} was made with {name} {value}, not {given}. {_REPLAY}")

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
        unknown = NoNamespace(
            f"there is no namespace {namespace.name} on {settings.broker}: start a worker, or load files, first"
        )
        if len(await client.existing(namespace.topics.boards())) < 2:
            raise unknown
        async with _followed(namespace):
            if not namespace.is_made:
                raise unknown
            yield namespace


@asynccontextmanager
async def made_namespace(
    settings: Settings, other_inputs: dict[Service, list[str]] | None = None
) -> AsyncIterator[Namespace]:
    named = {Service.VOD: settings.rentals_topic, Service.PREPAID: settings.usage_topic}
    with Client(settings) as client:
        namespace = Namespace(client, settings.namespace)
        await ensure_topics(client, namespace.topics.boards(), partitions=1)
        async with _followed(namespace):
            inputs = other_inputs or {service: [topic] if topic else [] for service, topic in named.items()}
            await namespace.make(settings.partitions, inputs)
            yield namespace


@asynccontextmanager
async def _followed(namespace: Namespace) -> AsyncIterator[None]:
    tables = (namespace.control, namespace.progress)
    async with alongside(*(table.follow() for table in tables)):
        for table in tables:
            await table.refresh()
        yield
