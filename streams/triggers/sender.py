"""Sends one shard's triggers when nothing stands in their way.

It works in rounds. A round begins with the candidates that the rules allow at that moment, and then:

1. the shard reports them, and waits until every shard has counted its part of their waves;
2. those go on that no pause, load, brake or daily limit holds back;
3. a barrier is raised, and the shard reads all input from before it;
4. those that the rules and step 2 still allow are sent, unless something new has happened to the subscriber.

Cancellations need none of this: the engine gives them with the change that causes them.
"""

import logging
import time
from dataclasses import replace

import numpy as np

from ebbwatch.models.engine.journal import Journal
from ebbwatch.models.events.kinds import Service
from ebbwatch.models.triggers import brake
from ebbwatch.models.triggers.dispatch import send
from ebbwatch.models.triggers.eligibility import Cases, Eligibility, Policy, judge
from ebbwatch.models.triggers.report import TriggerReport
from ebbwatch.streams.kafka.client import Partition
from ebbwatch.streams.scheduling import do, is_brief
from ebbwatch.streams.settings import Settings
from ebbwatch.streams.store import folders
from ebbwatch.streams.store.decisions import decided_at, sender_of
from ebbwatch.streams.store.namespace import Namespace
from ebbwatch.streams.store.progress import last_broadcast
from ebbwatch.streams.triggers.barrier import Barrier
from ebbwatch.streams.triggers.gate import Gate
from ebbwatch.streams.triggers.ledger_share import LedgerShare
from ebbwatch.streams.triggers.limits import DailyLimits
from ebbwatch.streams.triggers.reporting import Reporter
from ebbwatch.streams.triggers.waves import policy_of, shard_reports

log = logging.getLogger(__name__)

_MOST_AT_ONCE = 20_000  # so that a large wave neither holds up alerts for long nor outruns a pause
_REST_SECONDS, _BARRIER_REST_SECONDS, _LAGGING_REST_SECONDS = 0.2, 1.0, 5.0
_JUDGED_A_SECOND = 50_000  # so that a large wave which has to wait costs the shard little
_WALL_SECONDS = 60  # how often time alone makes it look again


