"""The steps of the shard agent, in `topology.py`."""

import asyncio
import time
from collections.abc import Iterator
from itertools import chain

from ebbwatch.models.calendar import day_at
from ebbwatch.models.engine.outputs import Outputs
from ebbwatch.streams.kafka.admin import batch_limits
from ebbwatch.streams.kafka.batch_writer import Batch
from ebbwatch.streams.kafka.client import Partition
from ebbwatch.streams.kafka.reader import Fetch, TopicReader
from ebbwatch.streams.scheduling import do, is_brief
from ebbwatch.streams.store import folders
from ebbwatch.streams.store.compacted_table import Changes
from ebbwatch.streams.store.erasure import Withdrawals, erased_since
from ebbwatch.streams.store.log_files import log_files
from ebbwatch.streams.store.outputs import output_batches
from ebbwatch.streams.store.records import ErasureProgress, ShardProgress
from ebbwatch.streams.store.routed import shard_of_hashes, unpacked, unseen_events
from ebbwatch.streams.store.topics import OUTPUT_NAMES
from ebbwatch.streams.triggers.sender import TriggerSender
from ebbwatch.streams.worker.broadcast import Broadcast
from ebbwatch.streams.worker.context import Commit
from ebbwatch.streams.worker.group_commit import GroupMember
from ebbwatch.streams.worker.hand_over import Inbox
from ebbwatch.streams.worker.refused import RefusedEvents
from ebbwatch.streams.worker.regulars import RegularsCounter
from ebbwatch.streams.worker.sampling import Sampler
from ebbwatch.streams.worker.stream import PartitionStream
from ebbwatch.streams.worker.table import ProfileTable
from ebbwatch.streams.worker.task import ReadingTask
from ebbwatch.streams.worker.trimming import Trimmer

_MOST_UNCOMMITTED = 39_000  # events; they wait in memory for the changelog
_MOST_SHARED = 5_000  # events and outputs, in a transaction with other shards
_RESCORE_SECONDS, _BACKLOG_RESCORE_SECONDS = 0.25, 30  # live, little and often, since alerts wait meanwhile


