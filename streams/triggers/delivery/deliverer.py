"""Reads the trigger topic, posts what the outbox gives, and commits how far it is.

Delivery is at least once. A record is posted only after its offset has been committed as unsettled, and
leaves that set only once the endpoint has answered or the record is obsolete.
"""

import asyncio
import logging
import time
from collections import defaultdict
from collections.abc import Callable, Iterator

import aiohttp

from ebbwatch.models.events.text import Text
from ebbwatch.streams.kafka.admin import committed_ends_of, starts_of
from ebbwatch.streams.kafka.batch_reader import Records
from ebbwatch.streams.kafka.client import Partition
from ebbwatch.streams.kafka.reader import Reader
from ebbwatch.streams.kafka.writer import Transactions
from ebbwatch.streams.settings import Settings
from ebbwatch.streams.store import folders
from ebbwatch.streams.store.decisions import sender_of
from ebbwatch.streams.store.delivery_position import (
    GroupPosition,
    Offsets,
    PartitionPosition,
)
from ebbwatch.streams.store.erasure import erased_at
from ebbwatch.streams.store.namespace import Namespace
from ebbwatch.streams.tasks import alongside
from ebbwatch.streams.triggers.delivery.endpoint import TIMEOUT_SECONDS, Endpoint
from ebbwatch.streams.triggers.delivery.outbox import Outbox, Posting
from ebbwatch.streams.triggers.delivery.pace import Pace, is_quiet

log = logging.getLogger(__name__)

_LOOK_SECONDS, _COMMIT_SECONDS, _FETCH_WAIT_SECONDS = 0.05, 0.2, 0.5
_FRESH_SECONDS = 2  # a trigger goes only if the topic was read to its end this lately, cancellations and all
_FINISH_SECONDS, _QUIET_LOG_SECONDS = 5, 60


