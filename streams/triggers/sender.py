"""One shard's triggers: counts them for the brake, and sends them when nothing stands in the way."""

import asyncio
import time
from typing import Any

import numpy as np

from ebbwatch.models.engine.journal import Journal
from ebbwatch.models.events.kinds import Service
from ebbwatch.models.triggers import brake
from ebbwatch.models.triggers.dispatch import send
from ebbwatch.models.triggers.records import RECENT_SECONDS
from ebbwatch.models.triggers.verdicts import Cases, Policy, Verdict, judge
from ebbwatch.streams.kafka.client import Partition
from ebbwatch.streams.scheduling import do, is_brief
from ebbwatch.streams.settings import Settings
from ebbwatch.streams.store.namespace import Namespace
from ebbwatch.streams.store.routed import shard_of_hashes
from ebbwatch.streams.triggers.barrier import Barrier
from ebbwatch.streams.triggers.gate import Gate
from ebbwatch.streams.triggers.ledger import Ledger
from ebbwatch.streams.triggers.waves import policy_of, shard_reports

_MOST_AT_ONCE = 20_000  # so that a large wave neither holds up alerts for long nor outruns a pause
_REST_SECONDS, _BARRIER_REST_SECONDS = 0.2, 1.0
_JUDGED_A_SECOND = 50_000  # so that a large wave which has to wait costs the shard little
_WALL_SECONDS = 60  # how often time alone makes it look again


