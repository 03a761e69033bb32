"""One shard: adds routed events to its engine, follows the leader's orders, and commits."""

import asyncio
import logging
import time
from collections.abc import Iterable
from typing import Any

from ebbwatch.models.calendar import day_at
from ebbwatch.models.engine.outputs import Outputs
from ebbwatch.streams.kafka.admin import batch_limits, trim
from ebbwatch.streams.kafka.batch_reader import Records
from ebbwatch.streams.kafka.batch_writer import Batch
from ebbwatch.streams.kafka.client import BrokerError, Partition
from ebbwatch.streams.kafka.reader import Reader
from ebbwatch.streams.scheduling import do, is_brief
from ebbwatch.streams.store import folders
from ebbwatch.streams.store.outputs import output_batches
from ebbwatch.streams.store.routed import unseen_events
from ebbwatch.streams.store.topics import OUTPUT_NAMES
from ebbwatch.streams.triggers.sender import TriggerSender
from ebbwatch.streams.worker.directives import Follower
from ebbwatch.streams.worker.sampling import Sampler
from ebbwatch.streams.worker.task import Commit, ReadingTask

log = logging.getLogger(__name__)

_FETCH_BYTES = 2 << 20
_MOST_UNCOMMITTED = 30_000  # events; they wait in memory for the changelog
_TRIM_SECONDS = 10
_RESCORE_SECONDS, _BACKLOG_RESCORE_SECONDS = 0.25, 30  # live, little and often, since alerts wait meanwhile