class TriggerSender:
    def __init__(
        self, namespace: Namespace, service: Service, routed: Partition, journal: Journal, settings: Settings
    ) -> None:
        self._namespace, self._service, self._routed, self._settings = namespace, service, routed, settings
        self._engine, self._book, self._checkpoint = journal.engine, journal.triggers, journal.checkpoint
        number, self._ledger = routed.number, LedgerShare(namespace, journal, routed.number)
        self._gate, self._limits = Gate(namespace, service, number), DailyLimits(namespace, journal, number, settings)
        self._reporter = Reporter(journal, shard_reports(namespace, service).get(str(number)))
        self._round: int | None = None  # during one: the offset of the last broadcast before it began
        self._barrier: Barrier | None = None
        self._seen: tuple[object, ...] = ()  # what the last step went by; empty if another is needed anyway
        self._rest_until = 0.0
        self._book.start(settings, namespace.manifest.made)
        self.keep_time()

    def keep_time(self) -> None:
        self._book.now = time.time()

    @property
    def report(self) -> TriggerReport | None:
        report = self._reporter.current()
        return replace(report, demand=self._limits.demand) if report and self._limits.demand else report

    @property
    def is_busy(self) -> bool:
        """Whether triggers may be about to go."""
        if self._barrier:
            return not self._barrier.is_stuck
        return self._limits.is_bidding or self._ledger.is_due or self._seen != self._stamp()

    def is_due(self, *, is_lagging: bool) -> bool:
        if self._barrier and self._barrier.is_passed(self._checkpoint.offset):
            return True
        rested = time.monotonic() > self._rest_until + _LAGGING_REST_SECONDS * is_lagging
        return rested and (self._ledger.is_due or self._seen != self._stamp())

    def let_go(self) -> None:
        if self._barrier:
            self._barrier.cancel()
        self._barrier = None

    async def step(self) -> bool:
        """Returns whether there are messages. The caller commits them together with the shard's state."""
        await self._ledger.catch_up()
        self.keep_time()
        self._seen, decided, has_passed = self._stamp(), decided_at(self._namespace), self._take_barrier()
        policy = policy_of(self._namespace, self._service, self._settings, self._ledger.whole)
        cases = await do(lambda: self._judge(policy), briefly=self._has_little_to_judge)
        if decided == decided_at(self._namespace):  # otherwise the cases are out of date, and the next step acts
            self._reporter.judged_at = self._namespace.control.position
            await self._act(cases, policy, has_passed)
        rest = _BARRIER_REST_SECONDS if self._barrier else _REST_SECONDS
        self._rest_until = time.monotonic() + rest + len(cases.rows) / _JUDGED_A_SECOND
        return bool(self._book.sent.messages)

    def _judge(self, policy: Policy) -> Cases:
        awake = self._book.candidates.awake_rows(self._book.now)
        is_loading = self._namespace.control.changed_at(folders.LOADS) > self._reporter.read_through
        if len(awake) and not is_loading and np.isin(awake, self._engine.unscored_rows, kind="table").any():
            self._engine.rescore()
        self._reporter.survey(self._last_load, policy.options)
        return judge(self._engine, self._book, policy)

    async def _act(self, cases: Cases, policy: Policy, has_passed: bool) -> None:
        candidates, is_ready = self._book.candidates, cases.eligibility == Eligibility.READY
        if self._round is None:
            self._round = last_broadcast(self._namespace, self._service)
            candidates.settle(cases.rows[is_ready])
        report, is_settled = self._reporter.count(cases, policy.options), candidates.is_settled(cases.rows)
        cleared, is_final = self._gate.clear(brake.braked_waves(cases.records), report, self._round)
        going = np.flatnonzero(is_ready & cleared)
        going = going[self._limits.allow(cases.take(going), is_final=is_final) & is_settled[going]]
        self._tidy(cases, cleared)
        if has_passed:
            sending, cases, going = cases.take(going[:_MOST_AT_ONCE]), cases.without(going[:_MOST_AT_ONCE]), going[:0]
            await do(lambda: self._send(sending, policy), briefly=is_brief(self._engine.shard, sending.rows))
        self._reporter.count(cases, policy.options)

        if len(going) or self._gate.has_unread_load(self._reporter.read_through):
            self._barrier = self._barrier or Barrier(self._namespace, self._service, self._routed)
            return
        self.let_go()
        if is_final:
            self._round = None
        if not is_final or (is_ready & ~is_settled).any():
            self._seen = ()

    def _tidy(self, cases: Cases, cleared: np.ndarray) -> None:
        """Drop what is refused. What is held back stays until it expires, so that edited rules can reach it."""
        is_over = np.isin(cases.eligibility, (Eligibility.DISCARDED, Eligibility.NO_LONGER_TRUE))
        is_over |= cases.expires_at < self._book.now
        refused = cases.take((cases.eligibility >= Eligibility.EXPIRED) & (cleared | is_over))
        self._book.candidates.drop(refused.rows, refused.records["type"])
        self._book.candidates.sleep(*cases.sleepers())
        expired = refused.that_are(Eligibility.EXPIRED)
        if len(expired.rows) and sender_of(self._namespace) == self._namespace.name:
            log.warning("%s: %d triggers have expired unsent", self._service, len(expired.rows))
            self._checkpoint.expired_triggers += len(expired.rows)
            # What a daily limit left over was part of a usual wave.
            limited = [place for place, rule in enumerate(self._settings.triggers) if rule.max_per_day]
            self._add_to_waves(expired.records[np.isin(expired.rules, limited)])

    def _send(self, cases: Cases, policy: Policy) -> None:
        self._reporter.note_sent(send(self._engine, self._book, cases, policy.options))
        self._add_to_waves(cases.records)

    def _add_to_waves(self, candidates: np.ndarray) -> None:
        self._checkpoint.waves = brake.with_more(self._checkpoint.waves, brake.sizes_of(candidates))

    def _stamp(self) -> tuple[object, ...]:
        """Changes when another step could come out differently."""
        book, control = self._book, self._namespace.control
        outside = (control.position, book.now // _WALL_SECONDS) if book.candidates else decided_at(self._namespace)
        return book.candidates.changes, self._checkpoint.broadcast_offset, outside, self._limits.today

    def _take_barrier(self) -> bool:
        """Whether one has just been passed. Each serves once."""
        barrier = self._barrier
        if not barrier or not barrier.is_passed(self._checkpoint.offset):
            return False
        self._barrier, self._reporter.read_through = None, barrier.control_position
        return self._last_load < barrier.control_position

    @property
    def _last_load(self) -> int:
        return self._namespace.control.changed_at(folders.LOADS)

    @property
    def _has_little_to_judge(self) -> bool:
        if self._reporter.survey_is_due(self._last_load):
            return False
        awake = self._book.candidates.awake_rows(self._book.now)
        return len(awake) == 0 or is_brief(self._engine.shard, np.concatenate([self._engine.unscored_rows, awake]))
