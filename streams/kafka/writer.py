"""Writes record batches, alone or in transactions. Every write is awaited, so a refused one is never missed."""

import asyncio
import time
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from aiokafka.errors import (
    InvalidTransactionTimeout,
    InvalidTxnState,
    KafkaConnectionError,
    TopicAuthorizationFailedError,
)
from aiokafka.protocol.produce import ProduceRequest
from aiokafka.protocol.transaction import (
    AddOffsetsToTxnRequest,
    AddPartitionsToTxnRequest,
    EndTxnRequest,
    InitProducerIdRequest,
    TxnOffsetCommitRequest,
)

from ebbwatch.streams.kafka.batch_writer import Batch, Producer
from ebbwatch.streams.kafka.client import COORDINATOR_RIGHTS, GROUP, TRANSACTION, Client, Partition, by_topic
from ebbwatch.streams.kafka.connection import REQUEST_SECONDS
from ebbwatch.streams.kafka.errors import FENCED, BrokerError, Fenced, check
from ebbwatch.streams.tasks import discard

Writes = Mapping[Partition, Iterable[Batch]]

_TIMEOUT_STEPS = (3600, 900, 600, 300, 120, 60, 30, 10, 5, 1)  # seconds
_ALL_REPLICAS = -1
_NOT_ATTEMPTED = 55  # the error of the other partitions in a request where one has failed


async def write(client: Client, writes: Writes) -> dict[Partition, int]:
    """At least once, and in order within a partition. Returns where each partition's last batch went."""
    offsets: dict[Partition, int] = {}
    for batches in _rounds(writes):
        offsets |= await _produce(client, None, {partition: batch.sealed() for partition, batch in batches.items()})
    return offsets


class Transactions:
    """One transactional id. After any error, drop it and all that it was to commit, and `take_over` again."""

    def __init__(self, client: Client, name: str, producer: Producer, timeout_seconds: int) -> None:
        self._client, self.name, self._producer, self._timeout_seconds = client, name, producer, timeout_seconds
        self._sequences: dict[Partition, int] = {}
        self.used_at = time.monotonic()
        self.may_have_committed = False  # after a failure: whether the broker may hold the writes all the same

    @staticmethod
    async def take_over(client: Client, name: str) -> "Transactions":
        """Once this returns, the id's earlier holders can commit nothing more."""
        while True:
            seconds = client.cluster.transaction_seconds
            try:
                answer = await _ask(client, TRANSACTION, name, InitProducerIdRequest(name, seconds * 1000))
                return Transactions(client, name, Producer(answer.producer_id, answer.producer_epoch), seconds)
            except BrokerError as error:
                shorter = [step for step in _TIMEOUT_STEPS if step < seconds]
                if not shorter or not isinstance(error.__cause__, InvalidTransactionTimeout):
                    raise
                client.cluster.transaction_seconds = shorter[0]  # the broker does not say what it allows

    async def commit(self, writes: Writes, group: str, offsets: Mapping[Partition, int]) -> dict[Partition, int]:
        """All of the writes and the group's offsets, or none. Returns where each partition's writes begin."""
        self.used_at, self.may_have_committed = time.monotonic(), False
        try:
            return await self._commit(writes, group, offsets)
        except BrokerError as error:
            # The broker ends a transaction that has timed out by fencing it, just as a new holder of the id would.
            was_ended = isinstance(error, Fenced) or isinstance(error.__cause__, InvalidTxnState)
            if not was_ended or time.monotonic() - self.used_at < self._timeout_seconds:
                raise
            self._client.cluster.transaction_seconds = _TIMEOUT_STEPS[0]
            raise BrokerError(
                f"a transaction of {self.name} outlasted its time-out of {self._timeout_seconds} s. The next asks for "
                "the longest allowed; if this recurs, raise Kafka's transaction.max.timeout.ms or the client's quota"
            ) from error

    async def _commit(self, writes: Writes, group: str, offsets: Mapping[Partition, int]) -> dict[Partition, int]:
        client, name, identity = self._client, self.name, (self.name, *self._producer)
        partitions = [(topic, [item[0] for item in items]) for topic, items in by_topic(dict.fromkeys(writes, ()))]
        await _ask(client, TRANSACTION, name, AddPartitionsToTxnRequest(*identity, partitions))
        firsts = await self._produce_all(writes)
        if offsets:
            await _ask(client, TRANSACTION, name, AddOffsetsToTxnRequest(*identity, group))
            topics = by_topic({partition: (offset, "") for partition, offset in offsets.items()})
            await _ask(client, GROUP, group, TxnOffsetCommitRequest(name, group, *self._producer, topics))
        await client.retrying(self._end)
        return firsts

    async def _produce_all(self, writes: Writes) -> dict[Partition, int]:
        """Each round of batches is made while the brokers store the last."""
        firsts: dict[Partition, int] = {}
        rounds = _rounds(writes)
        batches = next(rounds, None)
        while batches:
            sealed = {partition: self._next(partition, batch) for partition, batch in batches.items()}
            sending = asyncio.create_task(_produce(self._client, self.name, sealed))
            try:
                await asyncio.sleep(0)
                batches = next(rounds, None)
                firsts = await sending | firsts
            finally:
                discard(sending)
        return firsts

    def _next(self, partition: Partition, batch: Batch) -> bytes:
        sequence = self._sequences.get(partition, 0)
        self._sequences[partition] = (sequence + batch.records) % 2**31
        return batch.sealed(self._producer, sequence)

    async def _end(self) -> None:
        coordinator = await self._client.coordinator_of(TRANSACTION, self.name)
        is_first_try, self.may_have_committed = not self.may_have_committed, True
        try:
            answer = await self._client.send(coordinator, EndTxnRequest(self.name, *self._producer, True))
        except (KafkaConnectionError, OSError) as error:
            # Never sent twice: the lost request could still arrive, and end the next transaction half way.
            raise BrokerError(f"cannot reach Kafka at {self._client.broker} to commit: {error}") from error
        self.may_have_committed = not (is_first_try and answer.error_code in FENCED)
        check(answer.error_code, self.name, COORDINATOR_RIGHTS[TRANSACTION])


def _rounds(writes: Writes) -> Iterator[dict[Partition, Batch]]:
    """A request carries one batch a partition. Batches are made only as they are needed."""
    queues = {partition: iter(batches) for partition, batches in writes.items()}
    while batches := {partition: batch for partition, queue in queues.items() if (batch := next(queue, None))}:
        yield batches


async def _produce(client: Client, name: str | None, sealed: Mapping[Partition, bytes]) -> dict[Partition, int]:
    answers = await client.send_to_leaders(
        {partition: (batch,) for partition, batch in sealed.items()},
        lambda topics: ProduceRequest(name, _ALL_REPLICAS, REQUEST_SECONDS * 1000 // 2, topics),
    )
    return {partition: answer[0] for partition, answer in answers.items()}


async def _ask(client: Client, kind: int, key: str, request: Any) -> Any:
    async def attempt() -> Any:
        answer = await client.send(await client.coordinator_of(kind, key), request)
        codes = [(code, topic) for topic, partitions in getattr(answer, "errors", []) for _, code in partitions]
        for code, topic in sorted(codes, key=lambda pair: pair[0] == _NOT_ATTEMPTED) or [(answer.error_code, key)]:
            check(code, topic if code == TopicAuthorizationFailedError.errno else key, COORDINATOR_RIGHTS[kind])
        return answer

    return await client.retrying(attempt)