class TriggerSender:
    """Cancellations need none of this: the engine gives them with the change that causes them."""

    def __init__(
        self, namespace: Namespace, service: Service, routed: Partition, journal: Journal, settings: Settings
    ) -> None:
        self._namespace, self._service, self._routed, self._settings = namespace, service, routed, settings
        self._engine, self._book, self._checkpoint = journal.engine, journal.triggers, journal.checkpoint
        self._ledger = Ledger(namespace, lambda hashes: shard_of_hashes(hashes, namespace.shards) == routed.number)
        self._made = namespace.manifest.made
        self._gate = Gate(namespace, service, routed.number)
        self._barrier: Barrier | None = None
        self._read_through = -1  # the control topic's position at the last barrier that was passed
        self._census = shard_reports(namespace, service).get(str(routed.number), {})
        self._past_alerts: tuple[int | None, list[int]] = (None, [])
        self._seen: tuple[Any, ...] = ()
        self._rest_until, self._is_undecided = 0.0, False

    def keep_time(self) -> None:
        self._book.candidates.horizon = max(int(self._made), time.time() - RECENT_SECONDS)

    @property
    def report(self) -> dict[str, Any]:
        return self._census and self._census | {"groups": self._book.sent.groups}

    @property
    def is_busy(self) -> bool:
        """Whether triggers may be about to go."""
        if not self._book.candidates:
            return False
        if self._barrier:
            return not self._barrier.is_stuck
        return self._is_undecided or self._seen != self._stamp()

    @property
    def is_due(self) -> bool:
        if self._barrier and self._barrier.is_reached(self._checkpoint.offset):
            return True
        changed = self._is_undecided or self._book.sent.has_heirs or self._seen != self._stamp()
        return changed and time.monotonic() > self._rest_until

    def let_go(self) -> None:
        if self._barrier:
            self._barrier.cancel()
        self._barrier = None

    async def step(self) -> bool:
        """Returns whether there is anything to send. The way of a trigger:

        1. the rules allow it, and this shard reports it for the brake;
        2. nothing is paused, no load runs, and its wave, counted over all shards, needs no approval;
        3. a barrier is raised, and the shard reads all input from before it;
        4. if 1 and 2 still hold, and nothing new has happened to the subscriber, it is sent.

        The caller then commits it together with its cool-down.
        """
        if not self._ledger.is_current:
            await self._ledger.read()
            await asyncio.to_thread(self._take_ledger)
        self._seen, decisions, passed = self._stamp(), self._gate.decisions, self._take_barrier()
        policy = policy_of(self._namespace, self._service, self._settings, self._ledger)
        cases = await do(lambda: self._judge(policy), briefly=self._has_little_to_judge)
        self._is_undecided = decisions != self._gate.decisions or not self._ledger.is_current
        if self._is_undecided:  # someone has decided something that the cases do not show yet
            return bool(self._book.sent.messages)

        is_cleared, self._is_undecided = self._gate.clear(cases.records["wave"], self._census)
        self._book.candidates.drop(cases.rows[is_cleared & (cases.verdicts != Verdict.SEND)])
        ready = is_cleared & (cases.verdicts == Verdict.SEND)
        if passed:
            going = np.flatnonzero(ready & self._book.candidates.is_settled(cases.rows))[:_MOST_AT_ONCE]
            await do(lambda: self._send(cases, going, policy), briefly=is_brief(self._engine.shard, cases.rows))
            ready[going] = False
        self._await_input(cases.rows[ready])
        rest = _BARRIER_REST_SECONDS if self._barrier else _REST_SECONDS
        self._rest_until = time.monotonic() + rest + len(cases.rows) / _JUDGED_A_SECOND
        return bool(self._book.sent.messages)

    def _await_input(self, rows: np.ndarray) -> None:
        """Raise a barrier for these subscribers, or to count what a load has brought."""
        if len(rows) == 0 and not self._gate.needs_count(self._read_through):
            self.let_go()
        elif not self._barrier:
            self._book.candidates.settle(rows)
            self._barrier = Barrier(self._namespace, self._service, self._routed)

    def _stamp(self) -> tuple[Any, ...]:
        held_by = self._book.candidates and (self._namespace.control.position, time.time() // _WALL_SECONDS)
        return self._book.candidates.changes, self._checkpoint.broadcast_offset, self._gate.decisions, held_by or None

    def _take_ledger(self) -> None:
        self._book.sent.expect(self._ledger.heritage[self._service])
        self._book.sent.adopt(self._engine.erasures)
        self._book.sent.block(self._ledger.listed)

    def _take_barrier(self) -> bool:
        """Whether one has just been passed. Each serves once."""
        barrier = self._barrier
        if not barrier or not barrier.is_reached(self._checkpoint.offset):
            return False
        self._barrier = None
        self._read_through = barrier.control_position
        return barrier.is_fresh

    @property
    def _has_little_to_judge(self) -> bool:
        if self._book.sent.has_heirs or self._past_alerts[0] != self._checkpoint.broadcast_offset:
            return False
        return is_brief(self._engine.shard, np.concatenate([self._engine.unscored_rows, self._book.candidates.rows]))

    def _judge(self, policy: Policy) -> Cases:
        self._book.sent.adopt(self._engine.erasures)
        if self._book.candidates:
            self._engine.rescore()
        cases = judge(self._engine, self._book, policy, time.time())
        if self._past_alerts[0] != (orders := self._checkpoint.broadcast_offset):
            self._past_alerts = (orders, brake.past_alerts(self._engine.shard, self._book.candidates.horizon))
        self._count(cases, policy)
        return cases

    def _count(self, cases: Cases, policy: Policy) -> None:
        self._census = {
            "orders": self._checkpoint.broadcast_offset,
            "read_through": self._read_through,
            "pending": len(ready := cases.ready.records),
            "ready": brake.sizes_of(ready["wave"]),
            "sent": self._checkpoint.waves,
            "past_alerts": self._past_alerts[1],
            "subscribers": len(self._engine.shard),
            "floor": policy.options.brake_floor,
            "hold_out": policy.options.hold_out,
        }

    def _send(self, cases: Cases, going: np.ndarray, policy: Policy) -> None:
        send(self._engine, self._book, cases.take(going), policy.options, time.time())
        self._checkpoint.waves = brake.with_sent(self._checkpoint.waves, cases.records["wave"][going])
        self._count(cases.take(np.delete(np.arange(len(cases.rows)), going)), policy)
