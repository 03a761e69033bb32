"""The exact part of the product: one shard's subscribers, their LRFMP and their churn alerts."""

from copy import deepcopy

import numpy as np

from ebbwatch.models.arrays import rising_set
from ebbwatch.models.calendar import last_closed_month
from ebbwatch.models.events.batch import EVENT, Events
from ebbwatch.models.events.kinds import IS_ACCOUNT, IS_PURCHASE, IS_USAGE, Service
from ebbwatch.models.events.numbering import Numbering
from ebbwatch.models.rules import Rules
from ebbwatch.models.state.alerts import NO_ALERTS
from ebbwatch.models.state.changes import CHANGED, DROPPED, STANDS, UNKNOWN_NAME, Change
from ebbwatch.models.state.churn import NO_DAY
from ebbwatch.models.state.derived import Derived, Folded
from ebbwatch.models.state.entries import COUNTS, DEAD, LOGGED, MARKS, VOID
from ebbwatch.models.state.genre_lists import GenreLists
from ebbwatch.models.state.log import Log
from ebbwatch.models.state.lrfmp import outdate_sums
from ebbwatch.models.state.months import ROW_OF_BIT
from ebbwatch.models.state.queries import ShardQueries
from ebbwatch.models.state.sealing import monthly_totals, sealable
from ebbwatch.models.state.staging import append_events

_MOST_EXPECTED = 100_000_000
_MOVES_SUMS = IS_PURCHASE | ~IS_USAGE
_NO_ENTRIES = np.zeros(0, LOGGED)


class Shard(ShardQueries):
    """The state is a function of the set of events. So a late event or a correction takes the same path as any
    other, and each step returns how the alerts that hold have changed."""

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
        (rows, folded), loads = self._fold_in(events, arrival_day), events.loads
        kinds, stands = events.records["kind"], folded.results & STANDS != 0
        counting = (events.records, rows) if stands.all() else (events.records.compress(stands), rows[stands])
        if not self.log.has_ranks:  # so there has been no load, correction or account record
            alerts = self._derive_and_announce(folded)
            return Change(rows, rows[_MOVES_SUMS.take(kinds)], rows[:0], alerts, folded.results, *counting)
        corrects = (folded.results & 7 == CHANGED) | IS_ACCOUNT.take(kinds)
        corrected = np.unique(rows[corrects])
        owners, last_used = self._derived.owners.of(corrected), self.days_used(corrected)[1]
        alerts = self._derive_and_announce(folded)
        revised = corrected if loads is None else rows[corrects | (loads > 0)]
        alerts["revealed"] = np.isin(alerts["row"], revised)
        spenders, ended = rows[corrects | _MOVES_SUMS.take(kinds)], self._ended_among(corrected, owners)
        silenced = corrected[self.days_used(corrected)[1] < last_used]
        return Change(
            rows, spenders, ended, alerts, folded.results, counting[0], counting[1], revised, corrected, silenced
        )

    def fill(self, events: Events) -> None:
        """`add` for a shard that has never been closed and that no engine follows, so nobody asks what changed."""
        assert self.as_of == NO_DAY
        if (results := self._screen(events, None)) is not None:
            events = events.take(np.flatnonzero(results == 0))
        self._derived.derive_again(self._fold_in(events, arrival_day=0)[1].unsure)

    def _fold_in(self, events: Events, arrival_day: int) -> tuple[np.ndarray, Folded]:
        """Returns each event's row too."""
        rows = self.subscribers.number(events.subscribers)
        self._derived.cover(len(self))
        self.arrivals.note(arrival_day, self.log.count, events.loads)
        append_events(self.log, events, rows, self.genre_lists, self.attribute_texts)
        folded = self._derived.fold(*self._terms)
        self.duplicates += folded.repeats
        return rows, folded

    def _derive_and_announce(self, folded: Folded) -> np.ndarray:
        if self.as_of == NO_DAY or len(folded.new_bits) + len(folded.unsure) == 0:
            self._derived.derive_again(folded.unsure)
            return NO_ALERTS
        rows = rising_set(np.concatenate([folded.new_bits >> ROW_OF_BIT, folded.unsure]))
        before = self._derived.alerts(rows, self.months.without(rows, folded.new_bits), self.rules, self.as_of)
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
        before, owners, last_used = self._alert_keys(rows), self._derived.owners.of(rows), self.days_used(rows)[1]
        if len(rows):
            self._rewrite(log, ~gone)
        alerts = self.announcer.difference(before, self._alert_keys(rows))
        alerts["revealed"] = True
        nothing = np.zeros(0, np.uint8), np.zeros(0, EVENT), rows[:0]
        silenced = rows[self.days_used(rows)[1] < last_used]
        return Change(rows, rows, self._ended_among(rows, owners), alerts, *nothing, rows, rows, silenced)

    def seal(self, today: int) -> bool:
        """Drop what is kept only for corrections and `unload`, once it is too old. True if a month was sealed."""
        if self.arrivals.settle(today) and not (self.log.kept["flags"] & (COUNTS | MARKS | VOID)).all():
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
    def _terms(self) -> tuple[int, int, np.ndarray]:
        return self._window_start, self.arrivals.settled, self.genre_lists.ranks
