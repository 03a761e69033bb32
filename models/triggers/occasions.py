"""Describes each thing that can lead to a trigger as `CANDIDATE` records: what it is, and when it happened."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from ebbwatch.models.arrays import is_among
from ebbwatch.models.calendar import FIRST_DAY_OF_MONTH, MONTH_OF_DAY, start_of
from ebbwatch.models.events.kinds import IS_PURCHASE
from ebbwatch.models.segments.model import NO_SEGMENT, SegmentModel
from ebbwatch.models.segments.moves import Moves
from ebbwatch.models.state.churn import AlertType
from ebbwatch.models.state.shard import Shard
from ebbwatch.models.triggers.activity import last_active_days, overdue_days
from ebbwatch.models.triggers.records import CANDIDATE, Occasion

_NEVER = np.iinfo(np.uint32).max


class Happenings(NamedTuple):
    rows: np.ndarray
    records: np.ndarray

    def take(self, places: np.ndarray) -> "Happenings":
        return Happenings(self.rows[places], self.records[places])


def of_alerts(shard: Shard, alerts: np.ndarray, risk: np.ndarray, rows: np.ndarray, events: np.ndarray) -> Happenings:
    """`events`, of the subscribers in `rows`, are those that gave rise to the alerts."""
    records = np.zeros(len(alerts), CANDIDATE)
    records["type"], records["month"] = alerts["type"] + 1, alerts["month"]
    records["number"], records["risk"] = alerts["revision"], risk
    silent = alerts["type"] != AlertType.REACTIVATED
    records["wave"] = month_ends(alerts["month"]) * silent
    records["silent_after"] = month_ends(alerts["month"] - alerts["zero_months"]) * silent
    records["moment"][silent] = _starts(shard, records["wave"][silent] + 1)
    records["moment"][~silent] = _first_uses_of_month(shard, alerts[~silent], rows, events)
    return Happenings(alerts["row"], records)


def of_high_risks(shard: Shard, rows: np.ndarray, first_number: int) -> Happenings:
    records = _at_end_of(shard, np.full(len(rows), shard.as_of), Occasion.HIGH_RISK, first_number)
    records["silent_after"] = _silent_after(shard, rows)
    return Happenings(rows, records)


def of_moves(shard: Shard, moves: Moves, model: SegmentModel) -> Happenings:
    """Those that a close or a model caused. One into a segment of high Recency is about a silence.

    High only means above the mean, which may be a few days. So such a move is dated when its subscriber is overdue.
    """
    is_move = (moves.before != NO_SEGMENT) & (moves.after != NO_SEGMENT)
    records, silent = _moves(shard, moves), is_move & _leads_to(moves, model, "R↑")
    records["silent_after"][silent] = _silent_after(shard, moves.rows[silent])
    records["wave"][silent] = np.maximum(overdue_days(shard, moves.rows[silent]), shard.as_of)
    records["moment"][silent] = _starts(shard, records["wave"][silent] + 1)
    return Happenings(moves.rows, records).take(is_move)


def of_bought_moves(
    shard: Shard, moves: Moves, model: SegmentModel, rows: np.ndarray, events: np.ndarray
) -> Happenings:
    """Those that purchases among `events` caused. A purchase begins no silence, so only low Recency counts."""
    bought = IS_PURCHASE[events["kind"]] & is_among(rows, moves.rows)
    records = _moves(shard, moves)
    records["wave"] = records["moment"] = 0
    np.maximum.at(records["moment"], moves.rows.searchsorted(rows[bought]), events["second"][bought])
    return Happenings(moves.rows, records).take(_leads_to(moves, model, "R↓"))


def of_inactivity(shard: Shard, lengths: list[int], previous_as_of: int) -> Iterator[Happenings]:
    """For each length in days: those whose silence reached it on one of the days that have just closed."""
    last_days = last_active_days(shard, np.arange(len(shard) if lengths else 0))
    for days in sorted(lengths):
        reached_on = last_days + days
        rows = np.flatnonzero((last_days > 0) & (reached_on > previous_as_of) & (reached_on <= shard.as_of))
        records = _at_end_of(shard, reached_on[rows], Occasion.INACTIVE)
        records["silent_after"] = last_days[rows]
        yield Happenings(rows, records)


def of_first_uses(rows: np.ndarray, events: np.ndarray) -> Happenings:
    """`events` are usage by subscribers who had none before."""
    rows, owners = np.unique(rows, return_inverse=True)
    records = np.zeros(len(rows), CANDIDATE)
    records["type"], records["risk"], records["moment"] = Occasion.NEW, np.nan, _NEVER
    np.minimum.at(records["moment"], owners, events["second"])
    return Happenings(rows, records)


def of_new_owners(shard: Shard, rows: np.ndarray) -> Happenings:
    """First uses that came before the record of their owner's activation. Only their day is known."""
    days = shard.days_used(rows)[0]
    records = np.zeros(len(rows), CANDIDATE)
    records["type"], records["risk"], records["moment"] = Occasion.NEW, np.nan, _starts(shard, days)
    return Happenings(rows, records).take((days > 0) & shard.is_present(rows))


def month_ends(months: np.ndarray) -> np.ndarray:
    return FIRST_DAY_OF_MONTH[months + 1] - 1


def _moves(shard: Shard, moves: Moves) -> np.ndarray:
    days = np.full(len(moves.rows), max(shard.as_of, 1))
    records = _at_end_of(shard, days, Occasion.SEGMENT_MOVE, moves.first_number)
    records["before"], records["after"] = moves.before, moves.after
    return records


def _at_end_of(shard: Shard, days: np.ndarray, occasion: Occasion, first_number: int = 0) -> np.ndarray:
    records = np.zeros(len(days), CANDIDATE)
    records["type"], records["number"], records["risk"] = occasion, first_number + np.arange(len(days)), np.nan
    records["wave"], records["moment"] = days, _starts(shard, days + 1)
    return records


def _silent_after(shard: Shard, rows: np.ndarray) -> np.ndarray:
    """The end of the last month of usage; with no zero month yet, the last active day that is closed."""
    standing = shard.standing(rows)
    lately = np.minimum(last_active_days(shard, rows), shard.as_of)
    return np.where(standing["zero_months"] > 0, month_ends(standing["last_month"]), np.maximum(lately, 1))


def _first_uses_of_month(shard: Shard, alerts: np.ndarray, rows: np.ndarray, events: np.ndarray) -> np.ndarray:
    """When each alert's month was first used: to the second by one of `events`, or else to the day."""
    history, days = shard.history(alerts["row"]), month_ends(alerts["month"])
    owners, entries = history.owners(), history.entries
    used = entries["used"] & (MONTH_OF_DAY[entries["day"]] == alerts["month"][owners])
    np.minimum.at(days, owners[used], entries["day"][used])

    theirs = np.flatnonzero(is_among(rows, alerts["row"]))
    places, events = alerts["row"].searchsorted(rows[theirs]), events.take(theirs)
    first = events["used"] & (events["day"] == days[places])
    seconds = np.full(len(alerts), _NEVER, np.uint32)
    np.minimum.at(seconds, places[first], events["second"][first])
    return np.where(seconds == _NEVER, _starts(shard, days), seconds)


def _starts(shard: Shard, days: np.ndarray) -> np.ndarray:
    return np.array([start_of(day, shard.rules.timezone) for day in days.tolist()], np.uint32)


def _leads_to(moves: Moves, model: SegmentModel, arrow: str) -> np.ndarray:
    return is_among(moves.after, np.array([segment.id for segment in model.segments if arrow in segment.signature]))
