"""Opens or makes a namespace, and holds what was fixed when it was made."""

import time
import uuid
from collections.abc import AsyncIterator, Iterable
from contextlib import asynccontextmanager
from itertools import chain
from typing import TypeVar

from ebbwatch.models.errors import EbbwatchError, InputError
from ebbwatch.models.events.kinds import Service
from ebbwatch.models.rules import Rules
from ebbwatch.streams.kafka.admin import ends_of, starts_of
from ebbwatch.streams.kafka.client import Client, Partition
from ebbwatch.streams.kafka.errors import TopicLost
from ebbwatch.streams.kafka.writer import write
from ebbwatch.streams.settings import Settings
from ebbwatch.streams.store import folders
from ebbwatch.streams.store.compacted_table import CompactedTable, Folder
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

    def topic_specs(self) -> Specs:
        """Every topic that the namespace uses, but for `control`."""
        inputs = [topic for service in Service for topic in self.input_topics(service)]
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
        """Create what is missing of the public topics. The namespace's own input topics are always read."""
        inputs = {
            service: list(dict.fromkeys([self.topics.input(service), *other_inputs[service]])) for service in Service
        }
        for service in Service if self.is_made else ():
            for topic in set(inputs[service]) - set(self.input_topics(service)):
                raise InputError(f"namespace {self.name} was made without the input topic {topic}. {_REPLAY}")
        names = [topic for topics in inputs.values() for topic in topics]
        count = partitions or (self.manifest.partitions if self.is_made else DEFAULT_PARTITIONS)
        found = await provide_topics(self.client, self.topics.public(names), count)
        if not self.is_made:
            starts = await starts_of(self.client, [partition for name in names for partition in found[name]])
            begun = {str(partition): offset for partition, offset in starts.items()}
            topics = {service.value: own for service, own in inputs.items()}
            await self._propose(folders.MANIFESTS, Manifest(time.time(), count, topics, begun))
        await self.register.add(self.topic_specs())
        if self.control.get(folders.COPIED_FROM) is None:
            await self.copy_control()

    async def fix_rules(self, settings: Settings) -> None:
        """Store the rules if none are stored, and refuse any given value that differs from the stored one."""
        if not self.has_rules:
            shards = settings.partitions or self.manifest.partitions
            await self._propose(folders.RULES, FixedRules(settings.rules, shards))
        self.require_rules(settings, [*Rules.model_fields, "partitions"])
        self.register.require_whole(self.topics.sharded())
        for topic, found in (await provide_topics(self.client, self.topics.sharded(), self.shards)).items():
            if len(found) < self.shards:
                raise EbbwatchError(f"the topic {topic} has {len(found)} partitions, and needs {self.shards}")
        await self.register.add(self.topic_specs())

    def require_rules(self, settings: Settings, names: Iterable[str]) -> None:
        stored = self.rules.model_dump() | {"partitions": self.shards}
        for name in sorted(settings.model_fields_set.intersection(names)):
            if (given := getattr(settings, name)) != (value := stored[name]):
                raise InputError(f"namespace {self.name} was made with {name} {value}, not {given}. {_REPLAY}")

    async def has_traces(self) -> bool:
        """Whether any topic holds records that are written only once a namespace is made."""
        topics = [*self.topics.single(), *self.topics.sharded(), self.topics.named("churn-alerts")]
        partitions = chain.from_iterable((await self.client.existing(topics)).values())
        return any((await ends_of(self.client, list(partitions))).values())

    async def copy_control(self) -> None:
        """Bring the control topic's copy up to date. It gets every write once it is registered."""
        copy, position = Partition(self.topics.control_copy, 0), self.control.position
        await write(self.client, {copy: self.control.stored_batches(last=folders.MANIFESTS)})
        await self.control.put({folders.COPIED_FROM: position})

    async def ledger_start(self) -> int:
        ledger = Partition(self.topics.ledger, 0)
        return (await starts_of(self.client, [ledger]))[ledger] if ledger.topic in self.register else 0

    async def verify(self) -> None:
        """Raises `TopicLost` if a topic has been deleted or made again, or the ledger has lost records."""
        await self.register.verify(self.topic_specs())
        if await self.ledger_start() > self.register[self.topics.ledger].start:
            raise TopicLost(f"the first records of the topic {self.topics.ledger} have been deleted")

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
            await _require_no_traces(namespace)
            raise namespace.unknown()
        async with _followed(namespace.control):
            if not await _is_intact(namespace):
                raise namespace.unknown()
            async with _followed(namespace.progress):
                yield namespace


@asynccontextmanager
async def made_namespace(
    settings: Settings, other_inputs: dict[Service, list[str]] | None = None
) -> AsyncIterator[Namespace]:
    named = {Service.VOD: settings.rentals_topic, Service.PREPAID: settings.usage_topic}
    with Client(settings) as client:
        namespace = Namespace(client, settings.namespace)
        if not await client.existing([namespace.topics.control]):
            await _require_no_traces(namespace)
        await provide_topics(client, namespace.topics.control_table(), partitions=1)
        async with _followed(namespace.control):
            await _is_intact(namespace)
            await provide_topics(client, namespace.topics.single(), partitions=1)
            async with _followed(namespace.progress):
                inputs = other_inputs or {service: [topic] if topic else [] for service, topic in named.items()}
                await namespace.make(settings.partitions, inputs)
                yield namespace


@asynccontextmanager
async def _followed(table: CompactedTable) -> AsyncIterator[None]:
    async with alongside(table.follow()):
        await table.refresh()
        yield


async def _is_intact(namespace: Namespace) -> bool:
    """False if the namespace has not been made. Raises `TopicLost` if it has, and part of it is gone."""
    if not namespace.is_made:
        if not await namespace.has_traces():
            return False
        await namespace.control.sync()  # another process may have made it just now
    if not namespace.is_made:
        raise TopicLost(f"the topic {namespace.topics.control} has lost its records")
    await namespace.verify()
    if not await namespace.client.existing([namespace.topics.progress]):  # where an earlier release made it
        raise TopicLost(f"the topic {namespace.topics.progress} has been deleted")
    return True


async def _require_no_traces(namespace: Namespace) -> None:
    if await namespace.has_traces() and not await namespace.client.existing([namespace.topics.control]):
        raise TopicLost(f"the topic {namespace.topics.control} has been deleted")
