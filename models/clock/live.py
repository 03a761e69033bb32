"""How far a service's clock may go, given what its feed has delivered and the time on the wall."""

from collections import Counter
from collections.abc import Iterable, Mapping
from functools import cache
from typing import NamedTuple

import numpy as np

from ebbwatch.models.calendar import date_of, day_at, last_day_of
from ebbwatch.models.clock.day_counts import DAYS, KINDS, WITNESSES, DayCounts
from ebbwatch.models.clock.holes import USUAL_DAYS, Flow, Hole, find_holes, flows_by_kind
from ebbwatch.models.clock.outages import Outage
from ebbwatch.models.clock.regulars import first_month
from ebbwatch.models.clock.strays import last_real_day
from ebbwatch.models.events.kinds import IS_USAGE, Kind
from ebbwatch.models.state.churn import NO_DAY

LONGEST_LEAP = 31
"""A close by hand further than this many days past the last event waits for `release`."""

STRAYS, OUTAGES = "stray dates", "silent months"

Released = Mapping[str, int]
"""By flow, and for strays and outages: the day through which an operator has accepted them."""


class Closable(NamedTuple):
    day: int = NO_DAY  # may be closed
    wanted: int = NO_DAY  # could be closed if nothing held the clock
    held: tuple[str, ...] = ()  # why it cannot
    causes: tuple[str, ...] = ()  # the same, as keys of `Released`

    def held_at(self, day: int, cause: str, reason: str) -> "Closable":
        return Closable(min(self.day, day), self.wanted, (*self.held, reason), (*self.causes, cause))

    def before(self, outages: Iterable[Outage]) -> "Closable":
        """No further day of a month with an outage may close."""
        closable = self
        for outage in outages:
            if last_day_of(outage.month) <= self.wanted:
                closable = closable.held_at(last_day_of(outage.month - 1), OUTAGES, f"outage: {outage}")
        return closable


class LoadedVolume:
    """What all loads have delivered, by kind and day. Each load is given as the counts of its partitions."""

    def __init__(self, loads: Iterable[Iterable[DayCounts]] = ()) -> None:
        self.least, self.most, self.latest = _empty_table(), _empty_table(), Counter[int]()
        one_load = _empty_table().reshape(-1)
        for partitions in map(list, loads):
            places = np.concatenate([each.places for each in partitions])
            counts = [count for each in partitions for count in each.counts]
            np.add.at(one_load, places, counts)
            np.add.at(self.most.reshape(-1), places, counts)
            np.maximum.at(self.least.reshape(-1), places, one_load[places])
            one_load[places] = 0
            self.latest |= Counter(second for each in partitions for second in each.latest)


class FeedVolume:
    """All that a service has been given: by producers, for each input partition, and by loads."""

    def __init__(self, produced: Mapping[str, DayCounts], loaded: LoadedVolume) -> None:
        live, self._flows = _empty_table(), {}
        loaded_of = cache(lambda *kinds: loaded.most[list(kinds)].sum(axis=0))
        for name, counts in produced.items():
            kinds, days = np.divmod(counts.places, DAYS)
            live[kinds, days] += np.array(counts.counts, np.int64)
            own = np.bincount(days, counts.counts, DAYS).astype(np.int64)
            # A load may fill a partition's hole. But it sets no usual volume there, since it ends.
            self._flows[f"partition {name}"] = Flow(own, own + loaded_of(*np.flatnonzero(np.bincount(kinds))))
        least = live + loaded.least
        self._days = least.sum(axis=0)
        self._flows |= flows_by_kind(least, _with_stand_ins(live) + loaded.most)
        latest = [second for counts in produced.values() for second in counts.latest]
        self._latest = sorted([*latest, *loaded.latest.elements()], reverse=True)

    @property
    def has_events(self) -> bool:
        return bool(self._latest)

    @property
    def first_month(self) -> int:
        return first_month(self._days)

    def events_after(self, day: int) -> int:
        return int(self._days[day + 1 :].sum())

    def closable(self, as_of: int, released: Released, now: float, grace_seconds: float, timezone: str) -> Closable:
        """The last day whose end both the wall clock and the feed have passed by the grace."""
        witnesses = self._witnesses_needed()
        if len(self._latest) < witnesses:
            return Closable()
        reached = self._latest[witnesses - 1]
        frontier = last_day_past(min(now, reached), grace_seconds, timezone)
        closable = Closable(frontier, frontier)
        for hole in self._holes(as_of, frontier, released):
            closable = closable.held_at(hole.first_day - 1, hole.flow, f"hole: {hole}")
        last_real = last_real_day(self._days)
        if day_at(reached, timezone) > last_real >= max(released.get(STRAYS, NO_DAY), as_of):
            reason = f"the {self.events_after(last_real):,} events after {date_of(last_real)} look like strays"
            closable = closable.held_at(last_real - 1, STRAYS, reason)
        return closable

    def _holes(self, after: int, through: int, released: Released) -> list[Hole]:
        """A released flow starts afresh, so one that has ended for good holds nothing."""
        flows = {
            name: flow._replace(least=flow.least * (np.arange(DAYS) > released[name])) if name in released else flow
            for name, flow in self._flows.items()
        }
        return find_holes(flows, after, through)

    def objection_to(self, day: int, leap: int = LONGEST_LEAP) -> str | None:
        """Why a close by hand through `day` should wait, if it should."""
        last = last_real_day(self._days)
        if day - last <= leap:
            return None
        return f"the close by hand through {date_of(day)} is {day - last} days past the last event, {date_of(last)}"

    def _witnesses_needed(self) -> int:
        """Never one, so that one stray date moves nothing; in a busy feed, not even a few."""
        busy_days = self._days[self._days > 0][-USUAL_DAYS:]
        return int(np.clip(np.median(busy_days) // 10, 2, WITNESSES)) if len(busy_days) else 2


def last_day_past(moment: float, grace_seconds: float, timezone: str) -> int:
    """The last day that had ended by the grace at a Unix time."""
    return day_at(moment - grace_seconds, timezone) - 1


def _with_stand_ins(live: np.ndarray) -> np.ndarray:
    """Producers may state no kind of usage where the loaded history did, or the reverse. Its flow then goes on."""
    filled, is_usage = live.copy(), IS_USAGE[:KINDS]
    if live[Kind.OTHER].any():
        filled[is_usage & ~live.any(axis=1)] = live[Kind.OTHER]
    else:
        filled[Kind.OTHER] = live[is_usage].sum(axis=0)
    return filled


def _empty_table() -> np.ndarray:
    return np.zeros((KINDS, DAYS), np.int64)
