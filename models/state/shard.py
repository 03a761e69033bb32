"""The exact part of the product: one shard's subscribers, their LRFMP and their churn alerts."""

from collections.abc import Iterator
from copy import deepcopy

import numpy as np
import polars as pl

from ebbwatch.models.arrays import Allocator, InMemory
from ebbwatch.models.calendar import LAST_DAY, last_closed_month
from ebbwatch.models.events.batch import EVENT, Events
from ebbwatch.models.events.kinds import IS_ACCOUNT, IS_PURCHASE, IS_USAGE, Kind, Service
from ebbwatch.models.events.numbering import Numbering
from ebbwatch.models.rules import Rules
from ebbwatch.models.state.alerts import NO_ALERTS, Announcer
from ebbwatch.models.state.arrivals import Arrivals
from ebbwatch.models.state.attributes import AttributeTexts
from ebbwatch.models.state.changes import CHANGED, DROPPED, STANDS, UNKNOWN_NAME, Change
from ebbwatch.models.state.churn import NO_DAY, Status, standing
from ebbwatch.models.state.derived import Derived, Folded
from ebbwatch.models.state.entries import COUNTS, DEAD, LOGGED
from ebbwatch.models.state.genre_lists import GenreLists
from ebbwatch.models.state.history import History, Rented
from ebbwatch.models.state.log import Log
from ebbwatch.models.state.lrfmp import lrfmp_from, lrfmp_to_segment, outdate_sums, sums_of, window_start
from ebbwatch.models.state.months import ROW_OF_BIT, flip
from ebbwatch.models.state.owners import NEVER
from ebbwatch.models.state.profiles import profile_frame
from ebbwatch.models.state.reading import read_events
from ebbwatch.models.state.sealing import monthly_totals, sealable
from ebbwatch.models.state.staging import append_events

_BLOCK_ROWS = 1 << 15
_MOST_EXPECTED = 100_000_000
_MOVES_SUMS = IS_PURCHASE | ~IS_USAGE
_NO_ENTRIES = np.zeros(0, LOGGED)


