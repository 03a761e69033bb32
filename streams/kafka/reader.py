"""Reads partitions' committed records, in order, from offsets that the caller keeps."""

import asyncio
from collections import defaultdict
from collections.abc import AsyncIterator, Hashable, Mapping
from typing import Any, NamedTuple

import numpy as np
from aiokafka.errors import OffsetOutOfRangeError
from aiokafka.protocol.fetch import FetchRequest

from ebbwatch.models.errors import EbbwatchError
from ebbwatch.models.events.text import Text
from ebbwatch.streams.kafka.admin import ends_of, starts_of
from ebbwatch.streams.kafka.batch_reader import FetchAnswer, Records, read_answers
from ebbwatch.streams.kafka.client import Client, Partition
from ebbwatch.streams.kafka.errors import BrokerError
from ebbwatch.streams.tasks import discard

_READ_COMMITTED = 1
_LEAST_FETCH_BYTES = 16 << 10
_STRAGGLER_SECONDS = 0.002  # how long one broker's answer waits for the others'
_SHARED_WAIT_SECONDS = 1  # after its leader has moved, a partition waits for the others' request to end

_Answers = dict[Partition, tuple[Any, ...]]


class OutOfRange(EbbwatchError):
    """The next record to read is no longer in the partition. A reader never skips by itself."""

    def __init__(self, partition: Partition, wanted: int, start: int) -> None:
        self.partition, self.wanted, self.start = partition, wanted, start
        if wanted < start:
            super().__init__(f"Kafka deleted offsets {wanted} to {start - 1} of {partition} before they were read")
        else:
            super().__init__(f"{partition} ends before offset {wanted}, which was read: it was cut or made anew")


class Fetch(NamedTuple):
    """Records of one or more partitions. Each partition's are together, and in order."""

    records: Records
    sources: np.ndarray  # each record's partition, as a place in the reader's `partitions`
    next_offsets: dict[Partition, int]  # of the partitions that were answered


_NO_NUMBERS, _NO_TEXT = np.zeros(0, np.int64), Text.of([])
NO_FETCH = Fetch(Records(_NO_NUMBERS, _NO_NUMBERS, _NO_TEXT, _NO_TEXT, _NO_TEXT, 0), _NO_NUMBERS, {})


