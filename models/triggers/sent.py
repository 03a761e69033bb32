"""Each subscriber's latest trigger: it starts their cool-down, and is open until it is cancelled."""

from enum import StrEnum

import numpy as np
import polars as pl

from ebbwatch.models.arrays import grown
from ebbwatch.models.state.erasures import Erasures
from ebbwatch.models.state.shard import Shard
from ebbwatch.models.triggers.options import CANCEL
from ebbwatch.models.triggers.records import (
    INHERITED,
    NO_SILENCE,
    SENT,
    TypedMarks,
    breaks_silence,
    id_hashes,
    is_activity,
    last_active_days,
    rests_on,
)

GROUPS = ("contacted", "hold_out")
COUNTS = ("triggered", "returned")


class CancelCause(StrEnum):
    """Why a trigger is cancelled."""

    RETURNED = "returned"
    RETRACTED = "retracted"
    ERASED = "erased"
    DO_NOT_CONTACT = "do_not_contact"
    REPLACED = "replaced"


class Sent:
    """`messages` collects triggers and cancellations, in order."""

    def __init__(self, shard: Shard) -> None:
        self._shard = shard
        self.marks = TypedMarks(SENT)
        self.messages: list[pl.DataFrame] = []
        self._open, self._open_count = np.zeros(0, bool), 0
        self._totals = _totals(self.marks.records)
        self._heritage, self._adopted_rows = np.zeros(0, INHERITED), 0

    def cover(self, count: int) -> None:
        self._open = grown(self._open, count)

    def reindex(self) -> None:
        records = self.marks.records
        self._open, self._totals, self._adopted_rows = records["open"].copy(), _totals(records), 0
        self._open_count = int(self._open.sum())

    @property
    def groups(self) -> dict[str, dict[str, int]]:
        """Of the triggers about a silence: how many there were, and how many a return has ended."""
        return {
            group: dict(zip(COUNTS, counts, strict=True))
            for group, counts in zip(GROUPS, self._totals.T.tolist(), strict=True)
        }

    def ids(self, rows: np.ndarray) -> pl.Series:
        """A cool-down parts any two triggers of a subscriber, so the second of sending is theirs alone."""
        seconds = pl.Series(self.marks.records["second"][rows]).cast(pl.String)
        return f"{self._shard.service}:" + self._shard.ids(rows) + ":trigger:" + seconds

    def begin(self, rows: np.ndarray, candidates: np.ndarray, hold_out: np.ndarray, now: float) -> None:
        self.cancel(rows, CancelCause.REPLACED)
        records = self.marks.records[rows]
        for name in ("moment", "silent_after", "month", "type"):
            records[name] = candidates[name]
        records["second"], records["hold_out"], records["open"] = int(now), hold_out, True
        _count(records, "triggered", records["silent_after"] != NO_SILENCE)
        self._put(rows, records)

    def cancel(self, rows: np.ndarray, cause: CancelCause) -> None:
        """The triggers of these subscribers that are still open."""
        rows = np.unique(rows[self._open[rows]])
        if len(rows) == 0:
            return
        records, ids = self.marks.records[rows], self.ids(rows)
        records["open"] = False
        _count(records, "returned", np.full(len(rows), cause is CancelCause.RETURNED))
        self._put(rows, records)
        self.messages.append(
            pl.select(
                id=ids + ":cancelled",
                type=pl.lit("cancelled"),
                service=pl.lit(self._shard.service.value),
                subscriber_id=self._shard.ids(rows),
                action=pl.lit(CANCEL),
                hold_out=pl.Series(records["hold_out"]),
                cancels=ids,
                cause=pl.lit(cause.value),
            )
        )

    def watch(self, rows: np.ndarray, events: np.ndarray) -> None:
        if self._open_count and len(places := np.flatnonzero(self._open[rows])):
            events = events.take(places)
            self._cancel_if_back(rows[places], events["day"] * is_activity(events))

    def retract(self, alerts: np.ndarray) -> None:
        self.cancel(alerts["row"][rests_on(self.marks.records[alerts["row"]], alerts)], CancelCause.RETRACTED)

    def block(self, listed: np.ndarray) -> None:
        """Cancel the triggers of those whose hashes are on the do-not-contact list."""
        rows = np.flatnonzero(self._open)
        self.cancel(rows[np.isin(id_hashes(self._shard, rows), listed)], CancelCause.DO_NOT_CONTACT)

    def bequest(self) -> np.ndarray:
        """`INHERITED` records, for a shard of another namespace."""
        rows = self.marks.in_use()
        records = np.zeros(len(rows), INHERITED)
        records["hash"], records["sent"] = id_hashes(self._shard, rows), self.marks.records[rows]
        return records

    def expect(self, heritage: np.ndarray) -> None:
        """Keep `INHERITED` records for `adopt`."""
        self._heritage, self._adopted_rows = latest_of(heritage), 0

    @property
    def has_heirs(self) -> bool:
        return len(self._heritage) > 0 and self._adopted_rows < len(self._shard)

    def adopt(self, erasures: Erasures) -> None:
        """Give the subscribers who have appeared their inherited triggers. Doing it twice changes nothing."""
        if not self.has_heirs:
            return
        rows, self._adopted_rows = np.arange(self._adopted_rows, len(self._shard)), len(self._shard)
        hashes = id_hashes(self._shard, rows)
        nearest = self._heritage.take(self._heritage["hash"].searchsorted(hashes), mode="clip")
        known_until = np.maximum(self.marks.records["second"][rows], erasures.seconds(hashes))
        newer = (nearest["hash"] == hashes) & (nearest["sent"]["second"] > known_until)
        self._put(rows[newer], nearest["sent"][newer])
        still_open = rows[newer & nearest["sent"]["open"]]
        self._cancel_if_back(still_open, last_active_days(self._shard, still_open))

    def _cancel_if_back(self, rows: np.ndarray, active_days: np.ndarray) -> None:
        self.cancel(rows[breaks_silence(self.marks.records[rows], active_days)], CancelCause.RETURNED)

    def _put(self, rows: np.ndarray, records: np.ndarray) -> None:
        self._totals += _totals(records) - _totals(self.marks.records[rows])
        self.marks.put(rows, records)
        self._open_count += int(records["open"].sum() - self._open[rows].sum())
        self._open[rows] = records["open"]


def latest_of(heritage: np.ndarray) -> np.ndarray:
    """One `INHERITED` record a subscriber, by hash. Of two copies of a trigger, the cancelled one."""
    sent = heritage["sent"]
    latest_first = heritage[np.lexsort((sent["open"], -sent["second"].astype(np.int64), heritage["hash"]))]
    return latest_first[np.unique(latest_first["hash"], return_index=True)[1]]


def _count(records: np.ndarray, name: str, counted: np.ndarray) -> None:
    records[name][np.arange(len(records)), records["hold_out"].astype(np.intp)] += counted


def _totals(records: np.ndarray) -> np.ndarray:
    return np.array([records[name].sum(axis=0, dtype=np.int64) for name in COUNTS])
