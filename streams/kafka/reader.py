"""Reads one partition's committed records, in order, from an offset that the caller keeps."""

from collections.abc import AsyncIterator
from typing import Any

from aiokafka.errors import OffsetOutOfRangeError
from aiokafka.protocol.fetch import FetchRequest

from ebbwatch.models.errors import EbbwatchError
from ebbwatch.streams.kafka.admin import ends_of, starts_of
from ebbwatch.streams.kafka.batch_reader import Records, read_batches
from ebbwatch.streams.kafka.client import Client, Partition
from ebbwatch.streams.kafka.errors import BrokerError

_READ_COMMITTED = 1
_LEAST_FETCH_BYTES = 16 << 10


class OutOfRange(EbbwatchError):
    """The next record to read is no longer in the partition. A reader never skips by itself."""

    def __init__(self, partition: Partition, wanted: int, start: int) -> None:
        self.start = start
        if wanted < start:
            super().__init__(f"Kafka deleted offsets {wanted} to {start - 1} of {partition} before they were read")
        else:
            super().__init__(f"{partition} ends before offset {wanted}, which was read: it was cut or made anew")


class Reader:
    def __init__(self, client: Client, partition: Partition, position: int, fetch_bytes: int = 1 << 20) -> None:
        self.partition, self.position = partition, position
        self.committed_end = position  # as of the last fetch
        self._client = client
        self._fetch_bytes = self._most_fetch_bytes = fetch_bytes

    @property
    def caught_up(self) -> bool:
        return self.position >= self.committed_end

    async def fetch(self, wait_seconds: float) -> Records:
        """Whatever is there, or the first that comes within `wait_seconds`."""
        while not (answer := await self._request(wait_seconds)):
            # A quota refuses a fetch whole, so under one that others share, a large fetch might never pass.
            self._fetch_bytes = max(self._fetch_bytes // 4, _LEAST_FETCH_BYTES)
        self._fetch_bytes = min(self._fetch_bytes * 2, self._most_fetch_bytes)
        _, self.committed_end, *middle, data = answer
        aborted = next((part for part in middle if isinstance(part, list)), [])  # its place varies by version
        records = read_batches(data or b"", self.position, aborted)
        self.position = records.next_offset
        return records

    async def _request(self, wait_seconds: float) -> tuple[Any, ...] | None:
        try:
            answers = await self._client.send_to_leaders(
                {self.partition: (self.position, self._fetch_bytes)},
                lambda topics: FetchRequest(int(wait_seconds * 1000), 1, self._fetch_bytes, _READ_COMMITTED, topics),
            )
        except BrokerError as error:
            if not isinstance(error.__cause__, OffsetOutOfRangeError):
                raise
            await self._client.partitions_of([self.partition.topic])  # raises if the topic has been made again
            starts = await starts_of(self._client, [self.partition])
            raise OutOfRange(self.partition, self.position, starts[self.partition]) from None
        return answers.get(self.partition)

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
