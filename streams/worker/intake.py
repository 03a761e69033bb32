"""The steps of the intake agent: it checks an input topic's records, and routes each event to its shard.

So the producer's key and partitioner do not matter, and an input topic may gain partitions.
"""

import asyncio
import logging
import time
from collections.abc import Mapping

import numpy as np

from ebbwatch.models.errors import EbbwatchError, InputError
from ebbwatch.models.events.kinds import Service
from ebbwatch.streams.inputs.sample_check import check_columns
from ebbwatch.streams.kafka.admin import batch_limits, ends_of
from ebbwatch.streams.kafka.batch_reader import Records
from ebbwatch.streams.kafka.client import Client, Partition
from ebbwatch.streams.kafka.reader import Fetch, OutOfRange, TopicReader
from ebbwatch.streams.settings import Settings
from ebbwatch.streams.store.routed import Routed
from ebbwatch.streams.store.topics import DEAD_LETTER_BYTES
from ebbwatch.streams.tasks import discard, together
from ebbwatch.streams.worker.hand_over import ShardRoute
from ebbwatch.streams.worker.input_partition import InputPartition
from ebbwatch.streams.worker.input_route import InputRoute, accepted_events, runs_of
from ebbwatch.streams.worker.task import ReadingTask

log = logging.getLogger(__name__)

_MOST_LETTERED = 20_000  # of one partition. Each commit of dead letters lists all since the last report.
_RELOAD = "Load the missing events again, and start once with --skip-lost-input."
_REPLAY = "Kafka has lost records that it had confirmed. Rebuild with `ebbwatch replay --into NEW`."


class IntakeTask(ReadingTask):
    """It reads all of this worker's partitions of one topic together, so that live batches are few."""

    async def restore(self) -> None:
        namespace, topics, stream = self.namespace, self.namespace.topics, self.stream
        self._inputs = {each: InputPartition(namespace, each, own) for each, own in self.transactions_of.items()}
        starts = {partition: own.start for partition, own in self._inputs.items()}
        stream.read_with(_InputReader(stream.fetch_client, starts, self.settings))
        self._routes: dict[Service, InputRoute] = {}
        self._limits = await batch_limits(self.client, list(map(topics.routed, Service)))
        self._limits |= await batch_limits(self.client, [topics.dead_letters], DEAD_LETTER_BYTES)
        self._outlets = (await self.client.partitions_of([topics.dead_letters]))[topics.dead_letters]
        self._has_checked_columns = self._is_behind = False
        self._reporting: asyncio.Future[object] = asyncio.ensure_future(together())
        stream.cleanup.callback(lambda: discard(self._reporting))

    async def follow_sources(self) -> None:
        """Takes up the namespace's sources as they are now."""
        self._decoder = self.context.decoders[self.partition.topic]
        for service in (service for service in self._decoder.services if service not in self._routes):
            partitions = self.namespace.routed_partitions(service)
            ends = await ends_of(self.client, partitions)
            shards = [ShardRoute(partition, ends[partition], self.context.inboxes) for partition in partitions]
            self._routes[service] = InputRoute(self.namespace, self.client, shards, self._limits[partitions[0].topic])
            self.context.intakes[service].add(self.stream)
            self.stream.cleanup.callback(self.context.intakes[service].discard, self.stream)
            for partition, own in self._inputs.items():
                own.serve(service, self.stream.positions[partition])

    async def check(self, fetch: Fetch) -> dict[Service, Routed]:
        """Commits the records that are rejected as dead letters. It waits for a schema registry."""
        records, partitions = fetch.records, self.stream.partitions
        await self._decoder.context.registry.fetch(records.values)
        causes, is_skipped, _ = decoded = self._decoder.decode(records)
        if causes.any() or any(own.lettered for own in self._inputs.values()):
            await self._reporting  # a transactional id takes one commit at a time
            await together(*(self._reject(*run, records, causes) for run in runs_of(partitions, fetch.sources)))
        if is_skipped.any():
            for partition, own in runs_of(partitions, fetch.sources):
                self._inputs[partition].skipped += int(np.count_nonzero(is_skipped[own] & (causes[own] == 0)))
            if is_skipped.all() and not self._has_checked_columns:
                self._warn_of_unknown_columns(records)
        return accepted_events(self.namespace, partitions, fetch, decoded)

    async def _reject(self, partition: Partition, own: slice, records: Records, causes: np.ndarray) -> None:
        outlet = self._outlets[partition.number % len(self._outlets)]
        await self._inputs[partition].reject(records, own, causes, outlet, self._limits[outlet.topic])

    def _warn_of_unknown_columns(self, records: Records) -> None:
        """The topic may have been empty when its sources were checked."""
        self._has_checked_columns = True
        try:
            for source in self._decoder.sources:
                check_columns(source, records.values)
        except InputError as error:
            log.warning("records are being skipped. %s", error)

    async def route(self, accepted: dict[Service, Routed]) -> None:
        """Counts the events for the clock, and sends each shard its share."""
        for service, routed in accepted.items():
            records, versions = routed.events.records, routed.events.versions
            for partition, own in runs_of(self.stream.partitions, routed.sources):
                delivered = self._inputs[partition].delivered[service]
                delivered.add(records[own], None if versions is None else versions[own])
            await self._routes[service].send(routed, is_backlog=not self.stream.reader.caught_up)

    async def commit_if_due(self) -> None:
        """While records flow, the commit runs beside the agent, so that no alert waits for it."""
        if self._reporting.done():
            self._reporting.result()
        was_behind, self._is_behind = self._is_behind, not self.stream.reader.caught_up
        has_many_letters = any(len(own.lettered) > _MOST_LETTERED for own in self._inputs.values())
        if self.report_is_due or has_many_letters or (was_behind and not self._is_behind):  # a close may be waiting
            await self._start_report()
        if not self.is_reported:
            self.stream.keep_awake()

    @property
    def is_reported(self) -> bool:
        return all(own.reported_offset == self.stream.positions[each] for each, own in self._inputs.items())

    async def report(self) -> None:
        await self._start_report()
        await self._reporting

    async def finish(self) -> None:
        await super().finish()
        await self._reporting

    async def _start_report(self) -> None:
        """First the events are made safe, and only then are the offsets committed."""
        await self._reporting
        for route in self._routes.values():
            await route.make_safe()
        positions = self.stream.positions
        due = [
            own for each, own in self._inputs.items() if own.reported_offset != positions[each] or self.is_idle(each)
        ]
        self._reporting = asyncio.ensure_future(together(*(own.report(positions[own.partition]) for own in due)))
        self._reporting.add_done_callback(lambda _: self.stream.wake())  # so that a failure is seen at once
        self.reported_at = time.monotonic()


class _InputReader(TopicReader):
    """Goes past input that Kafka has deleted only if the settings say so."""

    def __init__(self, client: Client, positions: Mapping[Partition, int], settings: Settings) -> None:
        super().__init__(client, positions)
        self._skips_lost_input = settings.skip_lost_input

    async def fetch(self, wait_seconds: float) -> Fetch:
        while True:
            try:
                return await super().fetch(wait_seconds)
            except OutOfRange as loss:
                if not self._skips_lost_input or loss.start <= loss.wanted:
                    advice = _RELOAD if loss.start > loss.wanted else _REPLAY
                    raise EbbwatchError(f"input is lost: {loss}. {advice}") from None
                log.warning("going on past lost input: %s", loss)
                self.positions[loss.partition] = loss.start
