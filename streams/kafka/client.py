"""Finds the broker for a request, and tries again while the cluster is only busy or moving leaders."""

import asyncio
import logging
import math
import time
from collections import defaultdict
from collections.abc import Awaitable, Callable, Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple, TypeVar

from aiokafka import errors
from aiokafka.protocol.coordination import FindCoordinatorRequest

from ebbwatch.streams.kafka.connection import Connection
from ebbwatch.streams.kafka.errors import BrokerError, TopicLost, check
from ebbwatch.streams.kafka.refusals import HANG_UP_SECONDS, hang_up, refusal
from ebbwatch.streams.kafka.requests import DescribeTopicsRequest
from ebbwatch.streams.kafka.security import connection_options
from ebbwatch.streams.settings.kafka import KafkaOptions

log = logging.getLogger(__name__)

T = TypeVar("T")
Address = tuple[str, int]

CONNECT_SECONDS = 4
GROUP, TRANSACTION = 0, 1
COORDINATOR_RIGHTS = {GROUP: "Read", TRANSACTION: "Write"}

_RIGHTS = {0: "Write", 1: "Read", 2: "Describe"}  # by the key of a request to a partition's leader
_METADATA_SECONDS = 3  # requests name a topic, so only fresh metadata shows that it has been made again
_QUIET_SECONDS = 60


class Partition(NamedTuple):
    topic: str
    number: int

    def __str__(self) -> str:
        return f"{self.topic}[{self.number}]"


class _TopicMissing(errors.UnknownTopicOrPartitionError):
    """A broker that has just started may not know a topic yet, so only patience tells that it has been deleted."""


@dataclass
class Cluster:
    """What a client and its forks have learned."""

    leaders: dict[Partition, Address] = field(default_factory=dict)
    coordinators: dict[tuple[int, str], Address] = field(default_factory=dict)
    brokers: list[Address] = field(default_factory=list)
    topic_ids: dict[str, str] = field(default_factory=dict)  # as first seen; empty where the broker gives none
    described_at: dict[str, float] = field(default_factory=dict)
    throttle_logged_at: float = -math.inf
    transaction_seconds: int = 120  # the time-out to ask for


