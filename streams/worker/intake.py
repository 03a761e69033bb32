"""The steps of the intake agent: it checks an input partition's records, and routes each event to its shard.

So the producer's key and partitioner do not matter, and an input topic may gain partitions.
"""

import logging
import time
from collections import Counter

from ebbwatch.models.errors import EbbwatchError, InputError
from ebbwatch.models.events.causes import counts_by_cause
from ebbwatch.models.events.kinds import Service
from ebbwatch.streams.inputs.sample_check import check_columns
from ebbwatch.streams.kafka.admin import batch_limits
from ebbwatch.streams.kafka.batch_reader import Records
from ebbwatch.streams.kafka.batch_writer import Batch
from ebbwatch.streams.kafka.client import Client, Partition
from ebbwatch.streams.kafka.reader import OutOfRange, Reader
from ebbwatch.streams.kafka.writer import write
from ebbwatch.streams.settings import Settings
from ebbwatch.streams.store import folders
from ebbwatch.streams.store.compacted_table import Changes, Key
from ebbwatch.streams.store.dead_letters import dead_letter_batches
from ebbwatch.streams.store.records import IntakeProgress
from ebbwatch.streams.store.topics import DEAD_LETTER_BYTES
from ebbwatch.streams.worker.input_route import AcceptedEvents, InputRoute, accepted_events
from ebbwatch.streams.worker.task import ReadingTask

log = logging.getLogger(__name__)

_MOST_WAITING_BYTES = 4 << 20
_RELOAD = "Load the missing events again, and start once with --skip-lost-input."
_REPLAY = "Kafka has lost records that it had confirmed. Rebuild with `ebbwatch replay --into NEW`."


class IntakeTask(ReadingTask):
    """A topic may feed both services. Each then has the offset in its own record, and the first has the counts."""

    async def restore(self) -> None:
        namespace, topics, stream = self.namespace, self.namespace.topics, self.stream
        stored = [each for service in Service if (each := namespace.progress.get(self._key(service)))]
        start = max((each.offset for each in stored), default=namespace.manifest.starts.get(str(self.partition), 0))
        stream.reader = _InputReader(stream.fetch_client, self.partition, start, self.settings)
        self._rejected = sum((Counter(each.rejected) for each in stored), Counter[str]())
        self._skipped = sum(each.skipped for each in stored)
        self._routes: dict[Service, InputRoute] = {}
        self._limits = await batch_limits(self.client, list(map(topics.routed, Service)))
        self._limits |= await batch_limits(self.client, [topics.dead_letters], DEAD_LETTER_BYTES)
        outlets = (await self.client.partitions_of([topics.dead_letters]))[topics.dead_letters]
        self._outlet = outlets[self.partition.number % len(outlets)]
        self._dead_letters: list[Batch] = []
        self._reported_offset: int | None = start
        self._has_checked_columns = False
        stream.position = start

    def _key(self, service: Service) -> Key[IntakeProgress]:
        return folders.intakes(service)[self.partition]

    def follow_sources(self) -> None:
        """Takes up the namespace's sources as they are now."""
        namespace = self.namespace
        self._decoder = self.context.decoders[self.partition.topic]
        for service in (service for service in self._decoder.services if service not in self._routes):
            limit = self._limits[namespace.topics.routed(service)]
            self._routes[service] = InputRoute(namespace, service, self.partition, limit)
            if self.stream.position and not namespace.progress.get(self._key(service)):
                self._reported_offset = None  # or the service would seem to lag by all that came before

    async def check(self, records: Records) -> dict[Service, AcceptedEvents]:
        """Keeps the records that are rejected as dead letters for the next commit. It waits for a schema registry."""
        await self._decoder.context.registry.fetch(records.values)
        causes, skipped, _ = decoded = self._decoder.decode(records)
        self._skipped += skipped
        if skipped == records.size and not self._has_checked_columns:
            self._warn_of_unknown_columns(records)
        if causes.any():
            self._rejected += counts_by_cause(causes)
            self._dead_letters += dead_letter_batches(self.partition, records, causes, self._limits[self._outlet.topic])
        return accepted_events(self.namespace, self.partition, records, decoded)

    def _warn_of_unknown_columns(self, records: Records) -> None:
        """The topic may have been empty when its sources were checked."""
        self._has_checked_columns = True
        try:
            for source in self._decoder.sources:
                check_columns(source, records.values)
        except InputError as error:
            log.warning("records are being skipped. %s", error)

    async def route(self, accepted: dict[Service, AcceptedEvents]) -> None:
        """Outside any transaction: each event carries its input offset, by which the shard drops a repeat."""
        shares = [self._routes[service].writes(events) for service, events in accepted.items()]
        await write(self.client, {shard: batches for share in shares for shard, batches in share.items()})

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
        changes: Changes = {}
        for route_number, (service, route) in enumerate(self._routes.items()):
            rejected, skipped = ({}, 0) if route_number else (self._rejected, self._skipped)
            state = IntakeProgress(offset, route.delivered.produced.counts(), rejected, skipped)
            changes |= route.delivered.take_loads() | {self._key(service): state}
        writes = progress.writes(changes)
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
