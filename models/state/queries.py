"""What a shard holds, and how it is read. `shard.py` has the steps that change it."""

from collections.abc import Iterator

import numpy as np
import polars as pl

from ebbwatch.models.arrays import Allocator, InMemory
from ebbwatch.models.calendar import LAST_DAY
from ebbwatch.models.events.kinds import Kind, Service
from ebbwatch.models.events.numbering import Numbering
from ebbwatch.models.rules import Rules
from ebbwatch.models.state.alerts import Announcer
from ebbwatch.models.state.arrivals import Arrivals
from ebbwatch.models.state.attributes import AttributeTexts
from ebbwatch.models.state.bitmaps import MonthBitmaps
from ebbwatch.models.state.churn import NO_DAY, Status, standing
from ebbwatch.models.state.counting import counted_rentals
from ebbwatch.models.state.derived import Derived
from ebbwatch.models.state.genre_lists import GenreLists
from ebbwatch.models.state.history import History, Rented
from ebbwatch.models.state.log import Log
from ebbwatch.models.state.lrfmp import lrfmp_from, lrfmp_to_segment, sums_of, window_start
from ebbwatch.models.state.owners import NEVER
from ebbwatch.models.state.profiles import profile_frame
from ebbwatch.models.state.reading import read_events

_BLOCK_ROWS = 1 << 15


