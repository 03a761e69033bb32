"""One input partition: checks its records, and routes the events to their subscribers' shards.

So the producer's key and partitioner do not matter, and an input topic may gain partitions.
"""

import logging
import time
from collections import Counter

import numpy as np

from ebbwatch.models.clock.tally import Tally
from ebbwatch.models.errors import EbbwatchError
from ebbwatch.models.events.causes import Cause
from ebbwatch.streams.inputs.decoding import Decoder
from ebbwatch.streams.kafka.admin import batch_limits
from ebbwatch.streams.kafka.batch_reader import Records
from ebbwatch.streams.kafka.batch_writer import Batch
from ebbwatch.streams.kafka.client import Partition
from ebbwatch.streams.kafka.reader import OutOfRange, Reader
from ebbwatch.streams.kafka.writer import write
from ebbwatch.streams.store import folders
from ebbwatch.streams.store.dead_letters import dead_letter_batches
from ebbwatch.streams.store.erasure import ErasureFilter
from ebbwatch.streams.store.resending import not_resent
from ebbwatch.streams.store.routed import packed, spread
from ebbwatch.streams.store.topics import DEAD_LETTER_BYTES
from ebbwatch.streams.worker.task import ReadingTask

log = logging.getLogger(__name__)

_MOST_WAITING_BYTES = 4 << 20
_RELOAD = "Load the missing events again, and start once with --skip-lost-input."
_REPLAY = "Rebuild into a new namespace with `ebbwatch replay`."


class Intake(ReadingTask):
    async def recover(self) -> None:
        namespace, topics = self.namespace, self.namespace.topics
        self._key = f"{folders.intakes(self.service)}/{self.partition}"
        stored = namespace.progress.get(self._key)
        start = stored["offset"] if stored else namespace.manifest["starts"].get(str(self.partition), 0)
        self.reader = Reader(self.client, self.partition, start)
        self._tally = Tally.from_dict(stored["tally"]) if stored else Tally()
        self._rejected = Counter(stored["rejected"] if stored else {})
        self._decoder = Decoder(self.service, self.settings, namespace.rules.timezone)
        self._erasures = ErasureFilter(namespace)
        self._shards = namespace.routed_partitions(self.service)
        self._limits = await batch_limits(self.client, [topics.routed(self.service)])
        self._limits |= await batch_limits(self.client, [topics.dead_letters], DEAD_LETTER_BYTES)
        outlets = (await self.client.partitions_of([topics.dead_letters]))[topics.dead_letters]
        self._outlet = outlets[self.partition.number % len(outlets)]
        self._dead_letters: list[Batch] = []
        self._reported_offset = start

    async def fetch(self, wait_seconds: float) -> Records:
        try:
            return await super().fetch(wait_seconds)
        except OutOfRange as loss:
            if not self.settings.skip_lost_input or loss.start < self.reader.position:
                advice = _RELOAD if loss.start > self.reader.position else _REPLAY
                raise EbbwatchError(f"input is lost: {loss}. {advice}") from None
            log.warning("going on past lost input: %s", loss)
            self.reader.position = loss.start
            return await super().fetch(wait_seconds)

    async def handle(self, records: Records) -> None:
        if records.size:
            await write(self.client, self._route(records))
        waiting = sum(len(batch.body) for batch in self._dead_letters)
        if self.report_is_due(paused=not records.size) or waiting > _MOST_WAITING_BYTES:
            await self.report()

    def _route(self, records: Records) -> dict[Partition, list[Batch]]:
        events, causes = self._decoder.decode(records)
        good = not_resent(self.namespace, self.partition, records.offsets, np.flatnonzero(causes == 0))
        self._tally.add(events.records if len(good) == len(events) else events.records.take(good))
        if len(good) < len(events):
            counts = np.bincount(causes).tolist()
            self._rejected.update(
                {Cause(code).name.lower(): count for code, count in enumerate(counts) if code and count}
            )
            self._dead_letters += dead_letter_batches(self.partition, records, causes, self._limits[self._outlet.topic])
        allowed = self._erasures.allowed(events, good)
        source, limit = str(self.partition), self._limits[self._shards[0].topic]
        return {
            self._shards[shard]: list(packed(source, events.take(rows), records.offsets[rows], limit))
            for shard, rows in spread(events.subscribers, allowed, len(self._shards))
        }

    @property
    def is_reported(self) -> bool:
        return self._reported_offset == self.reader.position

    async def report(self) -> None:
        """The events are already safe in the routed topic. Dead letters, tally and offset commit together."""
        board, offset = self.namespace.progress, self.reader.position
        state = {"offset": offset, "tally": self._tally.to_dict(), "rejected": self._rejected}
        writes = {board.partition: list(board.batches({self._key: state}))}
        if self._dead_letters:
            writes[self._outlet] = self._dead_letters
        await self.transactions.commit(writes, self.namespace.name, {self.partition: offset})
        self._dead_letters, self._reported_offset, self.reported_at = [], offset, time.monotonic()
