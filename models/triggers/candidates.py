"""What has happened lately and may yet become a trigger."""

import numpy as np

from ebbwatch.models.arrays import grown
from ebbwatch.models.state.shard import Shard
from ebbwatch.models.triggers.activity import ends_silence, have_left
from ebbwatch.models.triggers.records import CANDIDATE, Occasion, SparseColumns, rests_on

_SLOTS = {
    "alert_candidates": (Occasion.AT_RISK, Occasion.CHURNED, Occasion.REACTIVATED, Occasion.NEW),
    "risk_candidates": (Occasion.HIGH_RISK,),
    "move_candidates": (Occasion.SEGMENT_MOVE,),
    "inactive_candidates": (Occasion.INACTIVE,),
}


class Candidates:
    """A subscriber has one slot for each group of occasions. A newer candidate outdates the one that it replaces."""

    def __init__(self, shard: Shard) -> None:
        self._shard = shard
        self.slots = {name: SparseColumns(CANDIDATE) for name in _SLOTS}
        self.changes = 0
        self._pending, self._settled = np.zeros(0, bool), np.zeros(0, bool)
        self._asleep_until = np.zeros(0, np.uint32)
        self.subscribers = 0
        """How many have a candidate. Every batch asks, so it is not counted each time."""

    def cover(self, count: int) -> None:
        if count > len(self._pending):
            self._pending, self._settled = grown(self._pending, count), grown(self._settled, count)
            self._asleep_until = grown(self._asleep_until, len(self._pending))

    def reindex(self) -> None:
        self._pending = np.any([slot.records["type"] for slot in self.slots.values()], axis=0)
        self._settled, self._asleep_until = np.zeros_like(self._pending), np.zeros(len(self._pending), np.uint32)
        self.subscribers = int(self._pending.sum())
        self.changes += 1

    def __bool__(self) -> bool:
        return self.subscribers > 0

    def awake_rows(self, now: float) -> np.ndarray:
        rows = np.flatnonzero(self._pending[: len(self._shard) if self else 0])
        return rows[self._asleep_until[rows] <= now]

    def count_asleep(self, now: float) -> int:
        return int(np.count_nonzero(self._asleep_until[: len(self._shard) if self else 0] > now))

    def of(self, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """These subscribers' `CANDIDATE` records, and the row of each."""
        records = np.concatenate([slot.records.take(rows) for slot in self.slots.values()])
        held = np.flatnonzero(records["type"])
        return np.tile(rows, len(self.slots))[held], records.take(held)

    def add(self, rows: np.ndarray, records: np.ndarray) -> None:
        """All of them must belong in one slot."""
        if len(rows):
            name = next(name for name, occasions in _SLOTS.items() if records["type"][0] in occasions)
            self.slots[name].put(rows, records)
            self._settled[rows] = False
            self._recount(rows)

    def add_if_newer(self, rows: np.ndarray, records: np.ndarray) -> None:
        """They may be of any types. Of several for one slot, the last counts."""
        for name, occasions in _SLOTS.items():
            held = self.slots[name].records.take(rows)
            new = np.isin(records["type"], occasions) & (records["moment"] > held["moment"] * (held["type"] > 0))
            self.add(rows[new], records[new])

    def drop(self, rows: np.ndarray, types: np.ndarray) -> None:
        if len(rows):
            for slot in self.slots.values():
                slot.set(rows[slot.records["type"][rows] == types], type=Occasion.NONE)
            self._recount(rows)

    def sleep(self, rows: np.ndarray, until: np.ndarray) -> None:
        """Leave these subscribers out of `awake_rows` until a Unix time, or until their candidates change."""
        self._asleep_until[rows] = until

    def settle(self, rows: np.ndarray) -> None:
        """Mark these subscribers, and no others. One who gets a new candidate loses the mark."""
        self._settled[: len(self._shard)] = False
        self._settled[rows] = True

    def is_settled(self, rows: np.ndarray) -> np.ndarray:
        return self._settled[rows]

    def watch(self, rows: np.ndarray, events: np.ndarray) -> None:
        """A return makes a candidate about a silence untrue."""
        if self and len(places := np.flatnonzero(self._pending.take(rows))):
            rows, events = rows[places], events.take(places)
            for slot in self.slots.values():
                held = slot.records.take(rows)
                silent_after = held["silent_after"] * (held["type"] > 0) * ~held["lapsed"]
                self._lapse(slot, rows[ends_silence(events, silent_after)])

    def retract(self, alerts: np.ndarray) -> None:
        slot = self.slots["alert_candidates"]
        self._lapse(slot, alerts["row"][rests_on(slot.records[alerts["row"]], alerts)])

    def end(self, rows: np.ndarray) -> None:
        """Nothing is sent to those who have left, even if their id gets a new owner."""
        for slot in self.slots.values():
            held = rows[slot.records["type"][rows] > 0]
            self._lapse(slot, held[have_left(self._shard, held, slot.records[held])])

    def _lapse(self, slot: SparseColumns, rows: np.ndarray) -> None:
        if len(rows):
            slot.set(rows, lapsed=True)
            self._recount(rows)

    def _recount(self, rows: np.ndarray) -> None:
        rows = np.unique(rows)
        pending = np.any([slot.records["type"][rows] for slot in self.slots.values()], axis=0)
        self.subscribers += int(pending.sum() - self._pending[rows].sum())
        self._pending[rows], self._asleep_until[rows] = pending, 0
        self.changes += 1