class Deliverer:
    """After a failure of Kafka it is dropped, and made anew from the last commit."""

    def __init__(self, namespace: Namespace, settings: Settings, endpoint: Endpoint, pace: Pace, owner: str) -> None:
        self._namespace, self._settings, self._endpoint, self._pace = namespace, settings, endpoint, pace
        self._owner, self._group = owner, f"{namespace.name}.{settings.webhook_group}"
        self._topic = namespace.topics.named("retention-triggers")
        self._outbox = Outbox(lambda posting: is_erased(namespace, posting))
        self._refused: dict[int, dict[int, set[int]]] = defaultdict(lambda: defaultdict(set))  # by partition and status
        self._read_to: dict[int, int] = {}
        self._read_whole_at: dict[int, float] = {}
        self._warned_at: dict[str, float] = {}
        self._committing = asyncio.Lock()

    async def take_over(self, *, from_now: bool) -> None:
        """Fence the group's last process, and only then read what it left."""
        namespace, group = self._namespace, self._settings.webhook_group
        self._transactions = await Transactions.take_over(namespace.client, f"{namespace.name}/deliver/{group}")
        await namespace.control.sync()
        await namespace.progress.sync()
        partitions = (await namespace.client.partitions_of([self._topic]))[self._topic]
        self._committed = namespace.progress.get(folders.DELIVERIES[group], GroupPosition())
        self._resent = namespace.control.get(folders.REDELIVERIES[group])
        self._outbox.counts.update(self._committed.counts)
        starts = await starts_of(namespace.client, partitions)
        if from_now and not self._committed.owner:
            starts = await committed_ends_of(namespace.client, partitions)
        for each in partitions:
            self._restore(each.number, starts[each])
        await self._commit()

    async def run(self, stopping: asyncio.Event) -> None:
        """Returns when it is stopping, or must start again to resend."""
        resend = folders.REDELIVERIES[self._settings.webhook_group]
        readers = map(self._read, self._read_to)

        def is_over() -> bool:
            return stopping.is_set() or self._namespace.control.get(resend) != self._resent

        async with alongside(*readers, self._keep_committing()):
            await self._post_until(is_over)
            await self._committing.acquire()  # so that no commit is cut short
        await self._commit()

    def _restore(self, number: int, log_start: int) -> None:
        stored = self._committed.partitions.get(number, PartitionPosition())
        unsettled = stored.unsettled.to_set()
        for status, offsets in stored.refused.items():
            resends = self._resent != self._committed.resent
            (unsettled if resends else self._refused[number][status]).update(offsets.to_set())
        self._outbox.unsettled[number] = {offset for offset in unsettled if offset >= log_start}
        self._read_to[number], self._read_whole_at[number] = max(stored.read_to, log_start), -float("inf")

    async def _read(self, number: int) -> None:
        """From the oldest record that is still to be posted."""
        partition, read_before = Partition(self._topic, number), self._read_to[number]
        unsettled = self._outbox.unsettled[number]
        with self._namespace.client.fork() as client:
            reader = Reader(client, partition, min(unsettled, default=read_before))
            while True:
                begun, records = time.monotonic(), await reader.fetch(_FETCH_WAIT_SECONDS)
                for posting in postings_of(partition, records):
                    posting.may_have_arrived = posting.offset < read_before
                    if posting.offset >= read_before or posting.offset in unsettled:
                        self._outbox.add(posting)
                    else:
                        self._outbox.note_cancellation(posting)
                self._read_to[number] = max(read_before, reader.position)
                if reader.caught_up:
                    self._read_whole_at[number] = begun

    async def _post_until(self, is_over: Callable[[], bool]) -> None:
        timeout, requests = aiohttp.ClientTimeout(total=TIMEOUT_SECONDS), set[asyncio.Task[None]]()
        connections = aiohttp.TCPConnector(limit=self._pace.most_at_once)
        http = aiohttp.ClientSession(connector=connections, timeout=timeout, cookie_jar=aiohttp.DummyCookieJar())
        async with http, asyncio.TaskGroup() as group:
            while not is_over():
                if len(requests) >= self._pace.most_at_once:
                    await asyncio.wait(requests, timeout=_LOOK_SECONDS, return_when=asyncio.FIRST_COMPLETED)
                elif (early := self._pace.next_at - time.monotonic()) > 0:
                    await asyncio.sleep(min(early, _LOOK_SECONDS))
                elif posting := self._outbox.take(time.time(), self._may_post):
                    self._pace.note_request(time.monotonic())
                    requests.add(request := group.create_task(self._post(http, posting)))
                    request.add_done_callback(requests.discard)
                else:
                    await asyncio.sleep(_LOOK_SECONDS)
            for unanswered in (await asyncio.wait(requests, timeout=_FINISH_SECONDS))[1] if requests else ():
                unanswered.cancel()

    def _may_post(self, posting: Posting) -> bool:
        """Neither a pause nor quiet hours hold a cancellation back."""
        namespace = self._namespace
        if posting.offset >= self._committed.partitions[posting.partition].read_to:
            return False
        if posting.cancels:
            return True
        # A namespace that has handed its triggers over stays paused, and what it had sent must still arrive.
        is_paused = namespace.control.get(folders.PAUSED) and sender_of(namespace) == namespace.name
        timezone = namespace.rules.timezone if namespace.has_rules else self._settings.timezone
        is_fresh = time.monotonic() - min(self._read_whole_at.values()) < _FRESH_SECONDS
        return is_fresh and not is_paused and not is_quiet(self._settings.quiet_hours, timezone, time.time())

    async def _post(self, http: aiohttp.ClientSession, posting: Posting) -> None:
        answer = await self._endpoint.post(http, posting.id, posting.body)
        if answer.is_accepted:
            self._pace.note_answer()
            self._outbox.settle(posting, "posted")
        elif answer.status and answer.is_refused:
            self._pace.note_answer()
            self._outbox.settle(posting, "refused")
            self._refused[posting.partition][answer.status].add(posting.offset)
            self._warn(f"refused a message with {answer.text}. `ebbwatch deliver status` lists such messages.")
        else:
            self._pace.note_failure(posting.subscriber, answer.retry_after, time.monotonic())
            self._outbox.retry(posting, time.time())
            self._warn(f"did not take a message: {answer.text}. Nothing is lost; trying again.")

    def _warn(self, text: str) -> None:
        if time.monotonic() - self._warned_at.get(text, -float("inf")) > _QUIET_LOG_SECONDS:
            self._warned_at[text] = time.monotonic()
            log.warning("%s %s", self._endpoint.host, text)

    async def _keep_committing(self) -> None:
        while True:
            await asyncio.sleep(_COMMIT_SECONDS)
            read_to = {number: position.read_to for number, position in self._committed.partitions.items()}
            if read_to != self._read_to or self._committed.counts != dict(self._outbox.counts):
                async with self._committing:
                    await self._commit()

    async def _commit(self) -> None:
        """The group's offsets are for Kafka's own tools: they show the oldest record that is unsettled."""
        partitions, offsets = {}, {}
        for number, read_to in self._read_to.items():
            unsettled = self._outbox.unsettled[number]
            refused = {status: Offsets.of(own) for status, own in self._refused[number].items()}
            partitions[number] = PartitionPosition(read_to, Offsets.of(unsettled), refused)
            offsets[Partition(self._topic, number)] = min(unsettled, default=read_to)
        position = GroupPosition(self._owner, self._resent, partitions, dict(self._outbox.counts))
        writes = self._namespace.progress.writes({folders.DELIVERIES[self._settings.webhook_group]: position})
        await self._transactions.commit(writes, self._group, offsets)
        self._committed = position


def postings_of(partition: Partition, records: Records) -> Iterator[Posting]:
    for index, offset in enumerate(records.offsets.tolist()):
        yield Posting.of(partition.number, offset, int(records.milliseconds[index]) / 1000, records.values[index])


def is_erased(namespace: Namespace, posting: Posting) -> bool:
    if namespace.control.changed_at(folders.ERASURES) < 0:
        return False
    return int(posting.written_at) <= erased_at(namespace, int(Text.of([posting.subscriber]).hashes()[0]))
