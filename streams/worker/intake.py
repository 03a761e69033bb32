"""The steps of the intake agent: it checks an input partition's records, and routes each event to its shard.

So the producer's key and partitioner do not matter, and an input topic may gain partitions.
"""

import logging
import time
from collections import Counter
from typing import NamedTuple

import numpy as np

from ebbwatch.models.errors import EbbwatchError
from ebbwatch.models.events.batch import Events
from ebbwatch.models.events.causes import Cause
from ebbwatch.models.events.kinds import Service
from ebbwatch.streams.inputs.decoding import Decoder
from ebbwatch.streams.inputs.load_header import load_ids
from ebbwatch.streams.kafka.admin import batch_limits
from ebbwatch.streams.kafka.batch_reader import Records
from ebbwatch.streams.kafka.batch_writer import Batch
from ebbwatch.streams.kafka.client import Client, Partition
from ebbwatch.streams.kafka.reader import OutOfRange, Reader
from ebbwatch.streams.kafka.writer import write
from ebbwatch.streams.settings import Settings
from ebbwatch.streams.store import folders
from ebbwatch.streams.store.dead_letters import dead_letter_batches
from ebbwatch.streams.store.erasure import ErasureFilter
from ebbwatch.streams.store.records import IntakeProgress
from ebbwatch.streams.store.resending import not_resent
from ebbwatch.streams.store.routed import packed, spread
from ebbwatch.streams.store.topics import DEAD_LETTER_BYTES
from ebbwatch.streams.worker.delivered import Delivered
from ebbwatch.streams.worker.stream import PartitionStream
from ebbwatch.streams.worker.task import ReadingTask

log = logging.getLogger(__name__)

_MOST_WAITING_BYTES = 4 << 20
_RELOAD = "Load the missing events again, and start once with --skip-lost-input."
_REPLAY = "Kafka has lost records that it had confirmed. Rebuild with `ebbwatch replay --into NEW`."


class AcceptedEvents(NamedTuple):
    events: Events  # one for each record
    rows: np.ndarray  # those that go on


class IntakeTask(ReadingTask):
    def __init__(self, stream: PartitionStream, service: Service) -> None:
        super().__init__(stream)
        self.service = service

    async def restore(self) -> None:
        namespace, topics, stream = self.namespace, self.namespace.topics, self.stream
        self._key = folders.intakes(self.service)[self.partition]
        stored = namespace.progress.get(self._key)
        start = stored.offset if stored else namespace.manifest.starts.get(str(self.partition), 0)
        stream.reader = _InputReader(stream.fetch_client, self.partition, start, self.settings)
        self._delivered = Delivered(namespace.progress, self.service, self.partition)
        self._rejected = Counter(stored.rejected if stored else {})
        self._decoder = Decoder(self.service, self.settings, namespace.rules.timezone)
        self._erasures = ErasureFilter(namespace)
        self._shards = namespace.routed_partitions(self.service)
        self._limits = await batch_limits(self.client, [topics.routed(self.service)])
        self._limits |= await batch_limits(self.client, [topics.dead_letters], DEAD_LETTER_BYTES)
        outlets = (await self.client.partitions_of([topics.dead_letters]))[topics.dead_letters]
        self._outlet = outlets[self.partition.number % len(outlets)]
        self._dead_letters: list[Batch] = []
        self._reported_offset = stream.position = start

    def check(self, records: Records) -> AcceptedEvents:
        """Counts the good events for the clock, and keeps the others as dead letters for the next commit."""
        events, causes = self._decoder.decode(records)
        good = not_resent(self.namespace, self.partition, records.offsets, np.flatnonzero(causes == 0))
        counted = events.records if len(good) == len(events) else events.records.take(good)
        self._delivered.add(counted, load_ids(records)[good])
        if len(good) < len(events):
            counts = np.bincount(causes).tolist()
            self._rejected.update(
                {Cause(code).name.lower(): count for code, count in enumerate(counts) if code and count}
            )
            self._dead_letters += dead_letter_batches(self.partition, records, causes, self._limits[self._outlet.topic])
        return AcceptedEvents(events, self._erasures.allowed(events, good))

    async def route(self, accepted: AcceptedEvents, offsets: np.ndarray) -> None:
        """Outside any transaction: each event carries its input offset, by which the shard drops a repeat."""
        events, limit = accepted.events, self._limits[self._shards[0].topic]
        source = self.namespace.register.origin_of(self.partition)
        writes = {
            self._shards[shard]: packed(source, events.take(rows), offsets[rows], limit)
            for shard, rows in spread(events.subscribers, accepted.rows, len(self._shards))
        }
        await write(self.client, writes)

    async def commit_if_due(self) -> None:
        if self.report_is_due or sum(len(batch.body) for batch in self._dead_letters) > _MOST_WAITING_BYTES:
            await self.report()
        if not self.is_reported:
            self.stream.keep_awake()

    @property
    def is_reported(self) -> bool:
        return self._reported_offset == self.stream.position

    async def report(self) -> None:
        """The events are already safe in the routed topic. Dead letters, counts and offset commit together."""
        progress, offset = self.namespace.progress, self.stream.position
        state = IntakeProgress(offset, self._delivered.produced.counts(), self._rejected)
        writes = progress.writes(self._delivered.take_loads() | {self._key: state})
        if self._dead_letters:
            writes[self._outlet] = self._dead_letters
        await self.transactions.commit(writes, self.namespace.name, {self.partition: offset})
        self._dead_letters, self._reported_offset, self.reported_at = [], offset, time.monotonic()


class _InputReader(Reader):
    """Goes past input that Kafka has deleted only if the settings say so."""

    def __init__(self, client: Client, partition: Partition, position: int, settings: Settings) -> None:
        super().__init__(client, partition, position)
        self._skips_lost_input = settings.skip_lost_input

    async def fetch(self, wait_seconds: float) -> Records:
        try:
            return await super().fetch(wait_seconds)
        except OutOfRange as loss:
            if not self._skips_lost_input or loss.start < self.position:
                advice = _RELOAD if loss.start > self.position else _REPLAY
                raise EbbwatchError(f"input is lost: {loss}. {advice}") from None
            log.warning("going on past lost input: %s", loss)
            self.position = loss.start
            return await super().fetch(wait_seconds)
