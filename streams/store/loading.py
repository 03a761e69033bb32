"""Sending history to the input topics, and people's requests to the clock."""

import asyncio
import hashlib
import time
import uuid
from collections.abc import AsyncIterator, Iterable
from contextlib import asynccontextmanager
from pathlib import PurePath

import numpy as np

from ebbwatch.models.calendar import date_of, day_at
from ebbwatch.models.clock.requests import ClockRequest
from ebbwatch.models.errors import InputError
from ebbwatch.models.events.kinds import Service
from ebbwatch.models.events.text import Text
from ebbwatch.models.printable import printable
from ebbwatch.streams.inputs.load_header import load_header
from ebbwatch.streams.kafka.admin import batch_limits
from ebbwatch.streams.kafka.batch_writer import Batch, write_batches
from ebbwatch.streams.kafka.client import Client, Partition
from ebbwatch.streams.kafka.writer import write
from ebbwatch.streams.store import folders
from ebbwatch.streams.store.compacted_table import Changes, Key
from ebbwatch.streams.store.namespace import Namespace
from ebbwatch.streams.store.records import RunningLoad
from ebbwatch.streams.store.routed import spread
from ebbwatch.streams.tasks import alongside

BEAT_SECONDS = 1.0


class Sender:
    """Writes JSON events to one of the namespace's own input topics. A retry may repeat some: each needs an id."""

    def __init__(self, client: Client, partitions: list[Partition], limit: int, load: int) -> None:
        self._client, self._partitions, self._limit, self._header = client, partitions, limit, load_header(load)

    @staticmethod
    async def to(topic: str, client: Client, load: int = 0) -> "Sender":
        return Sender(
            client, (await client.partitions_of([topic]))[topic], (await batch_limits(client, [topic]))[topic], load
        )

    def encode(self, keys: Text, values: Text) -> dict[Partition, list[Batch]]:
        return {
            self._partitions[number]: self._batches(keys.take(rows), values.take(rows))
            for number, rows in spread(keys, np.arange(len(keys)), len(self._partitions))
        }

    def _batches(self, keys: Text, values: Text) -> list[Batch]:
        return [batch.compressed() for batch in write_batches(keys, values, self._header, self._limit)]

    async def send(self, batches: dict[Partition, list[Batch]]) -> None:
        await write(self._client, batches)


@asynccontextmanager
async def clock_held(namespace: Namespace, inputs: list[str], then: Changes, load: int = 0) -> AsyncIterator[None]:
    """Half a history looks like churn, so no day closes until the block ends well. `then` is posted as it does.

    An interrupted load leaves the hold, until the same inputs are loaded again or `release` is given.
    """
    key, names = hold_key(inputs), shown_names(inputs)

    async def beat() -> None:
        await namespace.control.put({key: RunningLoad(names, time.time(), load)})

    async def keep_beating() -> None:
        while True:
            await asyncio.sleep(BEAT_SECONDS)
            await beat()

    await beat()
    async with alongside(keep_beating()):
        yield
    await namespace.control.put({**then, key: None})


def hold_key(inputs: list[str]) -> Key[RunningLoad]:
    """Whole paths tell loads apart."""
    return folders.LOADS[hashlib.sha256(repr(sorted(inputs)).encode()).hexdigest()[:16]]


def shown_names(inputs: list[str]) -> list[str]:
    return [printable(PurePath(path).name) for path in inputs[:5]]


def unfinished_loads(namespace: Namespace) -> list[str]:
    return [
        f"the load of {', '.join(load.files)} has not finished; if it was interrupted, run it again"
        for load in namespace.control.values(folders.LOADS).values()
    ]


def loads_are_running(namespace: Namespace) -> bool:
    """Whether there are unfinished loads, and each has lately given a sign of life."""
    beats = [load.alive for load in namespace.control.values(folders.LOADS).values()]
    return time.time() - min(beats, default=0) < 30 * BEAT_SECONDS


def day_to_close(as_of: int | None, timezone: str) -> int | None:
    """What `--as-of` may close: today has not ended, so it stands for yesterday."""
    today = day_at(time.time(), timezone)
    if as_of is not None and as_of > today:
        raise InputError(f"--as-of {date_of(as_of)} is in the future; a day can close only once it has ended")
    return as_of and min(as_of, today - 1)


def requests_for(services: Iterable[Service], request: ClockRequest) -> Changes:
    return {folders.requests(service)[uuid.uuid4().hex]: request for service in services}


async def withdraw_closes(namespace: Namespace, services: Iterable[Service]) -> dict[Service, int]:
    """Delete the closes by hand that the workers have not made. Returns the day that each service was asked for."""
    days, deletions = {}, Changes()
    for service in services:
        for key, request in namespace.control.items(folders.requests(service)).items():
            if request.close is not None:
                days[service], deletions[key] = request.close, None
    await namespace.control.put(deletions)
    return days


async def release(namespace: Namespace, services: list[Service]) -> bool:
    """Accept what now holds the clocks, and give up loads that have died. Returns whether one still runs."""
    dead = await dead_loads(namespace)
    is_running = len(dead) < len(namespace.control.values(folders.LOADS))
    await namespace.control.put(dict.fromkeys(dead) | requests_for(services, ClockRequest(release=True)))
    return is_running


async def dead_loads(namespace: Namespace) -> list[Key[RunningLoad]]:
    """The holds of the unfinished loads that miss three heartbeats from now."""
    if before := namespace.control.items(folders.LOADS):
        await asyncio.sleep(3 * BEAT_SECONDS)
        await namespace.control.refresh()
    return [key for key, load in namespace.control.items(folders.LOADS).items() if load == before.get(key)]
