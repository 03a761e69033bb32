"""Finds the broker for a request, and tries again while the cluster is only busy or moving leaders."""

import asyncio
import time
from collections import defaultdict
from collections.abc import Awaitable, Callable, Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple, TypeVar

from aiokafka import errors
from aiokafka.conn import AIOKafkaConnection, create_conn
from aiokafka.protocol.coordination import FindCoordinatorRequest
from aiokafka.protocol.metadata import MetadataRequest

from ebbwatch.models.errors import EbbwatchError
from ebbwatch.streams.kafka.refusals import HANG_UP_SECONDS, hang_up, refusal
from ebbwatch.streams.kafka.security import connection_options
from ebbwatch.streams.settings.kafka import KafkaOptions

T = TypeVar("T")
Address = tuple[str, int]

CONNECT_SECONDS = 4
REQUEST_SECONDS = 30
GROUP, TRANSACTION = 0, 1
_PRODUCER_FENCED = 90  # newer than aiokafka's table of errors


class Partition(NamedTuple):
    topic: str
    number: int

    def __str__(self) -> str:
        return f"{self.topic}[{self.number}]"


class BrokerError(EbbwatchError):
    """Kafka cannot be reached, or refused a request."""


class Fenced(BrokerError):
    """Another worker has taken over this transactional id."""


@dataclass
class _Routes:
    leaders: dict[Partition, Address] = field(default_factory=dict)
    coordinators: dict[tuple[int, str], Address] = field(default_factory=dict)
    brokers: list[Address] = field(default_factory=list)


class Client:
    """A broker answers a connection's requests in turn, so each task that waits on Kafka takes a `fork`."""

    def __init__(self, options: KafkaOptions, patience_seconds: float = 6) -> None:
        self.broker, self.patience_seconds = options.broker, patience_seconds
        self.security = connection_options(options)
        addresses = (address.strip().rpartition(":") for address in options.broker.split(","))
        self._seeds = [(host.strip("[]"), int(port)) for host, _, port in addresses]
        self._routes = _Routes()
        self._connections: dict[Address, AIOKafkaConnection] = {}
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
        begun, pause = time.monotonic(), 0.001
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
                self._routes.leaders.clear()
                self._routes.coordinators.clear()
            why = None if self._routes.brokers else hang_up(cause, self.security["security_protocol"])
            if time.monotonic() - begun > (HANG_UP_SECONDS if why else self.patience_seconds):
                raise BrokerError(f"cannot reach Kafka at {self.broker}: {why or str(cause) or 'no answer'}") from cause
            await asyncio.sleep(pause)
            pause = min(pause * 1.5, 0.5)

    async def send(self, address: Address, request: Any) -> Any:
        connection = self._connections.get(address)
        if connection is None or not connection.connected():
            connection = await self._connect(address)
        try:
            return await connection.send(request)
        except TimeoutError:
            connection.close()
            raise

    async def send_to_any(self, request: Any) -> Any:
        failure: Exception = errors.KafkaConnectionError()
        for address in dict.fromkeys([*self._connections, *self._routes.brokers, *self._seeds]):
            try:
                return await self.send(address, request)
            except (errors.KafkaConnectionError, OSError) as error:
                failure = error
        raise failure

    async def send_to_leaders(
        self, items: Mapping[Partition, tuple[Any, ...]], request: Callable[[list[Any]], Any]
    ) -> dict[Partition, tuple[Any, ...]]:
        """One request to each leader, with retries. Returns each partition's answer, after its error code."""
        answers: dict[Partition, tuple[Any, ...]] = {}

        async def attempt() -> dict[Partition, tuple[Any, ...]]:
            by_leader: dict[Address, dict[Partition, tuple[Any, ...]]] = defaultdict(dict)
            for partition in items.keys() - answers.keys():
                by_leader[await self.leader_of(partition)][partition] = items[partition]
            for address, own in by_leader.items():
                for topic, results in (await self.send(address, request(by_topic(own)))).topics:
                    answers.update(
                        {Partition(topic, number): tuple(rest) for number, code, *rest in results if not code}
                    )
                    for number, code, *_ in results:
                        check(code, Partition(topic, number))
            return answers

        return await self.retrying(attempt)

    async def leader_of(self, partition: Partition) -> Address:
        if partition not in self._routes.leaders:
            await self._describe([partition.topic])
        if partition not in self._routes.leaders:
            raise errors.LeaderNotAvailableError(str(partition))
        return self._routes.leaders[partition]

    async def coordinator_of(self, kind: int, key: str) -> Address:
        if (kind, key) not in self._routes.coordinators:
            answer = await self.send_to_any(FindCoordinatorRequest(key, kind))
            check(answer.error_code, key)
            self._routes.coordinators[kind, key] = (answer.host, answer.port)
        return self._routes.coordinators[kind, key]

    async def partitions_of(self, topics: Iterable[str]) -> dict[str, list[Partition]]:
        """From fresh metadata. A broker that has just started may not know a topic yet, so this waits for it."""
        names = list(topics)

        async def attempt() -> dict[str, list[Partition]]:
            found = await self._describe(names)
            if missing := set(names) - found.keys():
                raise errors.UnknownTopicOrPartitionError(f"it knows no topic {min(missing)}")
            return found

        return await self.retrying(attempt)

    async def existing(self, topics: Iterable[str]) -> dict[str, list[Partition]]:
        """Like `partitions_of`, for topics that may not have been made."""
        return await self.retrying(lambda: self._describe(list(topics)))

    async def _describe(self, topics: list[str]) -> dict[str, list[Partition]]:
        answer = await self.send_to_any(MetadataRequest(topics, allow_auto_topic_creation=False))
        brokers = {node: (host, port) for node, host, port, _ in answer.brokers}
        self._routes.brokers, found = list(brokers.values()), {}
        for code, topic, _, partitions in answer.topics:
            if code != errors.UnknownTopicOrPartitionError.errno:
                check(code, topic)
                found[topic] = [Partition(topic, number) for number in range(len(partitions))]
            for _, number, leader, *_ in partitions:
                if leader in brokers:
                    self._routes.leaders[Partition(topic, number)] = brokers[leader]
        return found

    async def _connect(self, address: Address) -> AIOKafkaConnection:
        async with self._connecting[address], asyncio.timeout(CONNECT_SECONDS):
            if address not in self._connections or not self._connections[address].connected():
                self._connections.pop(address, None)
                self._connections[address] = await create_conn(
                    *address, client_id="ebbwatch", request_timeout_ms=REQUEST_SECONDS * 1000, **self.security
                )
        return self._connections[address]


def by_topic(items: Mapping[Partition, tuple[Any, ...]]) -> list[tuple[str, list[tuple[Any, ...]]]]:
    """The nesting that Kafka's requests use."""
    topics = defaultdict(list)
    for (topic, number), item in items.items():
        topics[topic].append((number, *item))
    return list(topics.items())


def check(code: int, subject: object) -> None:
    if code in (_PRODUCER_FENCED, errors.InvalidProducerEpoch.errno):
        raise Fenced(f"another worker has taken over {subject}")
    if code:
        raise errors.for_code(code)(f"{subject} (error {code})")
