"""The do-not-contact list and inherited triggers. Both can be large, so they have a topic of their own.

Only shards and the commands that need them read it. The control topic says when it has grown.
"""

import asyncio
import uuid
from collections.abc import Mapping
from itertools import groupby
from typing import ClassVar
from weakref import WeakValueDictionary

import numpy as np

from ebbwatch.models.arrays import is_among
from ebbwatch.models.errors import InputError
from ebbwatch.models.events.kinds import Service
from ebbwatch.models.stored import pack, unpack
from ebbwatch.models.triggers.arms import ARM
from ebbwatch.models.triggers.inheritance import Heritage
from ebbwatch.models.triggers.records import CANDIDATE_OF_HASH, SENT_TO_HASH
from ebbwatch.models.version_1 import ledger_layout
from ebbwatch.streams.kafka.admin import batch_limits, ends_of
from ebbwatch.streams.kafka.batch_writer import one_record
from ebbwatch.streams.kafka.client import Partition
from ebbwatch.streams.kafka.reader import Reader
from ebbwatch.streams.kafka.writer import write
from ebbwatch.streams.store import folders
from ebbwatch.streams.store.namespace import Namespace
from ebbwatch.streams.store.topic_checks import provide_topics

MOST_LISTED = 20_000_000

_ADD, _REMOVE, _SIM_CHANGES, _ARMS = "add", "remove", "sim-changes", "arms"
_WAITING = {service: f"{service}-waiting" for service in Service}
_INHERITED = {
    _ARMS: ARM,
    **{service.value: SENT_TO_HASH for service in Service},
    **dict.fromkeys(_WAITING.values(), CANDIDATE_OF_HASH),
}
_FRAMING_BYTES = 600


class TriggerLedger:
    """A copy, which `read` brings up to date."""

    _shared: ClassVar[WeakValueDictionary[Namespace, "TriggerLedger"]] = WeakValueDictionary()

    def __init__(self, namespace: Namespace) -> None:
        self._namespace, self._reading = namespace, asyncio.Lock()
        self._partition = Partition(namespace.topics.ledger, 0)
        self._position = namespace.register[namespace.topics.ledger].start
        self.version: str | None = None
        self.listed = np.zeros(0, np.uint64)  # sorted
        self._followed = np.zeros(0, np.uint64)  # sorted: a key for each change of SIM that the list has followed
        self._inherited = {name: np.zeros(0, dtype) for name, dtype in _INHERITED.items()}

    @classmethod
    def shared(cls, namespace: Namespace) -> "TriggerLedger":
        """One copy for all of a worker's shards."""
        return cls._shared.setdefault(namespace, cls(namespace))

    def heritage(self, service: Service) -> Heritage:
        return Heritage(self._inherited[service], self._inherited[_ARMS], self._inherited[_WAITING[service]])

    @property
    def is_current(self) -> bool:
        return self.version == self._namespace.control.get(folders.LEDGER_VERSION)

    async def read(self) -> "TriggerLedger":
        while not self.is_current:
            await asyncio.shield(self._read_on())  # a shard that is revoked must not leave the others half a fetch
        return self

    async def _read_on(self) -> None:
        async with self._reading:
            if self.is_current:
                return
            version = self._namespace.control.get(folders.LEDGER_VERSION)
            with self._namespace.client.fork() as client:
                end = (await ends_of(client, [self._partition]))[self._partition]
                async for records in Reader(client, self._partition, self._position, 16 << 20).until(end):
                    await asyncio.to_thread(self._apply, [records.values[at] for at in range(records.size)])
                    self._position = records.next_offset
            self.version = version

    async def follow_sim_changes(self, previous: np.ndarray, new: np.ndarray) -> None:
        """List the new ids of these listed ones. Each change is followed once, so that a later `remove` holds."""
        keys = new - previous
        if (is_due := ~is_among(keys, self._followed)).any():
            await self._write([(_ADD, new[is_due]), (_SIM_CHANGES, keys[is_due])])

    async def add(self, hashes: np.ndarray, heritage: Mapping[Service, Heritage] | None = None) -> int:
        """Put subscribers on the list, and store triggers to inherit. Returns how many are newly listed."""
        new = _without(_distinct(hashes), (await self.read()).listed)
        if len(self.listed) + len(new) > MOST_LISTED:
            raise InputError(f"the do-not-contact list holds at most {MOST_LISTED:,} ids; remove some first")
        arrays = [(_ADD, new)]
        for service, own in (heritage or {}).items():
            arrays += [(_ARMS, own.arms), (service.value, own.records), (_WAITING[service], own.waiting)]
        await self._write(arrays)
        return len(new)

    async def remove(self, hashes: np.ndarray) -> int:
        listed = (await self.read()).listed
        await self._write([(_REMOVE, gone := listed[np.isin(listed, hashes)])])
        return len(gone)

    async def _write(self, arrays: list[tuple[str, np.ndarray]]) -> None:
        """A record that is written twice does no harm, so an interrupted command can be given again."""
        client, topic = self._namespace.client, self._partition.topic
        if topic not in self._namespace.register:  # an earlier release made the namespace
            await provide_topics(client, {topic: self._namespace.topics.single()[topic]}, partitions=1)
            await self._namespace.register.add([topic])
        room = (await batch_limits(client, [topic]))[topic] - _FRAMING_BYTES
        batches = (
            one_record(None, pack({"holds": name}, {"records": array[first : first + rows]}))
            for name, array in arrays
            for rows in [max(room // array.itemsize, 1)]
            for first in range(0, len(array), rows)
        )
        await write(client, {self._partition: batches})
        await self._namespace.control.put({folders.LEDGER_VERSION: uuid.uuid4().hex})
        await self._namespace.control.sync()

    def _apply(self, values: list[bytes]) -> None:
        stored = [unpack(value, ledger_layout) for value in values]
        for holds, run in groupby(stored, key=lambda pair: pair[0]["holds"]):
            dtype = _INHERITED.get(holds, np.dtype(np.uint64))
            data = np.concatenate([arrays.read("records", dtype) for _, arrays in run])
            if holds == _ADD:
                self.listed = _distinct(np.concatenate([self.listed, data]))
            elif holds == _REMOVE:
                self.listed = _without(self.listed, _distinct(data))
            elif holds == _SIM_CHANGES:
                self._followed = _distinct(np.concatenate([self._followed, data]))
            else:
                self._inherited[holds] = np.append(self._inherited[holds], data)


def _distinct(hashes: np.ndarray) -> np.ndarray:
    hashes = np.sort(hashes)
    return np.delete(hashes, np.flatnonzero(hashes[1:] == hashes[:-1]))


def _without(hashes: np.ndarray, others: np.ndarray) -> np.ndarray:
    return np.setdiff1d(hashes, others, assume_unique=True)