class ShardTask(ReadingTask):
    def __init__(self, stream: PartitionStream, table: ProfileTable) -> None:
        super().__init__(stream)
        self.service, self._table, self._number = table.service, table, self.partition.number

    async def restore(self) -> None:
        namespace, service, number, stream = self.namespace, self.service, self._number, self.stream
        shared_id = folders.shared_ids(service)[number]
        self._group = GroupMember(self.context.group_commit, self.transactions, namespace.progress, shared_id)
        await self._group.fence_last_owner(self.client)
        async with self.context.large_work:
            self.state = await self._table.restore(
                self.client, number, namespace.rules, log_files(self.settings.data_dir)
            )
        stream.cleanup.callback(self._table.drop, number, self.state)
        self.engine, self._checkpoint = self.state.engine, self.state.journal.checkpoint
        stream.read_with(TopicReader(stream.fetch_client, {self.partition: self._checkpoint.offset}))
        self._refused = RefusedEvents(namespace, self.client, number)
        self.regulars = RegularsCounter(namespace, service, number, self.state.journal)
        self._sampler = Sampler(namespace, service, number, self.state.journal, self.settings)
        self._triggers = TriggerSender(namespace, service, self.partition, self.state.journal, self.settings)
        stream.cleanup.callback(self._triggers.let_go)
        outputs = await self.client.partitions_of(map(namespace.topics.named, OUTPUT_NAMES))
        self._outlets = {
            topic: partitions[number % min(len(partitions), namespace.shards)] for topic, partitions in outputs.items()
        }
        self._limits = await batch_limits(self.client, [*outputs, self.state.changelog.partition.topic])
        self._key = folders.shards(service)[number]
        self._reported = namespace.progress.get(self._key)
        self._rescored_at = time.monotonic()
        self._committed_offset, self._uncommitted_events = self._checkpoint.offset, 0
        erasure = self._reported.erasure if self._reported else ErasureProgress()
        self._trimmer = Trimmer(self.client, self.state.changelog, self.partition, erasure)
        self._inbox = self.context.inboxes[self.partition] = Inbox(self._checkpoint, stream.wake)
        stream.cleanup.callback(self._inbox.close)

    async def withdraw(self) -> None:
        offset = self.namespace.control.changed_at(*folders.WITHDRAWALS)
        if offset > self._checkpoint.erasures_offset:
            withdrawals = Withdrawals.of(self.namespace)
            async with self.state.changing() as engine:
                await asyncio.to_thread(withdrawals.apply, engine)
                self._checkpoint.erasures_offset = offset
        if (offset := self.namespace.control.changed_at(folders.ERASURES)) > self._trimmer.noted_offset:
            shards = shard_of_hashes(erased_since(self.namespace, self._trimmer.noted_offset), self.namespace.shards)
            await self._trimmer.note_erasures(offset, are_ours=self._number in shards)

    async def add(self, fetch: Fetch) -> None:
        """The events of the routed topic, and those that this worker's intakes have handed over."""
        self._triggers.keep_time()
        handed, offset = self._inbox.take(), self.stream.positions[self.partition]
        if not handed and offset == self._checkpoint.offset:
            return
        if handed:
            self.stream.note_records()
        async with self.state.changing() as engine:
            self._checkpoint.offset = offset
            if not (routed := unseen_events([*handed, *unpacked(fetch.records)], self._checkpoint.seen)):
                return
            change = engine.add(routed.events, self._today())
            self._checkpoint.count(routed.events, change)
            self._uncommitted_events += len(routed.events)
        await self._refused.note(routed, change.causes)

    @property
    def _is_lagging(self) -> bool:
        """It is behind, or an intake of this worker is. A pause then means only that the worker was busy."""
        return not self.stream.reader.caught_up or any(
            not each.reader.caught_up for each in self.context.intakes[self.service]
        )

    async def apply_broadcast(self) -> None:
        if broadcast := Broadcast.pending(self.namespace.control, self.service, self._number, self._checkpoint):
            async with self.context.large_work:
                async with self.state.changing() as engine:
                    await asyncio.to_thread(broadcast.apply, engine, self._today())
                    self._checkpoint.broadcast_offset = broadcast.offset
                await self.report()
            self.stream.keep_awake()

    async def rescore(self) -> None:
        interval = _BACKLOG_RESCORE_SECONDS if self._is_lagging else _RESCORE_SECONDS
        if time.monotonic() - self._rescored_at > interval and self._needs_scores and self._is_turn("scores"):
            async with self.state.changing() as engine:
                await do(engine.rescore, briefly=is_brief(engine.shard, engine.unscored_rows))
            self._rescored_at = time.monotonic()

    @property
    def _needs_scores(self) -> bool:
        """Not during a load: half of a subscriber's history would give a false risk."""
        return self.engine.has_unscored and not self.namespace.control.values(folders.LOADS)

    async def commit_if_due(self) -> None:
        """Outputs are committed at once."""
        if any(outputs := self.engine.take_outputs()) or self._uncommitted_events > _MOST_UNCOMMITTED:
            await self._commit(outputs, {}, {})

    async def report_if_due(self) -> None:
        if not self._is_lagging and self._sampler.is_due(self.stream.is_at_rest):
            async with self.state.changing():
                sample = await asyncio.to_thread(self._sampler.take)
            await self.report(sample)
        elif self.report_is_due and self._is_turn("report"):
            await self.report()

    async def send_triggers(self) -> None:
        if self._triggers.is_busy:
            self.stream.keep_awake()
        if not (self._triggers.is_due(is_lagging=self._is_lagging) and self._is_turn("triggers")):
            return
        async with self.state.changing():
            has_messages = await self._triggers.step()
        if self.stream.is_paused:
            await self.report()
        elif has_messages:  # the group's offset would take two more round trips, and can wait for the next report
            await self._commit(self.engine.take_outputs(), {self._key: self._progress()}, {})
            self._reported = None

    def _is_turn(self, job: str) -> bool:
        """While events flow, this worker's shards do one such job after another."""
        return self.stream.is_paused or self.context.stagger.is_turn_of((self.partition, job), time.monotonic())

    @property
    def is_reported(self) -> bool:
        return self.state.is_committed and self._reported == self._progress()

    async def report(self, sample: Changes | None = None) -> None:
        outputs, progress = self.engine.take_outputs(), self._progress()
        await self._commit(outputs, {self._key: progress, **(sample or {})}, {self.partition: progress.offset})
        self._reported, self.reported_at = progress, time.monotonic()

    async def _commit(self, outputs: Outputs, progress: Changes, offsets: dict[Partition, int]) -> None:
        """The delivery guarantee: one transaction holds

        1. the change of state, with the checkpoint that says how far the shard has read;
        2. every output and dead letter that the change gave rise to;
        3. at times, the same offset for the progress topic and for Kafka's own tools.

        If it fails, or may have, this task is dropped with its engine, and the next one restores 1.
        """
        namespace, changelog, begun = self.namespace, self.state.changelog, time.monotonic()
        async with self.state.committing():
            entry, is_base = changelog.next_entry(self.state.journal, self._limits[changelog.partition.topic])
            writes = {changelog.partition: entry, **self._output_batches(outputs), **self._refused.take()}
            if progress or is_base or self._uncommitted_events + sum(map(len, chain(*outputs))) > _MOST_SHARED:
                writes |= namespace.progress.writes(progress)
                firsts = await self.transactions.commit(writes, namespace.name, offsets)
            else:  # a large one would keep the other shards' alerts waiting
                await self._group.commit(writes)
        self._committed_offset, self._uncommitted_events = self._checkpoint.offset, 0
        self._inbox.committed = self._inbox.taken
        for observer in self.context.observers:
            observer(Commit(self.service, self._number, outputs, time.monotonic() - begun))
        if is_base:
            changelog.base_offset = firsts[changelog.partition]

    def _output_batches(self, outputs: Outputs) -> dict[Partition, Iterator[Batch]]:
        source, batches = f"/ebbwatch/{self.namespace.name}/{self.service}", {}
        for name, frames in zip(OUTPUT_NAMES, outputs, strict=True):
            if frames:
                topic = self.namespace.topics.named(name)
                batches[self._outlets[topic]] = output_batches(frames, source, name, self._limits[topic])
        return batches

    async def trim(self) -> None:
        if writes := self._trimmer.start_new_segments():
            await self.transactions.commit(writes, "", {})
            await self.report()
        before = self._trimmer.progress
        await self._trimmer.trim(self._committed_offset, is_committed=self.state.is_committed)
        if self._trimmer.progress != before:
            await self.report()

    def _progress(self) -> ShardProgress:
        shard = self.engine.shard
        return ShardProgress(
            offset=self._checkpoint.offset,
            broadcast_offset=self._checkpoint.broadcast_offset,
            as_of=shard.as_of,
            subscribers=len(shard),
            kept_events=shard.kept_events,
            duplicates=shard.duplicates,
            unscored=self._needs_scores,
            erasure=self._trimmer.progress,
            triggering=self._triggers.is_busy,
            triggers=self._triggers.report,
            loads=self._checkpoint.loads,
            refused=self._checkpoint.refused,
        )

    def _today(self) -> int:
        return day_at(time.time(), self.engine.shard.rules.timezone)
