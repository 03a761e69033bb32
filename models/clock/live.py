"""How far a service's clock may go, given what its feed has delivered and the time on the wall."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from ebbwatch.models.calendar import LAST_DAY, date_of, day_at
from ebbwatch.models.clock.holes import USUAL_DAYS, Hole, find_holes
from ebbwatch.models.clock.strays import last_real_day
from ebbwatch.models.clock.tally import WITNESSES, Tally
from ebbwatch.models.events.kinds import IS_ACTIVITY, Kind
from ebbwatch.models.state.churn import NO_DAY

LONGEST_LEAP = 31
"""A close by hand further than this many days past the last event waits for `release`."""

STRAYS = "stray dates"

Released = Mapping[str, int]
"""By flow, the day through which an operator has accepted its silence."""


class Verdict(NamedTuple):
    day: int  # may be closed
    held: list[str]  # why no later day may
    releasable: Released  # what a release would accept


class Feed:
    """The stored tallies of a service's input partitions, by their names."""

    def __init__(self, partitions: Mapping[str, dict[str, Any]]) -> None:
        by_kind, self._flows = Tally().counts, {}
        for name, stored in partitions.items():
            places, counts = Tally.cells(stored)
            by_kind.reshape(-1)[places] += counts
            self._flows[f"partition {name}"] = np.bincount(places % (LAST_DAY + 1), counts).astype(np.int64)
        self._days = by_kind.sum(axis=0)
        self._flows |= flows_by_kind(by_kind)
        self._latest = sorted((second for stored in partitions.values() for second in stored["latest"]), reverse=True)

    @property
    def has_events(self) -> bool:
        return bool(self._latest)

    def events_after(self, day: int) -> int:
        return int(self._days[day + 1 :].sum())

    def closable(self, as_of: int, released: Released, now: float, grace_seconds: float, timezone: str) -> Verdict:
        """The last day whose end both the wall clock and the feed have passed by the grace."""
        witnesses = self._witnesses_needed()
        if len(self._latest) < witnesses:
            return Verdict(NO_DAY, [], {})
        reached = self._latest[witnesses - 1]
        frontier = day = day_at(min(now, reached) - grace_seconds, timezone) - 1

        holes = self.holes(as_of, frontier, released)
        held, releasable = (
            [f"hole: {hole}" for hole in holes],
            dict.fromkeys((hole.flow for hole in holes), frontier),
        )
        if holes:
            day = holes[0].first_day - 1
        last_real = last_real_day(self._days)
        if day_at(reached, timezone) > last_real >= max(released.get(STRAYS, NO_DAY), as_of):
            held.append(f"the {self.events_after(last_real):,} events after {date_of(last_real)} look like strays")
            day, releasable[STRAYS] = min(day, last_real - 1), frontier
        return Verdict(day, held, releasable)

    def holes(self, after: int, through: int, released: Released) -> list[Hole]:
        """A released flow starts afresh, so one that has ended for good holds nothing."""
        flows = {
            flow: counts * (np.arange(len(counts)) > released[flow]) if flow in released else counts
            for flow, counts in self._flows.items()
        }
        return find_holes(flows, after, through)

    def objection_to(self, day: int) -> str | None:
        """Why a close by hand through `day` should wait, if it should."""
        last = last_real_day(self._days)
        if day - last <= LONGEST_LEAP:
            return None
        return f"the close by hand through {date_of(day)} is {day - last} days past the last event, {date_of(last)}"

    def _witnesses_needed(self) -> int:
        """Never one, so that one stray date moves nothing; in a busy feed, not even a few."""
        busy_days = self._days[self._days > 0][-USUAL_DAYS:]
        return int(np.clip(np.median(busy_days) // 10, 2, WITNESSES)) if len(busy_days) else 2


def flows_by_kind(counts: np.ndarray) -> dict[str, np.ndarray]:
    """Names the rows of a table of counts by kind and day."""
    return {"usage" if kind is Kind.OTHER else kind.name.lower(): counts[kind] for kind in Kind if IS_ACTIVITY[kind]}
