"""The latest churn alerts of all workers, from the end of their topic."""

import asyncio
from itertools import chain, islice
from typing import Any, NamedTuple

import orjson

from ebbwatch.streams.kafka.admin import committed_ends_of, starts_of
from ebbwatch.streams.kafka.client import Client, Partition
from ebbwatch.streams.kafka.reader import Reader
from ebbwatch.streams.store.erasure import erased_at
from ebbwatch.streams.store.namespace import Namespace

MOST_ALERTS = 100

_OFFSETS = 2 * MOST_ALERTS  # a commit's marker takes one too


class _Sent(NamedTuple):
    milliseconds: int
    offset: int
    hashed: int  # the subscriber's id
    value: bytes

    def shown(self) -> dict[str, Any]:
        """An alert's id ends in its type, month and revision."""
        alert = orjson.loads(self.value)
        retracted_type = alert["retracts"] and alert["retracts"].rsplit(":", 3)[1]
        return alert | {"sent_at": self.milliseconds / 1000, "retracted_type": retracted_type}


class LatestAlerts:
    """Reads only when asked, and only the partitions that have grown since."""

    def __init__(self, namespace: Namespace) -> None:
        self._namespace, self._reading = namespace, asyncio.Lock()
        self._ends: dict[Partition, int] = {}
        self._tails: dict[Partition, list[_Sent]] = {}

    async def newest_first(self, count: int) -> list[dict[str, Any]]:
        async with self._reading:
            with self._namespace.client.fork() as client:
                await self._catch_up(client)
        newest = sorted(chain.from_iterable(self._tails.values()), reverse=True)
        allowed = (each for each in newest if each.milliseconds // 1000 > erased_at(self._namespace, each.hashed))
        return [sent.shown() for sent in islice(allowed, count)]

    async def _catch_up(self, client: Client) -> None:
        topic = self._namespace.topics.named("churn-alerts")
        partitions = (await client.partitions_of([topic]))[topic]
        starts = await starts_of(client, partitions)
        for partition, end in (await committed_ends_of(client, partitions)).items():
            start = max(starts[partition], end - _OFFSETS, self._ends.get(partition, 0))
            reader, tail = Reader(client, partition, start), self._tails.get(partition, [])
            async for records in reader.until(end):
                hashes = records.keys.hashes()
                tail = tail[-MOST_ALERTS:] + [
                    _Sent(int(records.milliseconds[at]), int(records.offsets[at]), int(hashes[at]), value)
                    for at in range(records.size)[-MOST_ALERTS:]
                    if (value := records.value(at))
                ]
            self._ends[partition], self._tails[partition] = reader.position, tail
