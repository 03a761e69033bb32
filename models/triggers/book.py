"""One shard's triggers, as its engine sees them. The engine says what happens; `eligibility` decides."""

import math

import numpy as np
import polars as pl

from ebbwatch.models.arrays import grown
from ebbwatch.models.calendar import MONTH_OF_DAY, day_at, last_closed_month, start_of
from ebbwatch.models.events.batch import EVENT
from ebbwatch.models.segments.model import SegmentModel
from ebbwatch.models.segments.moves import Moves
from ebbwatch.models.state.changes import NO_ROWS, Change
from ebbwatch.models.state.churn import NO_DAY, AlertType
from ebbwatch.models.triggers import occasions
from ebbwatch.models.triggers.activity import days_of
from ebbwatch.models.triggers.candidates import Candidates
from ebbwatch.models.triggers.inheritance import Adoption
from ebbwatch.models.triggers.occasions import Happenings
from ebbwatch.models.triggers.options import TriggerOptions
from ebbwatch.models.triggers.records import (
    NO_SILENCE,
    RECENT_DAYS,
    RECENT_SECONDS,
    CancelCause,
    Occasion,
    SparseColumns,
)
from ebbwatch.models.triggers.sent import Sent
from ebbwatch.models.triggers.view import ShardView

NO_EVENTS = np.zeros(0, EVENT)

_REVEALED = np.dtype([("as_of", "<u2")])
"""When a load or a correction last rewrote the closed months of a silent subscriber."""