class ShardQueries:
    """Columns indexed by a subscriber's row. Where `rows` is None, all rows are meant."""

    def __init__(self, service: Service, rules: Rules, allocator: Allocator = InMemory) -> None:
        self.service, self.rules, self._allocator = service, rules, allocator
        self.as_of = NO_DAY
        self.duplicates = 0  # events whose id was there already
        self.subscribers = Numbering()
        self.genre_lists, self.attribute_texts = GenreLists(), AttributeTexts()
        self.announcer, self.arrivals = Announcer(), Arrivals()
        self._derived = Derived(Log(allocator))

    def __len__(self) -> int:
        return len(self.subscribers)

    @property
    def _window_start(self) -> int:
        return window_start(self.as_of, self.rules.window_days)

    @property
    def log(self) -> Log:
        return self._derived.log

    @property
    def months(self) -> MonthBitmaps:
        return self._derived.months

    @property
    def owners(self) -> np.ndarray:
        """For `is_counted`."""
        return self._derived.owners.present

    @property
    def ended(self) -> np.ndarray:
        """Each row's day of termination, switch or exclusion; 0 where there is none."""
        return self._derived.owners.of(self._or_all(None))["ended"]

    @property
    def unloaded(self) -> set[int]:
        return set(self.arrivals.unloaded)

    @property
    def kept_events(self) -> int:
        return self.log.counted

    @property
    def nbytes(self) -> int:
        """About the size of a snapshot."""
        return 13 * self.log.count + 16 * len(self)

    def listed(self) -> np.ndarray:
        """The rows that have a profile: all but excluded lines, and ids without an event that counts."""
        return np.flatnonzero(self._endings(None) != Status.ABSENT)

    @property
    def listed_count(self) -> int:
        return self.log.counted_rows - int(np.count_nonzero(self.log.chains["counted"][self._derived.owners.excluded]))

    def is_present(self, rows: np.ndarray) -> np.ndarray:
        """Whether each has a profile, and has not been terminated or switched."""
        return self._endings(rows) == 0

    def _endings(self, rows: np.ndarray | None) -> np.ndarray:
        chosen, owners = slice(len(self)) if rows is None else rows, self._derived.owners
        endings = owners.present["ending"][chosen] if owners else np.uint16(0)
        return np.where(self.log.chains["counted"][chosen], endings, np.uint16(Status.ABSENT))

    def blocks(self, rows: np.ndarray | None = None) -> Iterator[np.ndarray]:
        """Rows, few enough at a time that their histories stay small."""
        rows = self._or_all(rows)
        return (rows[first : first + _BLOCK_ROWS] for first in range(0, len(rows), _BLOCK_ROWS))

    def history(self, rows: np.ndarray | None = None) -> History:
        """Of each id's present owner."""
        rows = self._or_all(rows)
        owners = self._derived.owners.of(rows)
        return self._history(rows, owners, np.full(len(rows), NEVER), self.months[rows])

    def history_of_ids(self, rows: np.ndarray) -> History:
        """Like `history`, with the events of the ids' former owners too."""
        owners = self._derived.owners.of(rows)
        owners["since"] = 0
        return self._history(rows, owners, np.full(len(rows), NEVER), self.months[rows])

    def owned_since(self, rows: np.ndarray) -> np.ndarray:
        """The first day of each id's present owner; 0 if it has had no other."""
        return self._derived.owners.of(rows)["since"]

    @property
    def sim_changes(self) -> np.ndarray:
        """`SIM_CHANGE` records of the ids that have replaced another, in order of row."""
        return self._derived.owners.sim_changes

    def former_owners(self) -> History:
        """Of those who held an id before it was recycled."""
        former = self._derived.owners.former
        return self._history(former["row"], former, former["until"], former["months"].copy())

    def _history(self, rows: np.ndarray, owners: np.ndarray, end_days: np.ndarray, months: np.ndarray) -> History:
        starts, entries = read_events(self.log, rows, owners["since"], end_days)
        endings = owners["ended"].astype(np.int32), owners["ending"].astype(np.uint8)
        return History(self.service, starts, entries, months, self.genre_lists.names, *endings)

    def rented(self, rows: np.ndarray | None = None) -> Rented:
        """Each rental's subscriber, as a place in `rows`, and its genres."""
        if rows is None:
            entries = self.log.kept if self.service is Service.VOD else self.log.entries[:0]
            return Rented(*counted_rentals(entries, self.owners), self.genre_lists.names)
        history = self.history(rows)
        is_rental = history.entries["kind"] == Kind.RENTAL
        return Rented(history.owners()[is_rental], history.entries["genres"][is_rental], self.genre_lists.names)

    def lrfmp(self, rows: np.ndarray | None = None) -> np.ndarray:
        return lrfmp_from(self._current_sums(rows), self.as_of)

    def lrfmp_to_segment(self, rows: np.ndarray | None = None) -> np.ndarray:
        return lrfmp_to_segment(self._current_sums(rows), self.as_of)

    def spend(self, rows: np.ndarray | None = None) -> np.ndarray:
        """Purchases less refunds, over the days that LRFMP covers."""
        return self._current_sums(rows)["millionths"] / 1e6

    def _current_sums(self, rows: np.ndarray | None) -> np.ndarray:
        """For reading at once: with no `rows`, it is no copy."""
        sums = self._derived.sums[: len(self)]
        for block in self.blocks(np.flatnonzero(sums["stale"]) if rows is None else rows[sums["stale"][rows]]):
            sums[block] = sums_of(self.history(block), self._window_start, LAST_DAY)
        return sums if rows is None else sums.take(rows)

    def days_used(self, rows: np.ndarray | None = None) -> tuple[np.ndarray, np.ndarray]:
        """The first and the last day with usage; 0 for never."""
        chains = self.log.chains[: len(self)] if rows is None else self.log.chains.take(rows)
        return chains["first_used"].astype(np.int32), chains["last_used"].astype(np.int32)

    def last_purchase_days(self, rows: np.ndarray) -> np.ndarray:
        """Among the days that LRFMP covers; 0 for none."""
        return self._current_sums(rows)["last"].astype(np.int32)

    def latest_days(self, rows: np.ndarray) -> np.ndarray:
        """The as-of day, or the day of the subscriber's last purchase where that is later."""
        return np.maximum(self._derived.sums["last"][rows].astype(np.int32), self.as_of)

    def standing(self, rows: np.ndarray | None = None) -> np.ndarray:
        standings = standing(self._month_words(rows), self.rules, self.as_of, self.months.first_month)
        endings = self._endings(rows)
        np.copyto(standings["status"], endings, "unsafe", endings > 0)
        return standings

    def alerts(self, rows: np.ndarray | None = None) -> np.ndarray:
        """The alerts that hold now. `rows` must be in rising order."""
        return self.announcer.describe(self._alert_keys(rows))

    def _alert_keys(self, rows: np.ndarray | None = None) -> np.ndarray:
        return self._derived.alerts(self._or_all(rows), self._month_words(rows), self.rules, self.as_of)

    def _month_words(self, rows: np.ndarray | None) -> np.ndarray:
        return self.months.words[: len(self)] if rows is None else self.months.words.take(rows, axis=0)

    def ids(self, rows: np.ndarray | None = None) -> pl.Series:
        names = self.subscribers.strings
        return (names if rows is None else names.take(rows)).to_series("subscriber_id")

    def attributes(self, rows: np.ndarray | None = None) -> pl.DataFrame:
        """A text column for each attribute that one of them has; no columns, and so no rows, if none has any."""
        rows = self._or_all(rows)
        return self.attribute_texts.frame(self.log, rows, self._derived.owners.of(rows)["since"])

    def profiles(self, rows: np.ndarray | None = None) -> pl.DataFrame:
        """Of all who are `listed`, unless rows are given."""
        rows = self.listed() if rows is None and self.listed_count < len(self) else rows
        columns = self.ids(rows), self.lrfmp(rows), self.standing(rows), self.spend(rows), *self.days_used(rows)
        return profile_frame(self.service, self.as_of, *columns)

    def _or_all(self, rows: np.ndarray | None) -> np.ndarray:
        return np.arange(len(self)) if rows is None else rows
