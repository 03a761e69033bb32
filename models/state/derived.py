"""A log together with all that follows from it: each subscriber's sums, months with usage, and owners."""

from typing import NamedTuple

import numpy as np

from ebbwatch.models.arrays import grown
from ebbwatch.models.events.kinds import IS_ACCOUNT, Kind
from ebbwatch.models.rules import Rules
from ebbwatch.models.state.alerts import before_ending, on_rows
from ebbwatch.models.state.bitmaps import MonthBitmaps
from ebbwatch.models.state.changes import DERIVE_AGAIN, NO_ROWS
from ebbwatch.models.state.churn import alerts_of
from ebbwatch.models.state.entries import USED
from ebbwatch.models.state.fold import FOLDING, fold
from ebbwatch.models.state.log import Log
from ebbwatch.models.state.lrfmp import SUMS
from ebbwatch.models.state.months import derive_usage
from ebbwatch.models.state.owners import NEVER, Owners
from ebbwatch.models.state.sealing import sealed_months

GIVES_STATUS = IS_ACCOUNT & (np.arange(len(Kind)) != Kind.ATTRIBUTE)


class Folded(NamedTuple):
    results: np.ndarray  # for each entry that waited
    repeats: int
    new_bits: np.ndarray  # the places in `months` that were set
    unsure: np.ndarray  # rows, distinct and rising, that must be given to `derive_again`


class Derived:
    def __init__(self, log: Log) -> None:
        self.log = log
        self.sums = np.zeros(0, SUMS)
        self.months = MonthBitmaps()  # of each id's present owner
        self.owners = Owners()
        self._sealed = np.zeros(0, np.uint64)

    def cover(self, rows: int) -> None:
        self.sums = grown(self.sums, rows)
        self.months.cover(rows)
        self.log.cover(rows)
        self.owners.cover(rows)

    def fold(self, window_start: int, settled: int, genre_ranks: np.ndarray, *, keeps_all: bool = False) -> Folded:
        """Take in the entries that wait in the log."""
        log, waiting = self.log, self.log.entries[self.log.count : self.log.end]
        rows, kinds = (waiting["row"].copy(), waiting["kind"].copy()) if log.has_ranks else (NO_ROWS, NO_ROWS)
        log.index(log.end)
        given = (log.count, log.end, log.place_mask, *self.months.span, window_start, settled, keeps_all)
        job = np.array([(*given, log.count, log.count, log.counted, log.counted_rows, 0, 0)], FOLDING)
        results, new_bits = np.empty(len(waiting), np.uint8), np.empty(len(waiting), np.int64)
        while True:
            fold(
                *(job, log.entries, log.ranks, log.slots, log.chains, log.account_chains, self.owners.present),
                *(self.sums, self.months.words.reshape(-1), self._sealed, genre_ranks, results, new_bits),
            )
            if (at := job["at"][0]) == log.end:
                break
            if log.entries[at]["flags"] & USED and self.months.make_room(log.entries[at]["day"]):
                job["first_month"], job["month_count"] = self.months.span
            else:  # entries from there on are as they were, and no earlier one is in doubt
                rows, kinds = waiting["row"].copy(), waiting["kind"].copy()
                log.keep_ranks()
        *_, count, log.counted, log.counted_rows, repeats, marked = job.item()
        log.ranks[count : log.end] = 0
        log.count = log.end = count
        unsure = np.unique(rows[(results & DERIVE_AGAIN != 0) | GIVES_STATUS[kinds]]) if len(rows) else NO_ROWS
        return Folded(results, repeats, new_bits[:marked], unsure)

    def fold_stored(self, window_start: int, settled: int, genre_ranks: np.ndarray) -> None:
        """Take in a whole log, which was folded before."""
        self.derive_again(self.fold(window_start, settled, genre_ranks, keeps_all=True).unsure)
        self._sealed = sealed_months(self.log.kept)

    def derive_again(self, rows: np.ndarray) -> None:
        """Work out these subscribers' owners and months from all of their entries."""
        if len(rows) == 0:
            return
        before = self.owners.of(rows)["since"]
        self.owners.update(self.log, rows)
        since = self.owners.of(rows)["since"]
        self.months[rows], self.log.chains[rows] = derive_usage(self.log, rows, since, np.full(len(rows), NEVER))
        self.sums["stale"][rows[since != before]] = True

    def alerts(self, rows: np.ndarray, words: np.ndarray, rules: Rules, as_of: int) -> np.ndarray:
        """The sorted keys of the alerts that hold for these rising rows, given their present owners' `words`."""
        keys = alerts_of(words, rules, as_of, self.months.first_month)
        if not self.owners:
            return on_rows(keys, rows)
        former = self.owners.former_of(rows)
        earlier = before_ending(alerts_of(former["months"], rules, as_of), former["ended"])
        present = before_ending(keys, self.owners.of(rows)["ended"])
        return np.sort(np.concatenate([on_rows(present, rows), on_rows(earlier, former["row"])]), kind="stable")