class TriggerBook:
    """It notes no candidates before `start`, and none that are old. So history costs no work."""

    def __init__(self, view: ShardView) -> None:
        self._shard = view.shard
        self.candidates, self.sent = Candidates(view.shard), Sent(view.shard)
        self.adoption, self._revealed = Adoption(view, self.sent, self.candidates), SparseColumns(_REVEALED, "as_of")
        self.tracked = self.candidates.slots | {
            "sent_triggers": self.sent.latest,
            "earlier_triggers": self.sent.earlier,
            "trigger_arms": self.sent.arms,
            "revealed_silences": self._revealed,
        }
        self.now, self._made = 0.0, math.inf
        self._inactive_days: list[int] = []
        self._wants_first_uses = False
        self._has_used = np.zeros(0, bool)
        self.reindex()

    def start(self, options: TriggerOptions, made: float) -> None:
        """`made` is when the namespace was made. From here on the caller keeps `now`; both are Unix times."""
        rules = [rule for rule in options.triggers if rule.service in (None, self._shard.service)]
        self._made, self._inactive_days = int(made), list({rule.days for rule in rules if rule.days})
        self._wants_first_uses = any("new" in rule.type for rule in rules)

    @property
    def horizon(self) -> float:
        """What happened before this Unix time is history."""
        return max(self._made, self.now - RECENT_SECONDS)

    def cover(self, count: int) -> None:
        self.candidates.cover(count)
        self.sent.cover(count)
        self._has_used = grown(self._has_used, count)

    def reindex(self) -> None:
        """After a restore, or after rows have moved."""
        for part in (self.candidates, self.sent, self.adoption):
            part.reindex()
        self._has_used = self._shard.days_used()[0] > 0

    def follow(self, change: Change, risks: np.ndarray | None) -> None:
        """Take in events, or an unload. `risks` are those of the change's alerts.

        Returns come before retractions, so that a late event which does both counts as a return.
        """
        alerts, rows, events = change.alerts, change.event_rows, change.events
        if len(change.ended):
            self.sent.end(change.ended)
            self.candidates.end(change.ended)
        if len(change.revised) and len(self.sent):
            self.sent.revise(change.revised)
        for part in (self.sent, self.candidates):
            part.watch(rows, events)
            if alerts["retracted"].any():
                part.retract(alerts[alerts["retracted"]])
        if self._made == math.inf:
            return
        self._note_first_uses(change)
        if len(change.corrected):
            self._recheck_first_uses(change)
        self._note_revealed(change.silenced)
        if len(alerts):
            is_silence = (alerts["type"] != AlertType.REACTIVATED) & ~alerts["retracted"]
            self._note_revealed(alerts["row"][is_silence & alerts["revealed"]])
            self._note(self._of_alerts(alerts, risks, rows, events, self.horizon), self.horizon)

    def follow_close(self, alerts: np.ndarray, risks: np.ndarray | None, previous_as_of: int) -> None:
        if self._made == math.inf:
            return
        if len(alerts):  # noted even if the close comes too late for them, so that they count as expired
            self._note(self._of_alerts(alerts, risks, NO_ROWS, NO_EVENTS, self._made), self._made)
        for found in occasions.of_inactivity(self._shard, self._inactive_days, previous_as_of):
            self._note(found, self.horizon)

    def note_high_risks(self, rows: np.ndarray, first_number: int) -> None:
        if self._is_up_to_date:
            self._note(occasions.of_high_risks(self._shard, rows, first_number), self.horizon)

    def note_moves(self, moves: Moves, model: SegmentModel) -> None:
        if self._is_up_to_date:
            self._note(occasions.of_moves(self._shard, moves, model), self.horizon)

    def follow_moves(self, moves: Moves, model: SegmentModel, change: Change) -> None:
        """Take in the moves that a change has caused."""
        rows, events = change.event_rows, change.events
        if len(change.corrected):
            self.sent.retract_moves(np.intersect1d(moves.rows, change.corrected))
        if len(recent := np.flatnonzero(events["second"] >= self.horizon)):
            found = occasions.of_bought_moves(self._shard, moves, model, rows[recent], events.take(recent))
            self._note(found, self.horizon)

    def erase(self, rows: np.ndarray) -> None:
        """Before these subscribers leave the shard."""
        self.sent.cancel(rows, CancelCause.ERASED)

    def take_messages(self) -> list[pl.DataFrame]:
        taken, self.sent.messages = self.sent.messages, []
        return taken

    @property
    def _is_up_to_date(self) -> bool:
        return start_of(self._shard.as_of + 1, self._shard.rules.timezone) >= self.horizon

    def _note(self, found: Happenings, since: float) -> None:
        if len((found := found.take(found.records["moment"] >= since)).rows):
            self.candidates.add(*self._with_doubts(found))

    def _note_revealed(self, rows: np.ndarray) -> None:
        if len(rows) and self._shard.as_of != NO_DAY:
            self._revealed.set(rows, as_of=self._shard.as_of)

    def _of_alerts(
        self, alerts: np.ndarray, risks: np.ndarray | None, rows: np.ndarray, events: np.ndarray, since: float
    ) -> Happenings:
        first_month = MONTH_OF_DAY[day_at(since - 1, self._shard.rules.timezone)]
        late = np.flatnonzero((alerts["month"] >= first_month) & ~alerts["retracted"])
        risk = np.full(len(late), np.nan) if risks is None else risks[late]
        return occasions.of_alerts(self._shard, alerts.take(late), risk, rows, events)

    def _note_first_uses(self, change: Change) -> None:
        """A subscriber whom a load brings in with usage in closed months only may lack the rest of their history."""
        places = np.flatnonzero(~self._has_used.take(change.event_rows))
        if len(places := places[change.events["used"][places]]) == 0:
            return
        rows, events, as_of = change.event_rows[places], change.events.take(places), self._shard.as_of
        self._has_used[rows] = True
        if self._wants_first_uses:
            self._note(occasions.of_first_uses(rows, events), self.horizon)
        if as_of != NO_DAY and len(change.revised):
            in_closed_months = rows[MONTH_OF_DAY[events["day"]] <= last_closed_month(as_of)]
            self._note_revealed(np.intersect1d(in_closed_months, change.revised))

    def _recheck_first_uses(self, change: Change) -> None:
        """A correction can take a first use away, and an activation can make one of an id's later usage."""
        self._has_used[change.corrected] = self._shard.days_used(change.corrected)[0] > 0
        if self._wants_first_uses:
            self._note(occasions.of_new_owners(self._shard, change.ended), self.horizon)

    def _with_doubts(self, found: Happenings) -> Happenings:
        """All that rests on a silence revealed in the last 14 days needs approval. So does a return from it."""
        as_of, records = self._revealed.records["as_of"][found.rows].astype(np.int32), found.records
        if not as_of.any():
            return found
        closed = occasions.month_ends(MONTH_OF_DAY[as_of + 1] - 1)
        is_return = records["type"] == Occasion.REACTIVATED
        # An alert counts whole months, so one of its silent months must have been closed already.
        first_day = records["silent_after"] + np.isin(records["type"], (Occasion.AT_RISK, Occasion.CHURNED))
        same_silence = (records["silent_after"] != NO_SILENCE) & (first_day <= closed)
        is_soon = days_of(records["moment"] - 1, self._shard.rules.timezone) <= as_of + RECENT_DAYS
        doubted = (same_silence | is_return) & is_soon
        records["revealed_at"][doubted] = self.now
        records["wave"][doubted & is_return] = closed[doubted & is_return]  # approvals go by wave
        return found
