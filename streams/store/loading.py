"""Sending history to the input topics, and people's requests to the clock."""

import asyncio
import hashlib
import time
import uuid
from collections.abc import AsyncIterator, Iterable
from contextlib import asynccontextmanager
from pathlib import PurePath

import numpy as np

from ebbwatch.models.events.kinds import Service
from ebbwatch.models.events.text import Text
from ebbwatch.models.printable import printable
from ebbwatch.streams.inputs.load_header import LOAD_HEADER
from ebbwatch.streams.kafka.admin import batch_limits
from ebbwatch.streams.kafka.batch_writer import Batch, write_batches
from ebbwatch.streams.kafka.client import Client, Partition
from ebbwatch.streams.kafka.writer import write
from ebbwatch.streams.store import folders
from ebbwatch.streams.store.compacted_table import Changes
from ebbwatch.streams.store.namespace import Namespace
from ebbwatch.streams.store.records import ClockRequest, RunningLoad
from ebbwatch.streams.store.routed import spread
from ebbwatch.streams.tasks import alongside

BEAT_SECONDS = 1.0


class Sender:
    """Writes JSON events to one of the namespace's own input topics. A retry may repeat some: each needs an id."""

    def __init__(self, client: Client, partitions: list[Partition], limit: int) -> None:
        self._client, self._partitions, self._limit = client, partitions, limit

    @staticmethod
    async def to(namespace: Namespace, service: Service, client: Client) -> "Sender":
        topic = namespace.topics.input(service)
        return Sender(
            client, (await client.partitions_of([topic]))[topic], (await batch_limits(client, [topic]))[topic]
        )

    def encode(self, keys: Text, values: Text) -> dict[Partition, list[Batch]]:
        return {
            self._partitions[number]: self._batches(keys.take(rows), values.take(rows))
            for number, rows in spread(keys, np.arange(len(keys)), len(self._partitions))
        }

    def _batches(self, keys: Text, values: Text) -> list[Batch]:
        return [batch.compressed() for batch in write_batches(keys, values, LOAD_HEADER, self._limit)]

    async def send(self, batches: dict[Partition, list[Batch]]) -> None:
        await write(self._client, batches)


@asynccontextmanager
async def clock_held(namespace: Namespace, files: list[str], then: Changes) -> AsyncIterator[None]:
    """Half a history looks like churn, so no day closes until the block ends well. `then` is posted as it does.

    An interrupted load leaves the hold, until the same files are loaded again or `release` is given.
    Their whole paths tell loads apart, and only their names are shown.
    """
    key = folders.LOADS[hashlib.sha256(repr(sorted(files)).encode()).hexdigest()[:16]]
    names = [printable(PurePath(file).name) for file in files[:5]]

    async def beat() -> None:
        await namespace.control.put({key: RunningLoad(names, time.time())})

    async def keep_beating() -> None:
        while True:
            await asyncio.sleep(BEAT_SECONDS)
            await beat()

    await beat()
    async with alongside(keep_beating()):
        yield
    await namespace.control.put({**then, key: None})


def unfinished_loads(namespace: Namespace) -> list[str]:
    return [
        f"the load of {', '.join(load.files)} has not finished; if it was interrupted, run it again"
        for load in namespace.control.values(folders.LOADS).values()
    ]


def loads_are_running(namespace: Namespace) -> bool:
    """Whether there are unfinished loads, and each has lately given a sign of life."""
    beats = [load.alive for load in namespace.control.values(folders.LOADS).values()]
    return time.time() - min(beats, default=0) < 30 * BEAT_SECONDS


def requests_for(services: Iterable[Service], request: ClockRequest) -> Changes:
    return {folders.requests(service)[uuid.uuid4().hex]: request for service in services}


async def release(namespace: Namespace, services: list[Service]) -> bool:
    """Accept present holes and distant closes, and give up loads that have died. Returns whether one still runs."""
    control = namespace.control
    before = control.values(folders.LOADS)
    if before:
        await asyncio.sleep(3 * BEAT_SECONDS)
        await control.refresh()
    loads = control.values(folders.LOADS)
    dead: Changes = {folders.LOADS[name]: None for name, load in loads.items() if load == before.get(name)}
    await control.put(dead | requests_for(services, ClockRequest(release=True)))
    return len(dead) < len(loads)
