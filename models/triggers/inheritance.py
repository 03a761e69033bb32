"""Triggers that another namespace sent, for the one that a replay made from it."""

from dataclasses import dataclass, field

import numpy as np

from ebbwatch.models.triggers.activity import have_returned
from ebbwatch.models.triggers.arms import ARM, Arm
from ebbwatch.models.triggers.records import SENT, SENT_TO_HASH, SENT_TO_ROW, CancelCause, id_hashes, pairs, recast
from ebbwatch.models.triggers.sent import Sent
from ebbwatch.models.triggers.view import ShardView


@dataclass(frozen=True)
class Heritage:
    records: np.ndarray = field(default_factory=lambda: np.zeros(0, SENT_TO_HASH))
    arms: np.ndarray = field(default_factory=lambda: np.zeros(0, ARM))

    @staticmethod
    def of(view: ShardView, sent: Sent) -> "Heritage":
        past = sent.history()
        return Heritage(recast(past, SENT_TO_HASH, hash=id_hashes(view.shard, past["row"])), sent.arms.records)

    @staticmethod
    def joined(parts: "list[Heritage]") -> "Heritage":
        """Each trigger once, by hash and then by time. Of two copies, the cancelled one stays."""
        records = np.concatenate([part.records for part in parts])
        records = records[np.lexsort((records["open"], records["second"], records["hash"]))]
        is_copy = (records["hash"][1:] == records["hash"][:-1]) & (records["second"][1:] == records["second"][:-1])
        arms = np.unique(np.concatenate([part.arms for part in parts]))
        return Heritage(np.delete(records, np.flatnonzero(is_copy) + 1), arms)


class Adoption:
    """Gives subscribers their inherited triggers as they appear in the shard. Doing it twice changes nothing."""

    def __init__(self, view: ShardView, sent: Sent) -> None:
        self._view, self._sent = view, sent
        self.expect(Heritage())

    def expect(self, heritage: Heritage) -> None:
        self._heritage, self._rows_done = Heritage.joined([heritage]), 0

    def reindex(self) -> None:
        self._rows_done = 0

    @property
    def is_due(self) -> bool:
        return len(self._heritage.records) > 0 and self._rows_done < len(self._view.shard)

    def adopt(self) -> None:
        if not self.is_due:
            return
        shard, sent = self._view.shard, self._sent
        found = self._news_for(np.arange(self._rows_done, len(shard)))
        self._rows_done = len(shard)
        sent.arms.include(Arm(rule, action) for _, rule, action in self._heritage.arms.tolist())
        is_latest = np.diff(found["row"], append=-1) != 0
        latest, rows = found[is_latest], found["row"][is_latest]
        replaced = np.concatenate([recast(sent.latest.records[rows], SENT_TO_ROW, row=rows), found[~is_latest]])
        replaced["open"] = False
        sent.earlier.append(replaced[replaced["type"] > 0])
        sent.put(rows, recast(latest, SENT))
        sent.cancel(rows[have_returned(shard, rows, latest["silent_after"] * latest["open"])], CancelCause.RETURNED)
        sent.end(rows)

    def _news_for(self, rows: np.ndarray) -> np.ndarray:
        """`SENT_TO_ROW` records of the triggers that followed each subscriber's own latest, and their erasure."""
        records, hashes = self._heritage.records, id_hashes(self._view.shard, rows)
        owners, places = pairs(records["hash"], hashes)
        theirs = records[places]
        known_until = np.maximum(self._sent.latest.records["second"][rows], self._view.erasures.seconds(hashes))
        return recast(theirs, SENT_TO_ROW, row=rows[owners])[theirs["second"] > known_until[owners]]