class Client:
    """A broker answers a connection's requests in turn, so each task that waits on Kafka takes a `fork`."""

    def __init__(self, options: KafkaOptions, patience_seconds: float = 6) -> None:
        self.broker, self.patience_seconds = options.broker, patience_seconds
        self.security = connection_options(options)
        addresses = (address.strip().rpartition(":") for address in options.broker.split(","))
        self._seeds = [(host.strip("[]"), int(port)) for host, _, port in addresses]
        self.cluster = Cluster()
        self._connections: dict[Address, Connection] = {}
        self._connecting: dict[Address, asyncio.Lock] = defaultdict(asyncio.Lock)

    def fork(self) -> "Client":
        """A client with connections of its own."""
        fork = object.__new__(Client)
        vars(fork).update(vars(self), _connections={}, _connecting=defaultdict(asyncio.Lock))
        return fork

    def __enter__(self) -> "Client":
        return self

    def __exit__(self, *_: object) -> None:
        while self._connections:
            self._connections.popitem()[1].close()

    async def retrying(self, attempt: Callable[[], Awaitable[T]]) -> T:
        begun, pause, was_missing = time.monotonic(), 0.001, False
        while True:
            try:
                return await attempt()
            except errors.ConcurrentTransactions as error:  # the last commit's markers are still being written
                cause: Exception = error
            except (errors.KafkaError, OSError) as error:
                if why := refusal(error):
                    raise BrokerError(f"cannot connect to Kafka at {self.broker}: {why}") from error
                if not getattr(error, "retriable", True):
                    raise BrokerError(f"Kafka at {self.broker} refused a request: {error}") from error
                cause = error
                self.cluster.leaders.clear()
                self.cluster.coordinators.clear()
            if isinstance(cause, _TopicMissing) and not was_missing:  # time without a broker says nothing of a topic
                begun, was_missing = time.monotonic(), True
            why = None if self.cluster.brokers else hang_up(cause, self.security["security_protocol"])
            if time.monotonic() - begun > (HANG_UP_SECONDS if why else self.patience_seconds):
                if isinstance(cause, _TopicMissing):
                    raise TopicLost(f"the topic {cause.args[0]} has been deleted") from cause
                raise BrokerError(f"cannot reach Kafka at {self.broker}: {why or str(cause) or 'no answer'}") from cause
            await asyncio.sleep(pause)
            pause = min(pause * 1.5, 0.5)

    async def send(self, address: Address, request: Any) -> Any:
        connection = self._connections.get(address)
        if connection and (muted_seconds := connection.muted_until - time.monotonic()) > 0:
            self._log_throttling(muted_seconds)
            await asyncio.sleep(muted_seconds)
        if connection is None or not connection.is_usable:
            connection = await self._connect(address)
        return await connection.send(request)

    async def send_to_any(self, request: Any) -> Any:
        failure: Exception = errors.KafkaConnectionError()
        for address in dict.fromkeys([*self._connections, *self.cluster.brokers, *self._seeds]):
            try:
                return await self.send(address, request)
            except (errors.KafkaConnectionError, OSError) as error:
                failure = error
        raise failure

    async def send_to_leaders(
        self, items: Mapping[Partition, tuple[Any, ...]], request: Callable[[list[Any]], Any]
    ) -> dict[Partition, tuple[Any, ...]]:
        """One request to each leader, with retries. Returns each partition's answer, after its error code.

        A fetch that a quota holds back has no answer for its partitions.
        """
        answers: dict[Partition, tuple[Any, ...]] = {}

        async def attempt() -> dict[Partition, tuple[Any, ...]]:
            by_leader: dict[Address, dict[Partition, tuple[Any, ...]]] = defaultdict(dict)
            for partition in [each for each in items if each not in answers]:  # in order, which a fetch goes by
                by_leader[await self.leader_of(partition)][partition] = items[partition]
            for address, own in by_leader.items():
                answer = await self.send(address, asked := request(by_topic(own)))
                check(getattr(answer, "error_code", 0), next(iter(own)))
                for topic, results in answer.topics:
                    answers.update(
                        {Partition(topic, number): tuple(rest) for number, code, *rest in results if not code}
                    )
                    for _, code, *_ in results:
                        check(code, topic, _RIGHTS[asked.API_KEY])
            return answers

        return await self.retrying(attempt)

    async def leader_of(self, partition: Partition) -> Address:
        cluster, topic = self.cluster, partition.topic
        if partition not in cluster.leaders or time.monotonic() - cluster.described_at[topic] > _METADATA_SECONDS:
            await self._describe_all([topic])
        if partition not in cluster.leaders:
            raise errors.LeaderNotAvailableError(str(partition))
        return cluster.leaders[partition]

    async def coordinator_of(self, kind: int, key: str) -> Address:
        if (kind, key) not in self.cluster.coordinators:
            answer = await self.send_to_any(FindCoordinatorRequest(key, kind))
            check(answer.error_code, key, COORDINATOR_RIGHTS[kind])
            self.cluster.coordinators[kind, key] = (answer.host, answer.port)
        return self.cluster.coordinators[kind, key]

    async def partitions_of(self, topics: Iterable[str]) -> dict[str, list[Partition]]:
        """From fresh metadata. A broker that has just started may not know a topic yet, so this waits for it."""
        names = list(topics)
        return await self.retrying(lambda: self._describe_all(names))

    async def existing(self, topics: Iterable[str]) -> dict[str, list[Partition]]:
        """Like `partitions_of`, for topics that may not have been made."""
        return await self.retrying(lambda: self._describe(list(topics)))

    async def _describe_all(self, topics: list[str]) -> dict[str, list[Partition]]:
        found = await self._describe(topics)
        for topic in sorted(set(topics) - found.keys()):
            if topic in self.cluster.topic_ids:
                raise _TopicMissing(topic)
            raise errors.UnknownTopicOrPartitionError(f"it knows no topic {topic}")
        return found

    async def _describe(self, topics: list[str]) -> dict[str, list[Partition]]:
        cluster, answer = self.cluster, await self.send_to_any(DescribeTopicsRequest(topics))
        brokers = {node: (host, port) for node, host, port, *_ in answer.brokers}
        cluster.brokers, found = list(brokers.values()), {}
        for code, topic, *rest in answer.topics:
            if code == errors.UnknownTopicOrPartitionError.errno:
                continue
            check(code, topic)
            topic_id, partitions = (rest[0].hex(), rest[2]) if answer.API_VERSION >= 10 else ("", rest[1])
            if cluster.topic_ids.setdefault(topic, topic_id) != topic_id:
                raise TopicLost(f"the topic {topic} has been deleted and made again")
            found[topic] = [Partition(topic, number) for number in range(len(partitions))]
            cluster.described_at[topic] = time.monotonic()
            for _, number, leader, *_ in partitions:
                if leader in brokers:
                    cluster.leaders[Partition(topic, number)] = brokers[leader]
        return found

    async def _connect(self, address: Address) -> Connection:
        async with self._connecting[address], asyncio.timeout(CONNECT_SECONDS):
            old = self._connections.get(address)
            if old is None or not old.is_usable:
                if old:
                    self._connections.pop(address).retire()
                await (connection := Connection(*address, **self.security)).connect()
                self._connections[address] = connection
        return self._connections[address]

    def _log_throttling(self, seconds: float) -> None:
        if time.monotonic() - self.cluster.throttle_logged_at > _QUIET_SECONDS:
            self.cluster.throttle_logged_at = time.monotonic()
            log.warning("Kafka's quota for this client is used up; waiting %.1f s. Nothing is lost.", seconds)


def by_topic(items: Mapping[Partition, tuple[Any, ...]]) -> list[tuple[str, list[tuple[Any, ...]]]]:
    """The nesting that Kafka's requests use."""
    topics = defaultdict(list)
    for (topic, number), item in items.items():
        topics[topic].append((number, *item))
    return list(topics.items())
