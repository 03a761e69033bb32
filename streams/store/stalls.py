"""What waits for the workers, and which partitions make no progress. It is read from Kafka, so it needs no worker."""

import asyncio
import time
from contextlib import suppress
from typing import Any, NamedTuple

from ebbwatch.models.errors import EbbwatchError
from ebbwatch.models.events.kinds import Service
from ebbwatch.streams.kafka.admin import committed_ends_of
from ebbwatch.streams.kafka.client import Client, Partition
from ebbwatch.streams.kafka.reader import Reader
from ebbwatch.streams.store import folders
from ebbwatch.streams.store.compacted_table import Key
from ebbwatch.streams.store.namespace import Namespace
from ebbwatch.streams.store.progress import last_broadcast

STALL_SECONDS = 30

_FETCH_SECONDS = 2


class Lag(NamedTuple):
    """Of an input partition or a shard, as last committed."""

    partition: Partition
    report: Key[Any]
    offset: int
    unread: int
    broadcast_at: float | None = None  # the Unix time of a close, model or erasure that a shard has yet to apply

    @property
    def records(self) -> int:
        return self.unread + (self.broadcast_at is not None)


class Stall(NamedTuple):
    partition: Partition
    seconds: float

    def __str__(self) -> str:
        return f"{self.partition} has work waiting, and has made no progress for {self.seconds:,.0f} s"


async def lags_of(namespace: Namespace, service: Service, client: Client) -> list[Lag]:
    """Of the partitions that have work waiting."""
    inputs = await client.partitions_of(namespace.input_topics(service))
    lags, progress = [], namespace.progress
    for partition, end in (await committed_ends_of(client, [p for found in inputs.values() for p in found])).items():
        intake = progress.get(key := folders.intakes(service)[partition])
        offset = intake.offset if intake else namespace.manifest.starts.get(str(partition), 0)
        lags.append(Lag(partition, key, offset, max(end - offset, 0)))
    routed = namespace.routed_partitions(service) if namespace.has_rules else []
    for partition, end in (await committed_ends_of(client, routed)).items():
        lags.append(_shard_lag(namespace, service, partition, end))
    return [lag for lag in lags if lag.records]


def _shard_lag(namespace: Namespace, service: Service, partition: Partition, end: int) -> Lag:
    shard = namespace.progress.get(key := folders.shards(service)[partition.number])
    offset, applied = (shard.offset, shard.broadcast_offset) if shard else (0, -1)
    is_behind = applied < last_broadcast(namespace, service)
    sent_at = namespace.control.changed_when(folders.broadcast(service), *folders.WITHDRAWALS) if is_behind else None
    return Lag(partition, key, offset, max(end - offset, 0), sent_at)


async def stalls_among(namespace: Namespace, lags: list[Lag]) -> list[Stall]:
    """Those whose last commit and oldest waiting work are both older than `STALL_SECONDS`."""

    async def stall(lag: Lag) -> Stall:
        since = max(namespace.progress.written_at(lag.report), namespace.manifest.made)
        if time.time() - since > STALL_SECONDS:
            since = max(since, lag.broadcast_at or await _time_of_next_record(client, lag))
        return Stall(lag.partition, time.time() - since)

    with namespace.client.fork() as client:
        return [each for each in await asyncio.gather(*map(stall, lags)) if each.seconds > STALL_SECONDS]


async def _time_of_next_record(client: Client, lag: Lag) -> float:
    """0 if it cannot be read, since then no worker can read it either."""
    with suppress(EbbwatchError, TimeoutError):
        async with asyncio.timeout(_FETCH_SECONDS):
            records = await Reader(client, lag.partition, lag.offset, fetch_bytes=1).fetch(wait_seconds=0)
        return int(records.milliseconds[0]) / 1000 if records.size else time.time()
    return 0
