"""The triggers that were sent. A subscriber's latest starts their cool-down, and is open until it is cancelled."""

from collections import Counter

import numpy as np
import polars as pl

from ebbwatch.models.arrays import grown, is_among
from ebbwatch.models.state.churn import Status
from ebbwatch.models.state.owners import NEVER
from ebbwatch.models.state.shard import Shard
from ebbwatch.models.triggers.activity import days_of, ends_silence, have_left, have_returned, is_first_use
from ebbwatch.models.triggers.arms import Arms
from ebbwatch.models.triggers.options import CANCEL
from ebbwatch.models.triggers.records import (
    NO_SILENCE,
    OCCASION_NAMES,
    SENT,
    SENT_TO_ROW,
    CancelCause,
    Occasion,
    SparseColumns,
    TrackedLog,
    id_hashes,
    iso_times,
    recast,
    rests_on,
)

GROUPS = ("contacted", "hold_out")
COUNTS = ("triggered", "returned")
_CAUSE_NAMES = pl.Series([cause.name.lower() if cause else None for cause in CancelCause])
_NO_TRIGGERS = pl.Series("triggers", [[]])


class Sent:
    """`messages` collects triggers and cancellations, in order."""

    _watched: np.ndarray  # by row: has an open trigger about a silence

    def __init__(self, shard: Shard) -> None:
        self._shard = shard
        self.latest, self.earlier, self.arms = SparseColumns(SENT), TrackedLog(SENT_TO_ROW), Arms()
        self.messages: list[pl.DataFrame] = []
        self.reindex()

    def cover(self, count: int) -> None:
        self._watched = grown(self._watched, count)

    def reindex(self) -> None:
        self._watched = _is_watched(self.latest.records)
        self._watched_count = int(self._watched.sum())
        self._totals, self._subscribers = _totals(self.latest.records), len(self.latest.in_use())

    def __len__(self) -> int:
        return self._subscribers + len(self.earlier.records)

    @property
    def groups(self) -> dict[str, dict[str, int]]:
        """Of the triggers about a silence: how many there were, and how many a return has ended."""
        return {
            group: dict(zip(COUNTS, counts, strict=True))
            for group, counts in zip(GROUPS, self._totals.T.tolist(), strict=True)
        }

    def history(self, rows: np.ndarray | None = None) -> np.ndarray:
        """`SENT_TO_ROW` records of these subscribers, or of all, by row and then by time."""
        rows = self.latest.in_use() if rows is None else np.unique(rows[self.latest.records["type"][rows] > 0])
        earlier = self.earlier.records[: None if len(rows) else 0]
        latest = recast(self.latest.records[rows], SENT_TO_ROW, row=rows)
        found = np.concatenate([earlier[np.isin(earlier["row"], rows, kind="table")], latest])
        return found[np.lexsort((found["second"], found["row"]))]

    def own_history(self, rows: np.ndarray) -> np.ndarray:
        """Without the triggers of an id's former owners."""
        past = self.history(rows)
        return past[days_of(past["second"], self._shard.rules.timezone) >= self._shard.owned_since(past["row"])]

    def by_rule_since(self, second: int) -> Counter[str]:
        past, arms = self.history(np.flatnonzero(self.latest.records["second"] >= second)), self.arms.by_key()
        return Counter(arms[key].rule for key in past["arm"][past["second"] >= second].tolist() if key in arms)

    def ids(self, rows: np.ndarray, seconds: np.ndarray) -> pl.Series:
        """A subscriber's triggers are a cool-down apart, so the time of sending tells them apart."""
        return f"{self._shard.service}:" + self._shard.ids(rows) + ":trigger:" + pl.Series(seconds).cast(pl.String)

    def described(self, rows: np.ndarray) -> pl.Series:
        """For look-ups: a list of each subscriber's triggers, oldest first."""
        if len(past := self.own_history(rows)) == 0:
            return _NO_TRIGGERS.new_from_index(0, len(rows))
        arms, keys = self.arms.by_key(), pl.Series(past["arm"])
        triggers = pl.struct(
            id=self.ids(past["row"], past["second"]),
            type=OCCASION_NAMES.gather(past["type"]),
            rule=_named(keys, {key: arm.rule for key, arm in arms.items()}),
            action=_named(keys, {key: arm.action for key, arm in arms.items()}),
            hold_out=pl.Series(past["hold_out"]),
            sent_at=iso_times(past["second"]),
            open=pl.Series(past["open"]),
            cancelled=_CAUSE_NAMES.gather(past["cause"]),
        )
        lists = pl.select(row=pl.Series(past["row"]), triggers=triggers).group_by("row").agg("triggers")
        found = pl.DataFrame({"row": rows.astype(np.int32)}).join(lists, "row", "left", maintain_order="left")
        return found["triggers"].fill_null([])

    def begin(self, rows: np.ndarray, triggers: np.ndarray) -> None:
        """Make these `SENT` records their subscribers' latest, in place of any that are open."""
        self.cancel(rows, CancelCause.REPLACED)
        before = self.latest.records[rows]
        records = recast(triggers, SENT, **{name: before[name] for name in COUNTS})
        _count(records, "triggered", records["silent_after"] != NO_SILENCE)
        self.earlier.append(recast(before, SENT_TO_ROW, row=rows)[before["type"] > 0])
        self.put(rows, records)

    def cancel(self, rows: np.ndarray, cause: CancelCause) -> None:
        """The triggers of these subscribers that are still open."""
        rows = np.unique(rows[self.latest.records["open"][rows]])
        if len(rows) == 0:
            return
        records = self.latest.records[rows]
        records["open"], records["cause"] = False, cause
        _count(records, "returned", np.full(len(rows), cause is CancelCause.RETURNED))
        self.put(rows, records)
        ids = self.ids(rows, records["second"])
        self.messages.append(
            pl.select(
                id=ids + ":cancelled",
                type=pl.lit("cancelled"),
                service=pl.lit(self._shard.service.value),
                subscriber_id=self._shard.ids(rows),
                action=pl.lit(CANCEL),
                hold_out=pl.Series(records["hold_out"]),
                cancels=ids,
                cause=pl.lit(cause.name.lower()),
            )
        )

    def watch(self, rows: np.ndarray, events: np.ndarray) -> None:
        """A return cancels a trigger about a silence."""
        if self._watched_count and len(places := np.flatnonzero(self._watched.take(rows))):
            rows, silent_after = rows[places], self.latest.records["silent_after"][rows[places]]
            self.cancel(rows[ends_silence(events.take(places), silent_after)], CancelCause.RETURNED)

    def retract(self, alerts: np.ndarray) -> None:
        self.cancel(alerts["row"][rests_on(self.latest.records[alerts["row"]], alerts)], CancelCause.RETRACTED)

    def retract_moves(self, rows: np.ndarray) -> None:
        """A correction has taken these subscribers out of their segments."""
        self.cancel(rows[self.latest.records["type"][rows] == Occasion.SEGMENT_MOVE], CancelCause.RETRACTED)

    def end(self, rows: np.ndarray) -> None:
        """Cancel the triggers of those who have left, or whose events have all been taken back."""
        rows = rows[self.latest.records["open"][rows]]
        rows = rows[have_left(self._shard, rows, self.latest.records[rows])]
        status = self._shard.standing(rows)["status"]
        is_barred, is_absent = self._shard.owned_since(rows) == NEVER, status == Status.ABSENT
        self.cancel(rows[status == Status.SWITCHED], CancelCause.SWITCHED)
        self.cancel(rows[is_absent & is_barred], CancelCause.EXCLUDED)
        self.cancel(rows[is_absent], CancelCause.RETRACTED)
        self.cancel(rows, CancelCause.TERMINATED)

    def revise(self, rows: np.ndarray) -> None:
        """Check open triggers against a revised history. It may hold a return, or an earlier first use."""
        silent = np.unique(rows[self._watched[rows]])
        returned = have_returned(self._shard, silent, self.latest.records["silent_after"][silent])
        self.cancel(silent[returned], CancelCause.RETURNED)
        rows = np.unique(rows[self.latest.records["type"][rows] == Occasion.NEW])
        self.cancel(rows[~is_first_use(self._shard, rows, self.latest.records[rows])], CancelCause.RETRACTED)

    def block(self, listed: np.ndarray) -> None:
        """Cancel the triggers of those whose hashes are on the do-not-contact list, which is sorted."""
        rows = np.flatnonzero(self.latest.records["open"])
        self.cancel(rows[is_among(id_hashes(self._shard, rows), listed)], CancelCause.DO_NOT_CONTACT)

    def put(self, rows: np.ndarray, records: np.ndarray) -> None:
        before, watched = self.latest.records[rows], _is_watched(records)
        self._totals += _totals(records) - _totals(before)
        self._subscribers += int((before["type"] == 0).sum())
        self._watched_count += int(watched.sum() - self._watched[rows].sum())
        self._watched[rows] = watched
        self.latest.put(rows, records)


def _is_watched(records: np.ndarray) -> np.ndarray:
    return records["open"] & (records["silent_after"] != NO_SILENCE)


def _named(keys: pl.Series, names: dict[int, str]) -> pl.Series:
    return keys.replace_strict(names, default=None, return_dtype=pl.String)


def _count(records: np.ndarray, name: str, counted: np.ndarray) -> None:
    records[name][np.arange(len(records)), records["hold_out"].astype(np.intp)] += counted


def _totals(records: np.ndarray) -> np.ndarray:
    return np.array([records[name].sum(axis=0, dtype=np.int64) for name in COUNTS])
