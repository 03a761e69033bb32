"""The do-not-contact list and inherited triggers. Both can be large, so they have a topic of their own.

Only shards and the commands that need them read it. The control topic says when it has grown.
"""

import asyncio
import uuid
from collections import defaultdict
from collections.abc import Callable, Mapping
from itertools import groupby

import numpy as np

from ebbwatch.models.errors import InputError
from ebbwatch.models.events.kinds import Service
from ebbwatch.models.stored import pack, unpack
from ebbwatch.models.triggers.records import INHERITED
from ebbwatch.models.version_1 import ledger_layout
from ebbwatch.streams.kafka.admin import batch_limits, ends_of
from ebbwatch.streams.kafka.batch_writer import one_record
from ebbwatch.streams.kafka.client import Partition
from ebbwatch.streams.kafka.reader import Reader
from ebbwatch.streams.kafka.writer import write
from ebbwatch.streams.store import folders
from ebbwatch.streams.store.namespace import Namespace

MOST_LISTED = 20_000_000

_ADD, _REMOVE = "add", "remove"
_FRAMING_BYTES = 200


class Ledger:
    """A copy, of those subscribers whose hashes `owns` accepts."""

    def __init__(self, namespace: Namespace, owns: Callable[[np.ndarray], np.ndarray] | None = None) -> None:
        self._namespace, self._owns = namespace, owns or (lambda hashes: np.ones(len(hashes), bool))
        self._partition = Partition(namespace.topics.ledger, 0)
        self._position = namespace.register[namespace.topics.ledger].start
        self._version: str | None = None
        self.listed = np.zeros(0, np.uint64)  # sorted
        self.heritage: dict[str, np.ndarray] = defaultdict(lambda: np.zeros(0, INHERITED))  # by service

    @property
    def is_current(self) -> bool:
        return self._version == self._namespace.control.get(folders.LEDGER_VERSION)

    async def read(self) -> "Ledger":
        while not self.is_current:
            version = self._namespace.control.get(folders.LEDGER_VERSION)
            with self._namespace.client.fork() as client:
                end = (await ends_of(client, [self._partition]))[self._partition]
                async for records in Reader(client, self._partition, self._position, 16 << 20).until(end):
                    await asyncio.to_thread(self._apply, [records.values[at] for at in range(records.size)])
                    self._position = records.next_offset
            self._version = version
        return self

    async def add(self, hashes: np.ndarray, heritage: Mapping[Service, np.ndarray] | None = None) -> int:
        """Put subscribers on the list, and store triggers to inherit. Returns how many are newly listed."""
        new = _without(_distinct(hashes), (await self.read()).listed)
        if len(self.listed) + len(new) > MOST_LISTED:
            raise InputError(f"the do-not-contact list holds at most {MOST_LISTED:,} ids; remove some first")
        await self._write({_ADD: new, **{service.value: each for service, each in (heritage or {}).items()}})
        return len(new)

    async def remove(self, hashes: np.ndarray) -> int:
        listed = (await self.read()).listed
        await self._write({_REMOVE: (gone := listed[np.isin(listed, hashes)])})
        return len(gone)

    async def _write(self, arrays: dict[str, np.ndarray]) -> None:
        """A record that is written twice does no harm, so an interrupted command can be given again."""
        client, topic = self._namespace.client, self._partition.topic
        if topic not in self._namespace.register:  # an earlier release made the namespace
            await self._namespace.make(None, {service: [] for service in Service})
        rows = max(((await batch_limits(client, [topic]))[topic] - _FRAMING_BYTES) // INHERITED.itemsize, 1)
        batches = (
            one_record(None, pack({"holds": name}, {"records": array[first : first + rows]}))
            for name, array in arrays.items()
            for first in range(0, len(array), rows)
        )
        await write(client, {self._partition: batches})
        await self._namespace.control.put({folders.LEDGER_VERSION: uuid.uuid4().hex})
        await self._namespace.control.sync()

    def _apply(self, values: list[bytes]) -> None:
        stored = [unpack(value, ledger_layout) for value in values]
        for holds, run in groupby(stored, key=lambda pair: pair[0]["holds"]):
            dtype = np.dtype(np.uint64) if holds in (_ADD, _REMOVE) else INHERITED
            data = np.concatenate([arrays.read("records", dtype) for _, arrays in run])
            if holds == _ADD:
                self.listed = _distinct(np.concatenate([self.listed, data[self._owns(data)]]))
            elif holds == _REMOVE:
                self.listed = _without(self.listed, _distinct(data))
            else:
                self.heritage[holds] = np.append(self.heritage[holds], data[self._owns(data["hash"])])


def _distinct(hashes: np.ndarray) -> np.ndarray:
    hashes = np.sort(hashes)
    return np.delete(hashes, np.flatnonzero(hashes[1:] == hashes[:-1]))


def _without(hashes: np.ndarray, others: np.ndarray) -> np.ndarray:
    return np.setdiff1d(hashes, others, assume_unique=True)
