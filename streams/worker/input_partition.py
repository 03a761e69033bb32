"""What an intake commits for one input partition: its offset, its counts and its dead letters."""

from collections import Counter
from collections.abc import Coroutine
from typing import Any

import numpy as np

from ebbwatch.models.events.causes import counts_by_cause
from ebbwatch.models.events.kinds import Service
from ebbwatch.streams.kafka.batch_reader import Records
from ebbwatch.streams.kafka.client import Partition
from ebbwatch.streams.kafka.writer import Transactions
from ebbwatch.streams.store import folders
from ebbwatch.streams.store.compacted_table import Changes
from ebbwatch.streams.store.dead_letters import dead_letter_batches
from ebbwatch.streams.store.namespace import Namespace
from ebbwatch.streams.store.records import IntakeProgress, Rejections
from ebbwatch.streams.worker.delivered import Delivered


class InputPartition:
    """A topic may feed both services. Each then has the offset in its own record, and the first has the counts."""

    def __init__(self, namespace: Namespace, partition: Partition, transactions: Transactions) -> None:
        self._namespace, self.partition, self._transactions = namespace, partition, transactions
        stored = [each for service in Service if (each := namespace.progress.get(folders.intakes(service)[partition]))]
        self.start = max((each.offset for each in stored), default=namespace.manifest.starts.get(str(partition), 0))
        self.reported_offset: int | None = self.start
        self.delivered: dict[Service, Delivered] = {}
        self.skipped = sum(each.skipped for each in stored)
        self._rejected = sum((Counter(each.rejected) for each in stored), Counter[str]())
        self._rejections_key = folders.REJECTIONS[namespace.register.origin_of(partition)]
        rejections = namespace.progress.get(self._rejections_key, Rejections([], []))
        self.lettered = dict(zip(np.cumsum(rejections.steps).tolist(), rejections.causes, strict=True))
        """Causes by offset, of the records from the committed offset on that are dead letters already."""

    def serve(self, service: Service, position: int) -> None:
        self.delivered[service] = Delivered(self._namespace.progress, service, self.partition)
        if position and not self._namespace.progress.get(folders.intakes(service)[self.partition]):
            self.reported_offset = None  # or the service would seem to lag by all that came before

    def recall_rejections(self, offsets: np.ndarray, causes: np.ndarray) -> np.ndarray:
        """Gives the records that are dead letters already their old causes. Returns a mask of the other records.

        A source may have been mended since. But the shards have seen later offsets, and would drop these records.
        """
        known = np.array([self.lettered.get(offset, 0) for offset in offsets.tolist()], np.uint8)
        np.copyto(causes, known, where=known > 0)
        return known == 0

    async def reject(self, records: Records, own: slice, causes: np.ndarray, outlet: Partition, limit: int) -> None:
        """Commits the dead letters among this partition's records, `own`. Call it before any of them is routed."""
        offsets, new = records.offsets[own], np.zeros_like(causes)
        may_be_known = offsets[0] <= next(reversed(self.lettered), -1)
        is_new = self.recall_rejections(offsets, causes[own]) if may_be_known else True
        new[own] = causes[own] * is_new
        self._rejected += counts_by_cause(causes[own])
        if len(rows := np.flatnonzero(new)):
            found = dict(zip(records.offsets[rows].tolist(), new[rows].tolist(), strict=True))
            self.lettered = dict(sorted((self.lettered | found).items()))
            writes = self._namespace.progress.writes(self._rejections())
            await self._transactions.commit(
                writes | {outlet: dead_letter_batches(self.partition, records, new, limit)}, "", {}
            )

    def _rejections(self) -> Changes:
        steps = np.diff(list(self.lettered), prepend=0).tolist()
        return {self._rejections_key: Rejections(steps, list(self.lettered.values())) if steps else None}

    def report(self, offset: int) -> Coroutine[Any, Any, object]:
        """Takes the counts as they are now, and returns their commit. The events before `offset` must be safe."""
        changes: Changes = {}
        if self.lettered:
            self.lettered = {at: cause for at, cause in self.lettered.items() if at >= offset}
            changes = self._rejections()
        for place, (service, delivered) in enumerate(self.delivered.items()):
            rejected, skipped = ({}, 0) if place else (self._rejected, self.skipped)
            state = IntakeProgress(offset, delivered.produced.counts(), rejected, skipped)
            changes |= delivered.take_loads() | {folders.intakes(service)[self.partition]: state}
        self.reported_offset = offset
        writes = self._namespace.progress.writes(changes)
        return self._transactions.commit(writes, self._namespace.name, {self.partition: offset})