class _Fetcher:
    def __init__(self, client: Client, positions: Mapping[Partition, int], fetch_bytes: int) -> None:
        self.partitions, self.positions = list(positions), dict(positions)
        self.committed_ends = dict(positions)  # as of the last fetch
        self._client, self._places = client, {partition: place for place, partition in enumerate(positions)}
        self._fetch_bytes = self._most_fetch_bytes = fetch_bytes

    @property
    def caught_up(self) -> bool:
        return all(self.positions[partition] >= end for partition, end in self.committed_ends.items())

    async def _request(self, partitions: list[Partition], wait_seconds: float) -> _Answers:
        while not (answers := await self._request_once(partitions, wait_seconds)):
            # A quota refuses a fetch whole, so under one that others share, a large fetch might never pass.
            self._fetch_bytes = max(self._fetch_bytes // 4, _LEAST_FETCH_BYTES)
        self._fetch_bytes = min(self._fetch_bytes * 2, self._most_fetch_bytes)
        return answers

    async def _request_once(self, partitions: list[Partition], wait_seconds: float) -> _Answers:
        try:
            return await self._client.send_to_leaders(
                {partition: (self.positions[partition], self._fetch_bytes) for partition in partitions},
                lambda topics: FetchRequest(int(wait_seconds * 1000), 1, self._fetch_bytes, _READ_COMMITTED, topics),
            )
        except BrokerError as error:
            if isinstance(error.__cause__, OffsetOutOfRangeError):
                await self._client.partitions_of([partitions[0].topic])  # raises if the topic has been made again
                starts, ends = await starts_of(self._client, partitions), await ends_of(self._client, partitions)
                for partition in partitions:
                    if not starts[partition] <= self.positions[partition] <= ends[partition] or len(partitions) == 1:
                        raise OutOfRange(partition, self.positions[partition], starts[partition]) from None
            raise

    def _read(self, answers: _Answers) -> Fetch:
        asked = []
        for partition, (_, end, *middle, data) in answers.items():
            aborted = next((part for part in middle if isinstance(part, list)), [])  # its place varies by version
            asked.append(FetchAnswer(data or b"", self.positions[partition], aborted))
            self.committed_ends[partition] = end
        if not any(each.data for each in asked):
            return NO_FETCH._replace(records=NO_FETCH.records._replace(next_offset=asked[0].offset))
        records, places, ends = read_answers(asked)
        next_offsets = dict(zip(answers, ends, strict=True))
        self.positions |= next_offsets
        return Fetch(records, np.array([self._places[partition] for partition in answers])[places], next_offsets)


class TopicReader(_Fetcher):
    """Reads partitions of one topic together, with one request at a time to each of their leaders."""

    def __init__(self, client: Client, positions: Mapping[Partition, int]) -> None:
        super().__init__(client, positions, fetch_bytes=2 << 20)
        self._idle = list(positions)  # in no request. A broker serves the first ones first, so they take turns.
        self._requests: dict[Hashable, tuple[list[Partition], asyncio.Task[_Answers]]] = {}  # by leader

    async def fetch(self, wait_seconds: float) -> Fetch:
        """Whatever is there, or the first that comes within `wait_seconds`."""
        wait_seconds = min(wait_seconds, _SHARED_WAIT_SECONDS) if len(self.partitions) > 1 else wait_seconds
        self._ask(wait_seconds)
        requests = [request for _, request in self._requests.values()]
        _, waiting = await asyncio.wait(requests, return_when=asyncio.FIRST_COMPLETED)
        if waiting:
            await asyncio.wait(waiting, timeout=_STRAGGLER_SECONDS)
        answers: _Answers = {}
        for leader, (partitions, request) in list(self._requests.items()):
            if request.done():
                del self._requests[leader]
                self._idle += [*partitions[1:], partitions[0]]
                answers |= request.result()
        fetch = self._read(answers)
        if not self.caught_up:  # the brokers then work while the caller does
            self._ask(wait_seconds)
        return fetch

    def _ask(self, wait_seconds: float) -> None:
        by_leader: dict[Hashable, list[Partition]] = defaultdict(list)
        for partition in self._idle:  # one whose leader is not known goes alone, so that it holds no other up
            by_leader[self._client.cluster.leaders.get(partition, partition)].append(partition)
        self._idle = []
        for leader, partitions in by_leader.items():
            if leader in self._requests:
                self._idle += partitions
            else:
                request = self._request(partitions, 0 if leader in partitions else wait_seconds)
                self._requests[leader] = partitions, asyncio.create_task(request)

    def close(self) -> None:
        for _, request in self._requests.values():
            discard(request)


class Reader(_Fetcher):
    """Reads one partition."""

    def __init__(self, client: Client, partition: Partition, position: int, fetch_bytes: int = 1 << 20) -> None:
        super().__init__(client, {partition: position}, fetch_bytes)
        self.partition = partition

    @property
    def position(self) -> int:
        return self.positions[self.partition]

    async def fetch(self, wait_seconds: float) -> Records:
        """Whatever is there, or the first that comes within `wait_seconds`."""
        return self._read(await self._request(self.partitions, wait_seconds)).records

    async def until(self, end: int) -> AsyncIterator[Records]:
        """Every record before `end`, and perhaps some after. Waits for open transactions on the way."""
        while self.position < end:
            yield await self.fetch(wait_seconds=0.5)


async def reader_from_start(client: Client, partition: Partition, fetch_bytes: int = 4 << 20) -> Reader:
    return Reader(client, partition, (await starts_of(client, [partition]))[partition], fetch_bytes)


async def read_topic(client: Client, topic: str) -> AsyncIterator[tuple[Partition, Records]]:
    """All that the topic holds now, one partition after another."""
    with client.fork() as own:
        partitions = (await own.partitions_of([topic]))[topic]
        for partition, end in (await ends_of(own, partitions)).items():
            async for records in (await reader_from_start(own, partition)).until(end):
                yield partition, records