class ShardTask(ReadingTask):
    async def recover(self) -> None:
        namespace, number, table = self.namespace, self.partition.number, self.context.tables[self.service]
        async with self.context.large_work:
            self.state = await table.restore(self.client, number, self.service, namespace.rules)
        self.ending.callback(table.drop, number, self.state)
        self.engine, self._notes = self.state.engine, self.state.journal.notes
        self.reader = Reader(self.client, self.partition, self._notes.setdefault("offset", 0), _FETCH_BYTES)
        self._follower = Follower(namespace, self.service, number, self.state.journal)
        self._sampler = Sampler(namespace, self.service, number, self.engine, self.settings)
        self._desk = TriggerSender(namespace, self.service, self.partition, self.state.journal, self.settings)
        self.ending.callback(self._desk.let_go)
        outputs = await self.client.partitions_of(map(namespace.topics.named, OUTPUT_NAMES))
        self._outlets = {
            topic: partitions[number % min(len(partitions), namespace.shards)] for topic, partitions in outputs.items()
        }
        self._limits = await batch_limits(self.client, [*outputs, self.state.changelog.partition.topic])
        self._key = f"{folders.shards(self.service)}/{number}"
        self._reported = namespace.progress.get(self._key)
        self._rescored_at = time.monotonic()
        self._committed_offset, self._uncommitted_events = self.reader.position, 0
        self._trimmed, self._trimmed_at = (0, 0), 0.0
        self._turn_at: float | None = None

    async def handle(self, records: Records) -> None:
        self._desk.keep_time()
        async with self.state.changing():
            if self._follower.has_erasures:
                self.state.is_committed = False
                await asyncio.to_thread(self._follower.erase)
            if records.size:
                self.state.is_committed = False
                events = unseen_events(records, self._notes.setdefault("seen", {}))
                self.engine.add(events, self._today())
                self._uncommitted_events += len(events)
                self._notes["offset"] = self.reader.position
            if self._follower.has_orders:
                self.state.is_committed = False
                async with self.context.large_work:
                    await asyncio.to_thread(self._follower.follow, self._today())
                    await self.report()
            await self._upkeep(paused=not records.size)

    async def _upkeep(self, paused: bool) -> None:
        now, caught_up = time.monotonic(), self.reader.caught_up
        interval = _RESCORE_SECONDS if caught_up else _BACKLOG_RESCORE_SECONDS
        if now - self._rescored_at > interval and self.engine.has_unscored and not self._is_loading:
            self.state.is_committed = False
            await do(self.engine.rescore, briefly=is_brief(self.engine.shard, self.engine.unscored_rows))
            self._rescored_at = time.monotonic()
        if caught_up and self._sampler.is_due(self._notes, paused):
            await self.report(await asyncio.to_thread(self._sampler.take, self._notes))
        elif self.report_is_due(paused):
            await self.report()
        elif any(outputs := self.engine.take_outputs()) or self._uncommitted_events > _MOST_UNCOMMITTED:
            await self._commit(outputs, {}, {})
        # After the commit, so that no alert waits for it.
        if caught_up and self._desk.is_due and self._take_turn(paused):
            await self._step_desk(paused)
        if now - self._trimmed_at > _TRIM_SECONDS:
            await self._trim()

    async def _step_desk(self, paused: bool) -> None:
        self.state.is_committed = False
        has_messages = await self._desk.step()
        if paused:
            await self.report()
        elif has_messages:  # the group's offset would take two more round trips, and can wait for the next report
            await self._commit(self.engine.take_outputs(), {self._key: self._progress()}, {})
            self._reported = None

    def _take_turn(self, paused: bool) -> bool:
        """Whether the desk may step now. While events flow, this worker's shards do so one after another."""
        now = time.monotonic()
        self._turn_at = self._turn_at or self.context.trigger_steps.moment(now)
        if paused or now >= self._turn_at:
            self._turn_at = None
        return self._turn_at is None

    @property
    def _is_loading(self) -> bool:
        """Half of a subscriber's history would give a false risk."""
        return bool(self.namespace.control.entries(folders.LOADS))

    @property
    def is_reported(self) -> bool:
        return self.state.is_committed and self._reported == self._progress()

    async def report(self, posts: dict[str, Any] | None = None) -> None:
        outputs, progress = self.engine.take_outputs(), self._progress()
        await self._commit(outputs, {self._key: progress, **(posts or {})}, {self.partition: progress["offset"]})
        self._reported, self.reported_at = progress, time.monotonic()

    async def _commit(self, outputs: Outputs, posts: dict[str, Any], offsets: dict[Partition, int]) -> None:
        """The delivery guarantee: one transaction holds

        1. the change of state, with the offset that it has reached in the journal's notes;
        2. every output that the change gave rise to;
        3. at times, the same offset for the progress board and for Kafka's own tools.

        If it fails, or may have, this claim is dropped with its engine, and the next one restores 1.
        """
        namespace, changelog = self.namespace, self.state.changelog
        entry, is_base = changelog.next_entry(self.state.journal, self._limits[changelog.partition.topic])
        writes: dict[Partition, Iterable[Batch]] = {changelog.partition: entry}
        source = f"/ebbwatch/{namespace.name}/{self.service}"
        for name, frames in zip(OUTPUT_NAMES, outputs, strict=True):
            if frames:
                topic = namespace.topics.named(name)
                writes[self._outlets[topic]] = output_batches(frames, source, name, self._limits[topic])
        if posts:
            writes[namespace.progress.partition] = namespace.progress.batches(posts)
        begun = time.monotonic()
        firsts = await self.transactions.commit(writes, namespace.name, offsets)
        self.state.is_committed, self._committed_offset, self._uncommitted_events = True, self._notes["offset"], 0
        for observer in self.context.observers:
            observer(Commit(self.service, self.partition.number, outputs, time.monotonic() - begun))
        if is_base:
            changelog.base_offset = firsts[changelog.partition]
            await self._trim()

    async def _trim(self) -> None:
        """Delete what no restore will read again."""
        needed = (self.state.changelog.base_offset, self._committed_offset)
        self._trimmed_at = time.monotonic()
        try:
            for partition, offset, done in zip(
                (self.state.changelog.partition, self.partition), needed, self._trimmed, strict=True
            ):
                if offset > done:
                    await trim(self.client, partition, offset)
        except BrokerError as error:
            log.warning("old records of %s stay for now: %s", self.partition, error)
        self._trimmed = needed

    def _progress(self) -> dict[str, Any]:
        shard = self.engine.shard
        return {
            "offset": self._notes["offset"],
            "orders": self._notes.get("orders", -1),
            "unscored": self.engine.has_unscored and not self._is_loading,
            "as_of": shard.as_of,
            "subscribers": len(shard),
            "kept_events": shard.kept_events,
            "duplicates": shard.duplicates,
            "triggers": self._desk.report,
            "triggering": self._desk.is_busy,
        }

    def _today(self) -> int:
        return day_at(time.time(), self.engine.shard.rules.timezone)
