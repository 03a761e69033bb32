"""What has happened lately and is yet to be decided: for each subscriber an alert, a high risk and a move."""

import numpy as np

from ebbwatch.models.arrays import grown
from ebbwatch.models.calendar import FIRST_DAY_OF_MONTH, MONTH_OF_DAY, day_at, start_of
from ebbwatch.models.events.kinds import Kind
from ebbwatch.models.segments.model import NO_SEGMENT, SegmentModel
from ebbwatch.models.segments.moves import Moves
from ebbwatch.models.state.churn import AlertType
from ebbwatch.models.state.shard import Shard
from ebbwatch.models.triggers.records import (
    CANDIDATE,
    Occasion,
    TypedMarks,
    breaks_silence,
    is_activity,
    last_active_days,
    rests_on,
)

_NEVER = np.iinfo(np.uint32).max


class Candidates:
    """A newer one replaces the subscriber's older one of its kind, which it has made untrue.

    Nothing from before `horizon`, a Unix time, is noted. So history costs no work and triggers nothing.
    """

    def __init__(self, shard: Shard) -> None:
        self._shard = shard
        self.alerts, self.risks, self.moves = self.slots = [TypedMarks(CANDIDATE) for _ in range(3)]
        self.horizon: float = _NEVER
        self.changes = 0
        self._pending = np.zeros(0, bool)
        self._settled = np.zeros(0, bool)
        self._any_pending = False  # every batch asks, and must not pay for a pass over all subscribers

    def cover(self, count: int) -> None:
        self._pending, self._settled = grown(self._pending, count), grown(self._settled, count)

    def reindex(self) -> None:
        self._pending = np.any([slot.records["type"] for slot in self.slots], axis=0)
        self._settled, self._any_pending = np.zeros_like(self._pending), bool(self._pending.any())
        self.changes += 1

    def __bool__(self) -> bool:
        return self._any_pending

    @property
    def rows(self) -> np.ndarray:
        return np.flatnonzero(self._pending[: len(self._shard)])

    def all(self) -> tuple[np.ndarray, np.ndarray]:
        """Rows, which may repeat, and their `CANDIDATE` records."""
        rows = self.rows
        records = np.concatenate([slot.records.take(rows) for slot in self.slots])
        held = np.flatnonzero(records["type"])
        return np.tile(rows, len(self.slots))[held], records.take(held)

    def drop(self, rows: np.ndarray) -> None:
        for slot in self.slots:
            slot.set(rows[slot.records["type"][rows] > 0], type=Occasion.NONE)
        if len(rows):
            self._pending[rows] = False
            self._any_pending = bool(self._pending[: len(self._shard)].any())
            self.changes += len(rows)

    def settle(self, rows: np.ndarray) -> None:
        """Mark these subscribers, and no others. One who gets a new candidate loses the mark."""
        self._settled[: len(self._shard)] = False
        self._settled[rows] = True

    def is_settled(self, rows: np.ndarray) -> np.ndarray:
        return self._settled[rows]

    def watch(self, rows: np.ndarray, events: np.ndarray) -> None:
        if self and len(places := np.flatnonzero(self._pending[rows])):
            rows, events = rows[places], events.take(places)
            for slot in self.slots:
                self._lapse(slot, rows[breaks_silence(slot.records[rows], events["day"] * is_activity(events))])

    def retract(self, alerts: np.ndarray) -> None:
        self._lapse(self.alerts, alerts["row"][rests_on(self.alerts.records[alerts["row"]], alerts)])

    def note_alerts(self, alerts: np.ndarray, risk: np.ndarray, rows: np.ndarray, events: np.ndarray) -> None:
        """`events`, of the subscribers in `rows`, are those that gave rise to the alerts."""
        if self.horizon == _NEVER:
            return
        first_month = MONTH_OF_DAY[day_at(self.horizon - 1, self._shard.rules.timezone)]
        late = np.flatnonzero((alerts["month"] >= first_month) & ~alerts["retracted"])
        if len(late) == 0:
            return
        alerts, records = alerts.take(late), np.zeros(len(late), CANDIDATE)
        records["type"], records["month"] = alerts["type"] + 1, alerts["month"]
        records["number"], records["risk"] = alerts["revision"], risk[late]
        silent = alerts["type"] != AlertType.REACTIVATED
        records["wave"] = _month_ends(alerts["month"]) * silent
        records["silent_after"] = _month_ends(alerts["month"] - alerts["zero_months"]) * silent
        records["moment"][silent] = self._starts(records["wave"][silent] + 1)
        records["moment"][~silent] = self._first_uses(alerts[~silent], rows, events)
        self._note(self.alerts, alerts["row"], records)

    def note_high_risks(self, rows: np.ndarray, first_number: int) -> None:
        if self._as_of_end >= self.horizon:
            records = self._at_as_of_end(Occasion.HIGH_RISK, len(rows), first_number)
            records["silent_after"] = self._silent_after(rows)
            self._note(self.risks, rows, records)

    def note_moves(self, moves: Moves, model: SegmentModel) -> None:
        """Those that a close or a model caused. One into a segment of high Recency is about a silence."""
        if self._as_of_end >= self.horizon:
            records = self._moves(moves)
            silent = _leads_to(moves, model, "R↑")
            records["silent_after"][silent] = self._silent_after(moves.rows[silent])
            moved = (moves.before != NO_SEGMENT) & (moves.after != NO_SEGMENT)
            self._note(self.moves, moves.rows[moved], records[moved])

    def note_bought_moves(self, moves: Moves, model: SegmentModel, rows: np.ndarray, events: np.ndarray) -> None:
        """Those that purchases among `events` caused. Nobody buys their way into a silence."""
        recent = np.flatnonzero(events["second"] >= self.horizon)
        bought = recent[
            np.isin(events["kind"][recent], (Kind.RENTAL, Kind.RECHARGE)) & np.isin(rows[recent], moves.rows)
        ]
        if len(bought):
            records = self._moves(moves)
            records["wave"] = records["moment"] = 0
            np.maximum.at(records["moment"], moves.rows.searchsorted(rows[bought]), events["second"][bought])
            near = _leads_to(moves, model, "R↓")
            self._note(self.moves, moves.rows[near], records[near])

    def _moves(self, moves: Moves) -> np.ndarray:
        records = self._at_as_of_end(Occasion.SEGMENT_MOVE, len(moves.rows), moves.first_number)
        records["before"], records["after"] = moves.before, moves.after
        return records

    def _at_as_of_end(self, occasion: Occasion, count: int, first_number: int) -> np.ndarray:
        records = np.zeros(count, CANDIDATE)
        records["type"], records["number"], records["risk"] = occasion, first_number + np.arange(count), np.nan
        records["wave"], records["moment"] = max(self._shard.as_of, 0), max(self._as_of_end, 0)
        return records

    def _note(self, slot: TypedMarks, rows: np.ndarray, records: np.ndarray) -> None:
        recent = records["moment"] >= self.horizon
        rows, records = rows[recent], records[recent]
        silent = np.flatnonzero(records["silent_after"])
        records["lapsed"][silent] = breaks_silence(records[silent], last_active_days(self._shard, rows[silent]))
        slot.put(rows, records)
        self._pending[rows], self._settled[rows] = True, False
        self._any_pending |= len(rows) > 0
        self.changes += len(rows)

    def _lapse(self, slot: TypedMarks, rows: np.ndarray) -> None:
        slot.set(rows, lapsed=True)
        self.changes += len(rows)

    def _silent_after(self, rows: np.ndarray) -> np.ndarray:
        """The end of the last month of usage; with no zero month yet, the last active day that is closed."""
        standing = self._shard.standing(rows)
        lately = np.minimum(last_active_days(self._shard, rows), self._shard.as_of)
        return np.where(standing["zero_months"] > 0, _month_ends(standing["last_month"]), np.maximum(lately, 1))

    def _first_uses(self, alerts: np.ndarray, rows: np.ndarray, events: np.ndarray) -> np.ndarray:
        """When each alert's month was first used: to the second by one of `events`, or else to the day."""
        history, days = self._shard.history(alerts["row"]), _month_ends(alerts["month"])
        owners, entries = history.owners(), history.entries
        used = entries["used"] & (MONTH_OF_DAY[entries["day"]] == alerts["month"][owners])
        np.minimum.at(days, owners[used], entries["day"][used])

        theirs = np.flatnonzero(np.isin(rows, alerts["row"]))
        places, events = alerts["row"].searchsorted(rows[theirs]), events.take(theirs)
        first = events["used"] & (events["day"] == days[places])
        seconds = np.full(len(alerts), _NEVER, np.uint32)
        np.minimum.at(seconds, places[first], events["second"][first])
        return np.where(seconds == _NEVER, self._starts(days), seconds)

    def _starts(self, days: np.ndarray) -> np.ndarray:
        distinct, places = np.unique(days, return_inverse=True)
        return np.array([start_of(day, self._shard.rules.timezone) for day in distinct], np.uint32)[places]

    @property
    def _as_of_end(self) -> int:
        return start_of(self._shard.as_of + 1, self._shard.rules.timezone)


def _leads_to(moves: Moves, model: SegmentModel, arrow: str) -> np.ndarray:
    return np.isin(moves.after, [segment.id for segment in model.segments if arrow in segment.signature])


def _month_ends(months: np.ndarray) -> np.ndarray:
    return FIRST_DAY_OF_MONTH[months + 1] - 1
