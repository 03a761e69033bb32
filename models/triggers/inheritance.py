"""Triggers that another namespace sent or had yet to send, for the one that a replay made from it."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np

from ebbwatch.models.triggers.activity import have_returned
from ebbwatch.models.triggers.arms import ARM, Arm
from ebbwatch.models.triggers.candidates import Candidates
from ebbwatch.models.triggers.records import (
    CANDIDATE,
    CANDIDATE_OF_HASH,
    RECENT_SECONDS,
    SENT,
    SENT_TO_HASH,
    SENT_TO_ROW,
    CancelCause,
    id_hashes,
    pairs,
    recast,
)
from ebbwatch.models.triggers.sent import Sent
from ebbwatch.models.triggers.view import ShardView


@dataclass(frozen=True)
class Heritage:
    records: np.ndarray = field(default_factory=lambda: np.zeros(0, SENT_TO_HASH))
    arms: np.ndarray = field(default_factory=lambda: np.zeros(0, ARM))
    waiting: np.ndarray = field(default_factory=lambda: np.zeros(0, CANDIDATE_OF_HASH))

    @staticmethod
    def of(view: ShardView, sent: Sent, candidates: Candidates) -> "Heritage":
        past, (rows, waiting) = sent.history(), candidates.of(candidates.awake_rows(math.inf))
        return Heritage(
            recast(past, SENT_TO_HASH, hash=id_hashes(view.shard, past["row"])),
            sent.arms.records,
            recast(waiting, CANDIDATE_OF_HASH, hash=id_hashes(view.shard, rows))[~waiting["lapsed"]],
        )

    def share(self, owns: Callable[[np.ndarray], np.ndarray]) -> "Heritage":
        """That of the subscribers whose hashes `owns` accepts."""
        return Heritage(self.records[owns(self.records["hash"])], self.arms, self.waiting[owns(self.waiting["hash"])])

    @staticmethod
    def joined(parts: "list[Heritage]") -> "Heritage":
        """Each trigger once, by hash and then by time. Of two copies, the cancelled one stays."""
        records = np.concatenate([part.records for part in parts])
        records = records[np.lexsort((records["open"], records["second"], records["hash"]))]
        is_copy = (records["hash"][1:] == records["hash"][:-1]) & (records["second"][1:] == records["second"][:-1])
        arms = np.unique(np.concatenate([part.arms for part in parts]))
        waiting = np.concatenate([part.waiting for part in parts])
        waiting = waiting[np.lexsort((waiting["moment"], waiting["hash"]))]
        return Heritage(np.delete(records, np.flatnonzero(is_copy) + 1), arms, waiting)


class Adoption:
    """Gives subscribers their inherited triggers as they appear in the shard. Doing it twice changes nothing."""

    def __init__(self, view: ShardView, sent: Sent, candidates: Candidates) -> None:
        self._view, self._sent, self._candidates = view, sent, candidates
        self.expect(Heritage())

    def expect(self, heritage: Heritage) -> None:
        self._heritage, self._rows_done = Heritage.joined([heritage]), 0

    def reindex(self) -> None:
        self._rows_done = 0

    @property
    def is_due(self) -> bool:
        heritage = self._heritage
        return len(heritage.records) + len(heritage.waiting) > 0 and self._rows_done < len(self._view.shard)

    def adopt(self, now: float) -> None:
        if self.is_due:
            rows = np.arange(self._rows_done, len(self._view.shard))
            self._rows_done, hashes = len(self._view.shard), id_hashes(self._view.shard, rows)
            self._adopt_sent(self._news_for(rows, hashes))
            self._adopt_waiting(rows, hashes, now)

    def _adopt_waiting(self, rows: np.ndarray, hashes: np.ndarray, now: float) -> None:
        """They are judged like any candidate, so one that has been sent since, or is untrue here, is dropped."""
        owners, places = pairs(self._heritage.waiting["hash"], hashes)
        theirs = recast(self._heritage.waiting[places], CANDIDATE)
        is_news = theirs["moment"] > np.maximum(self._view.erasures.seconds(hashes)[owners], now - RECENT_SECONDS)
        self._candidates.add_if_newer(rows[owners][is_news], theirs[is_news])

    def _adopt_sent(self, found: np.ndarray) -> None:
        shard, sent = self._view.shard, self._sent
        sent.arms.include(Arm(rule, action) for _, rule, action in self._heritage.arms.tolist())
        is_latest = np.diff(found["row"], append=-1) != 0
        latest, rows = found[is_latest], found["row"][is_latest]
        replaced = np.concatenate([recast(sent.latest.records[rows], SENT_TO_ROW, row=rows), found[~is_latest]])
        replaced["open"] = False
        sent.earlier.append(replaced[replaced["type"] > 0])
        sent.put(rows, recast(latest, SENT))
        sent.cancel(rows[have_returned(shard, rows, latest["silent_after"] * latest["open"])], CancelCause.RETURNED)
        sent.end(rows)

    def _news_for(self, rows: np.ndarray, hashes: np.ndarray) -> np.ndarray:
        """`SENT_TO_ROW` records of the triggers that followed each subscriber's own latest, and their erasure."""
        records = self._heritage.records
        owners, places = pairs(records["hash"], hashes)
        theirs = records[places]
        known_until = np.maximum(self._sent.latest.records["second"][rows], self._view.erasures.seconds(hashes))
        return recast(theirs, SENT_TO_ROW, row=rows[owners])[theirs["second"] > known_until[owners]]
