"""Opens or makes a namespace, and holds what was fixed when it was made."""

import time
import uuid
from collections.abc import AsyncIterator, Iterable
from contextlib import asynccontextmanager
from typing import Any

from ebbwatch.models.errors import EbbwatchError, InputError
from ebbwatch.models.events.kinds import Service
from ebbwatch.models.rules import Rules
from ebbwatch.streams.kafka.admin import ensure_topics, starts_of
from ebbwatch.streams.kafka.client import Client, Partition
from ebbwatch.streams.settings import Settings
from ebbwatch.streams.store.compacted_table import CompactedTable
from ebbwatch.streams.store.topics import DEFAULT_PARTITIONS, Topics
from ebbwatch.streams.tasks import alongside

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
    def manifest(self) -> dict[str, Any]:
        """When it was made, its input topics, and the offsets at which they then began."""
        return self._first("manifest")

    @property
    def has_rules(self) -> bool:
        """Rules and the shard count are fixed by the first worker."""
        return self._first("rules") is not None

    @property
    def rules(self) -> Rules:
        return Rules(**self._fixed()["rules"])

    @property
    def shards(self) -> int:
        return self._fixed()["partitions"]

    def input_topics(self, service: Service) -> list[str]:
        return self.manifest["inputs"][service]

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
        for service in Service if self.manifest else ():
            for topic in set(inputs[service]) - set(self.input_topics(service)):
                raise InputError(f"namespace {self.name} was made without the input topic {topic}. {_REPLAY}")
        names = [topic for topics in inputs.values() for topic in topics]
        count = partitions or (self.manifest or {}).get("partitions", DEFAULT_PARTITIONS)
        found = await ensure_topics(self.client, self.topics.public(names), count)
        if not self.manifest:
            starts = await starts_of(self.client, [partition for name in names for partition in found[name]])
            begun = {str(partition): offset for partition, offset in starts.items()}
            await self._propose(
                "manifest",
                {
                    "made": time.time(),
                    "partitions": count,
                    "inputs": {str(s): t for s, t in inputs.items()},
                    "starts": begun,
                },
            )

    async def fix_rules(self, settings: Settings) -> None:
        """Store the rules if none are stored, and refuse any given value that differs from the stored one."""
        if not self.has_rules:
            partitions = settings.partitions or self.manifest["partitions"]
            await self._propose("rules", {"rules": settings.rules.model_dump(), "partitions": partitions})
        self.require_rules(settings, [*Rules.model_fields, "partitions"])
        await ensure_topics(self.client, self.topics.sharded(), self.shards)

    def require_rules(self, settings: Settings, names: Iterable[str]) -> None:
        stored = self.rules.model_dump() | {"partitions": self.shards}
        for name in sorted(settings.model_fields_set.intersection(names)):
            if (given := getattr(settings, name)) != (value := stored[name]):
                raise InputError(f"namespace {self.name} was made with {name} {value}, not {given}. {_REPLAY}")

    def _fixed(self) -> dict[str, Any]:
        if not self.has_rules:
            raise EbbwatchError(f"no worker has run on namespace {self.name} yet: start `ebbwatch worker`")
        return self._first("rules")

    def _first(self, folder: str) -> Any:
        return next(iter(self.control.values(folder).values()), None)

    async def _propose(self, folder: str, value: dict[str, Any]) -> None:
        """Of several processes that propose at once, the first in the topic wins."""
        await self.control.put({f"{folder}/{uuid.uuid4().hex}": value})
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
            if not namespace.manifest:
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
    boards = (namespace.control, namespace.progress)
    async with alongside(*(board.follow() for board in boards)):
        for board in boards:
            await board.refresh()
        yield