class Shard:
    """Columns indexed by a subscriber's row. The state is a function of the set of events, so a late event or a
    correction takes the same path as any other, and each step returns how the alerts that hold have changed."""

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

    # Steps

    def add(self, events: Events, arrival_day: int, dropped: np.ndarray | None = None) -> Change:
        """`dropped` is a mask of events to leave out."""
        results = self._screen(events, dropped)
        if results is None:
            return self._add(events, arrival_day)
        taken = np.flatnonzero(results == 0)
        change = self._add(events.take(taken), arrival_day)
        results[taken] = change.results
        return change._replace(results=results)

    def _screen(self, events: Events, dropped: np.ndarray | None) -> np.ndarray | None:
        """The results of the events that must leave no trace, and 0 for the others. None if there are none."""
        if events.versions is None and dropped is None:
            return None
        results = np.zeros(len(events), np.uint8)
        if events.versions is not None:
            results[self.attribute_texts.admit(events)] = UNKNOWN_NAME
            results[np.isin(events.versions["load"], self.arrivals.unloaded)] = DROPPED
        if dropped is not None:
            results[dropped] = DROPPED
        return results if results.any() else None

    def _add(self, events: Events, arrival_day: int) -> Change:
        rows, loads = self.subscribers.number(events.subscribers), events.loads
        self._derived.cover(len(self))
        self.arrivals.note(arrival_day, self.log.count, loads)
        append_events(self.log, events, rows, self.genre_lists, self.attribute_texts)
        folded = self._derived.fold(*self._terms)
        self.duplicates += folded.repeats
        kinds, stands = events.records["kind"], folded.results & STANDS != 0
        counting = (events.records, rows) if stands.all() else (events.records.compress(stands), rows[stands])
        if not self.log.has_ranks:  # so there has been no load, correction or account record
            alerts = self._derive_and_announce(folded)
            return Change(rows, rows[_MOVES_SUMS.take(kinds)], rows[:0], alerts, folded.results, *counting)
        corrects = (folded.results & 7 == CHANGED) | IS_ACCOUNT.take(kinds)
        corrected = np.unique(rows[corrects])
        owners, alerts = self._derived.owners.of(corrected), self._derive_and_announce(folded)
        revised = corrected if loads is None else rows[corrects | (loads > 0)]
        alerts["revealed"] = np.isin(alerts["row"], revised)
        spenders, ended = rows[corrects | _MOVES_SUMS.take(kinds)], self._ended_among(corrected, owners)
        return Change(rows, spenders, ended, alerts, folded.results, counting[0], counting[1], revised)

    def _derive_and_announce(self, folded: Folded) -> np.ndarray:
        if self.as_of == NO_DAY or len(folded.new_bits) + len(folded.unsure) == 0:
            self._derived.derive_again(folded.unsure)
            return NO_ALERTS
        owners = folded.new_bits >> ROW_OF_BIT
        rows = np.unique(np.concatenate([owners, folded.unsure]))
        months = self._derived.months[rows]
        flip(months, folded.new_bits + (rows.searchsorted(owners) - owners << ROW_OF_BIT))
        before = self._derived.alerts(rows, months, self.rules, self.as_of)
        self._derived.derive_again(folded.unsure)
        return self.announcer.difference(before, self._alert_keys(rows))

    def _ended_among(self, rows: np.ndarray, owners_before: np.ndarray) -> np.ndarray:
        return rows[~self.is_present(rows) | (self._derived.owners.of(rows)["since"] != owners_before["since"])]

    def close(self, day: int) -> np.ndarray:
        """Take `day` as complete. An earlier day than the as-of day changes nothing."""
        is_new_month = last_closed_month(day) > last_closed_month(self.as_of)
        before = self._alert_keys() if is_new_month else None
        self.as_of = max(self.as_of, day)
        if self.rules.window_days:
            outdate_sums(self._derived.sums[: len(self)], self._window_start)
        return NO_ALERTS if before is None else self.announcer.difference(before, self._alert_keys())

    def unload(self, load: int) -> Change | None:
        """Take a load back, with any of it that is still to come. None if it is too old for that."""
        if load not in self.arrivals.unloaded:
            if load <= self.arrivals.settled:
                return None
            self.arrivals.unloaded.append(load)
        log = self.log
        gone = log.ranks["load"][: log.count] == load if log.has_ranks else np.zeros(log.count, bool)
        rows = np.unique(log.kept["row"][gone]).astype(np.int32)
        before, owners = self._alert_keys(rows), self._derived.owners.of(rows)
        if len(rows):
            self._rewrite(log, ~gone)
        alerts = self.announcer.difference(before, self._alert_keys(rows))
        alerts["revealed"] = True
        nothing = np.zeros(0, np.uint8), np.zeros(0, EVENT), rows[:0]
        return Change(rows, rows, self._ended_among(rows, owners), alerts, *nothing, rows)

    def seal(self, today: int) -> bool:
        """Drop what is kept only for corrections and `unload`, where it is too old. Returns if a month was sealed."""
        if self.arrivals.settle(today) and self.log.count > np.count_nonzero(self.log.kept["flags"] & COUNTS):
            self._rewrite(self.log, np.ones(self.log.count, bool))  # which finds the versions that are now dead
        old = self.arrivals.old_entries(today, self.log.count)
        if self.service is Service.VOD or old == 0:
            return False
        rolled = sealable(self.log, old, self.arrivals.settled, last_closed_month(self.as_of))
        if rolled.any():
            entries = self.log.kept.compress(rolled)
            totals = monthly_totals(entries, entries["day"] < self._derived.owners.of(entries["row"])["since"])
            self._rewrite(self.log, ~rolled, totals)
        return bool(rolled.any())

    def erase(self, rows: np.ndarray) -> np.ndarray:
        """Remove subscribers. Later rows move up; returns which of the old rows stay."""
        stays = np.ones(len(self), bool)
        stays[rows] = False
        new_rows = np.where(stays, np.cumsum(stays) - 1, -1).astype(np.int32)
        names, self.subscribers = self.subscribers.strings.take(stays), Numbering()
        self.subscribers.number(names)
        self.announcer.renumber(new_rows)
        entries = self.log.kept
        kept = stays[entries["row"]]
        entries["row"] = new_rows[entries["row"]]
        self._rewrite(self.log, kept)
        return stays

    def copy(self, rules: Rules, as_of: int, kept: np.ndarray | None = None) -> "Shard":
        """The same events, or a mask of the log's, under other rules or on another day. Nothing is announced."""
        shard = Shard(self.service, rules)
        shard.as_of, shard.duplicates, shard.arrivals = as_of, self.duplicates, deepcopy(self.arrivals)
        shard.subscribers.number(self.subscribers.strings)
        shard.genre_lists, shard.attribute_texts = GenreLists(self.genre_lists.names), self.attribute_texts
        shard._rewrite(self.log, np.ones(self.log.count, bool) if kept is None else kept)
        return shard

    def _rewrite(self, old: Log, kept: np.ndarray, totals: np.ndarray = _NO_ENTRIES) -> None:
        """Start a new log with `totals` and the kept entries, and derive everything again."""
        kept, log = kept & (old.kept["flags"] & DEAD == 0), Log(self._allocator)
        places = log.append(len(totals))
        log.entries[places] = totals
        places = log.append_from(old, kept)
        self.attribute_texts = self.attribute_texts.only_of(log.entries[places])
        self.arrivals.follow(kept, len(totals))
        old.drop_index()
        self._derived = Derived(log)
        self.fold_stored()

    def fold_stored(self) -> None:
        """After the log was filled with stored entries."""
        self._derived.cover(len(self))
        self._derived.fold_stored(*self._terms)
        if len(self.attribute_texts.texts):
            self.attribute_texts.note_names(self.log.kept)

    def expect(self, times: float) -> None:
        """Make room for so many times the events so far. Growing step by step would copy and index them often."""
        more = min(int(times * self.log.count), _MOST_EXPECTED)
        self.log.reserve(more)
        self.log.index(self.log.count + more)

    @property
    def _window_start(self) -> int:
        return window_start(self.as_of, self.rules.window_days)

    @property
    def _terms(self) -> tuple[int, int, np.ndarray]:
        return self._window_start, self.arrivals.settled, self.genre_lists.ranks

    # Reading. Where `rows` is None, all rows are meant.

    @property
    def log(self) -> Log:
        return self._derived.log

    @property
    def months(self) -> np.ndarray:
        return self._derived.months[: len(self)]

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
        return np.flatnonzero(self._endings(self._or_all(None)) != Status.ABSENT)

    @property
    def listed_count(self) -> int:
        return self.log.counted_rows - int(np.count_nonzero(self.log.chains["counted"][self._derived.owners.excluded]))

    def is_present(self, rows: np.ndarray) -> np.ndarray:
        """Whether each has a profile, and has not been terminated or switched."""
        return self._endings(rows) == 0

    def _endings(self, rows: np.ndarray) -> np.ndarray:
        return np.where(self.log.chains["counted"][rows], self._derived.owners.of(rows)["ending"], Status.ABSENT)

    def blocks(self, rows: np.ndarray | None = None) -> Iterator[np.ndarray]:
        """Rows, few enough at a time that their histories stay small."""
        rows = self._or_all(rows)
        return (rows[first : first + _BLOCK_ROWS] for first in range(0, len(rows), _BLOCK_ROWS))

    def history(self, rows: np.ndarray | None = None) -> History:
        """Of each id's present owner."""
        rows = self._or_all(rows)
        owners = self._derived.owners.of(rows)
        return self._history(rows, owners, np.full(len(rows), NEVER), self._derived.months[rows])

    def history_of_ids(self, rows: np.ndarray) -> History:
        """Like `history`, with the events of the ids' former owners too."""
        owners = self._derived.owners.of(rows)
        owners["since"] = 0
        return self._history(rows, owners, np.full(len(rows), NEVER), self._derived.months[rows])

    def owned_since(self, rows: np.ndarray) -> np.ndarray:
        """The first day of each id's present owner; 0 if it has had no other."""
        return self._derived.owners.of(rows)["since"]

    def former_owners(self) -> History:
        """Of those who held an id before it was recycled."""
        former = self._derived.owners.former
        return self._history(former["row"], former, former["until"], former["months"].copy())

    def _history(self, rows: np.ndarray, owners: np.ndarray, end_days: np.ndarray, months: np.ndarray) -> History:
        starts, entries = read_events(self.log, rows, owners["since"], end_days)
        endings = owners["ended"].astype(np.int32), owners["ending"].astype(np.uint8)
        return History(self.service, starts, entries, months, self.genre_lists.names, *endings)

    def counted(self) -> np.ndarray:
        """The log's entries that count for present owners, in order of arrival."""
        entries = self.log.kept
        if not self.log.has_ranks:
            return entries
        is_own = entries["day"] >= self._derived.owners.of(entries["row"])["since"]
        return entries.compress(is_own & (entries["flags"] & COUNTS != 0) & ~IS_ACCOUNT[entries["kind"]])

    def rented(self, rows: np.ndarray | None = None) -> Rented:
        """Each rental's subscriber, as a place in `rows`, and its genres."""
        if rows is None:
            entries = self.counted()
            owners, genres = entries["row"], entries["detail"]
        else:
            history = self.history(rows)
            entries, owners, genres = history.entries, history.owners(), history.entries["genres"]
        if not (is_rental := entries["kind"] == Kind.RENTAL).all():
            owners, genres = owners[is_rental], genres[is_rental]
        return Rented(owners, genres, self.genre_lists.names)

    def lrfmp(self, rows: np.ndarray | None = None) -> np.ndarray:
        return lrfmp_from(self._current_sums(rows), self.as_of)

    def lrfmp_to_segment(self, rows: np.ndarray | None = None) -> np.ndarray:
        return lrfmp_to_segment(self._current_sums(rows), self.as_of)

    def spend(self, rows: np.ndarray | None = None) -> np.ndarray:
        """Purchases less refunds, over the days that LRFMP covers."""
        return self._current_sums(rows)["millionths"] / 1e6

    def _current_sums(self, rows: np.ndarray | None) -> np.ndarray:
        rows, sums = self._or_all(rows), self._derived.sums
        for block in self.blocks(rows[sums["stale"][rows]]):
            sums[block] = sums_of(self.history(block), self._window_start, LAST_DAY)
        return sums.take(rows)

    def days_used(self, rows: np.ndarray | None = None) -> tuple[np.ndarray, np.ndarray]:
        """The first and the last day with usage; 0 for never."""
        chains = self.log.chains.take(self._or_all(rows))
        return chains["first_used"].astype(np.int32), chains["last_used"].astype(np.int32)

    def last_purchase_days(self, rows: np.ndarray) -> np.ndarray:
        """Among the days that LRFMP covers; 0 for none."""
        return self._current_sums(rows)["last"].astype(np.int32)

    def latest_days(self, rows: np.ndarray) -> np.ndarray:
        """The as-of day, or the day of the subscriber's last purchase where that is later."""
        return np.maximum(self._derived.sums["last"][rows].astype(np.int32), self.as_of)

    def standing(self, rows: np.ndarray | None = None) -> np.ndarray:
        standings = standing(self.months if rows is None else self._derived.months[rows], self.rules, self.as_of)
        endings = self._endings(self._or_all(rows))
        np.copyto(standings["status"], endings, "unsafe", endings > 0)
        return standings

    def alerts(self, rows: np.ndarray | None = None) -> np.ndarray:
        """The alerts that hold now. `rows` must be in rising order."""
        return self.announcer.describe(self._alert_keys(rows))

    def _alert_keys(self, rows: np.ndarray | None = None) -> np.ndarray:
        months = self.months if rows is None else self._derived.months[rows]
        return self._derived.alerts(self._or_all(rows), months, self.rules, self.as_of)

    def ids(self, rows: np.ndarray | None = None) -> pl.Series:
        names = self.subscribers.strings
        return (names if rows is None else names.take(rows)).to_series("subscriber_id")

    def attributes(self, rows: np.ndarray | None = None) -> pl.DataFrame:
        """A text column for each attribute that one of them has; no columns, and so no rows, if none has any."""
        rows = self._or_all(rows)
        return self.attribute_texts.frame(self.log, rows, self._derived.owners.of(rows)["since"])

    def profiles(self, rows: np.ndarray | None = None) -> pl.DataFrame:
        """Of all who are `listed`, unless rows are given."""
        rows = self.listed() if rows is None else rows
        columns = self.ids(rows), self.lrfmp(rows), self.standing(rows), self.spend(rows), *self.days_used(rows)
        return profile_frame(self.service, self.as_of, *columns)

    def _or_all(self, rows: np.ndarray | None) -> np.ndarray:
        return np.arange(len(self)) if rows is None else rows
