"""Decides what to post next. It does no I/O, and is told the time."""

import heapq
from collections import Counter, defaultdict
from collections.abc import Callable
from dataclasses import dataclass
from datetime import datetime
from itertools import count

import orjson

_FIRST_RETRY_SECONDS, _LONGEST_RETRY_SECONDS = 1, 600


@dataclass(slots=True, eq=False)
class Posting:
    """A trigger or a cancellation, from one record of the topic."""

    partition: int
    offset: int
    written_at: float  # Unix time
    body: bytes
    id: str
    subscriber: str
    hold_out: bool
    expires_at: float | None  # of a trigger
    cancels: str | None  # of a cancellation
    may_have_arrived: bool = False
    is_cancelled: bool = False
    failures: int = 0

    @staticmethod
    def of(partition: int, offset: int, written_at: float, body: bytes) -> "Posting":
        value = orjson.loads(body)
        expires_at = datetime.fromisoformat(value["expires_at"]).timestamp() if "expires_at" in value else None
        fields = (value["id"], value["subscriber_id"], value["hold_out"], expires_at, value.get("cancels"))
        return Posting(partition, offset, written_at, body, *fields)


class Outbox:
    """Each subscriber has a queue, of which only the first is ever being posted. So their order holds,
    and one subscriber's failures delay nobody else."""

    def __init__(self, is_erased: Callable[[Posting], bool]) -> None:
        self._is_erased = is_erased
        self.unsettled: dict[int, set[int]] = defaultdict(set)  # offsets, by partition
        self.counts = Counter[str]()  # by outcome
        self._queues: dict[str, list[Posting]] = {}  # each is short, and a deque would take 600 bytes
        self._posting: set[Posting] = set()
        self._never_posted: set[str] = set()  # triggers whose cancellation would tell the endpoint nothing
        # The first of each queue, by when it is due. Entries that are no longer first are skipped.
        self._triggers: list[tuple[float, int, Posting]] = []
        self._cancellations: list[tuple[float, int, Posting]] = []
        self._arrivals = count()

    def add(self, posting: Posting) -> None:
        if posting.hold_out:
            return
        self.note_cancellation(posting)
        if posting.cancels in self._never_posted:
            self._never_posted.remove(posting.cancels)
            self.unsettled[posting.partition].discard(posting.offset)
            return
        self.unsettled[posting.partition].add(posting.offset)
        queue = self._queues.setdefault(posting.subscriber, [])
        queue.append(posting)
        if len(queue) == 1:
            self._schedule(posting, due=0)

    def note_cancellation(self, posting: Posting) -> None:
        """Drops the trigger that it cancels, if that still waits."""
        for trigger in [each for each in self._queues.get(posting.subscriber, ()) if each.id == posting.cancels]:
            trigger.is_cancelled = True
            if trigger not in self._posting:
                self._drop(trigger, "cancelled")

    def take(self, now: float, may_post: Callable[[Posting], bool]) -> Posting | None:
        """The next that is due, cancellations first. Give it back to `settle` or `retry`."""
        for heap in (self._cancellations, self._triggers):
            while heap and heap[0][0] <= now:
                posting = heap[0][2]
                if self._is_first(posting) and (why := self._why_obsolete(posting, now)):
                    self._drop(posting, why)
                elif not self._is_first(posting):
                    heapq.heappop(heap)
                elif may_post(posting):
                    heapq.heappop(heap)
                    posting.may_have_arrived = True
                    self._posting.add(posting)
                    return posting
                else:
                    break
        return None

    def settle(self, posting: Posting, outcome: str) -> None:
        """It will not be posted again."""
        self.counts[outcome] += 1
        self.unsettled[posting.partition].remove(posting.offset)
        self._posting.discard(posting)
        queue, was_first = self._queues[posting.subscriber], self._is_first(posting)
        queue.remove(posting)
        if not queue:
            del self._queues[posting.subscriber]
        elif was_first:
            self._schedule(queue[0], due=0)

    def retry(self, posting: Posting, now: float) -> None:
        self._posting.remove(posting)
        if posting.is_cancelled:
            return self._drop(posting, "cancelled")
        self._schedule(posting, now + min(_FIRST_RETRY_SECONDS * 2**posting.failures, _LONGEST_RETRY_SECONDS))
        posting.failures += 1

    def _why_obsolete(self, posting: Posting, now: float) -> str | None:
        """A cancellation never is: it stops a campaign that may have begun."""
        if posting.expires_at is None:
            return None
        return "expired" if posting.expires_at <= now else "erased" if self._is_erased(posting) else None

    def _drop(self, trigger: Posting, why: str) -> None:
        self.settle(trigger, why)
        if not trigger.may_have_arrived:
            self._never_posted.add(trigger.id)

    def _is_first(self, posting: Posting) -> bool:
        queue = self._queues.get(posting.subscriber)
        return bool(queue and queue[0] is posting)

    def _schedule(self, posting: Posting, due: float) -> None:
        heap = self._cancellations if posting.cancels else self._triggers
        heapq.heappush(heap, (due, next(self._arrivals), posting))
