"""Days on which a steady flow of events all but stopped. The feed's silence is not the subscribers'."""

from collections.abc import Iterator, Mapping
from statistics import median
from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from ebbwatch.models.calendar import date_of
from ebbwatch.models.events.kinds import IS_ACTIVITY, Kind

STEADY = 100  # events a day
USUAL_DAYS = 28
FEWEST_DAYS = 3
LONGEST_WEEKEND = 3  # days


class Flow(NamedTuple):
    """Events by day. Loads may repeat each other, so the true number lies between two counts.

    A day is judged by its `most`, against the `least` of the days before. So no repeat makes a hole.
    """

    least: np.ndarray
    most: np.ndarray


class Hole(NamedTuple):
    first_day: int
    last_day: int
    flow: str
    usual: int

    def __str__(self) -> str:
        first, last = date_of(self.first_day), date_of(self.last_day)
        days = f"on {first}" if first == last else f"from {first} to {last}"
        return f"{self.flow} had under a tenth of the usual {self.usual:,} events a day {days}"


def flows_by_kind(least: np.ndarray, most: np.ndarray) -> dict[str, Flow]:
    """Names the rows of two tables of counts by kind and day."""
    names = {kind: "usage" if kind is Kind.OTHER else kind.name.lower() for kind in Kind if IS_ACTIVITY[kind]}
    return {name: Flow(least[kind], most[kind]) for kind, name in names.items()}


def find_holes(flows: Mapping[str, Flow], after: int, through: int) -> list[Hole]:
    """Holes on the days after `after`, oldest first.

    A day's usual volume is the median of the 28 days before it, or of as many as the flow has.

    >>> sms = np.array([0, 200, 210, 190, 3, 0, 1, 0, 205])
    >>> [str(hole) for hole in find_holes({"sms": Flow(sms, sms)}, -1, 8)]
    ['sms had under a tenth of the usual 200 events a day from 1970-01-05 to 1970-01-08']
    """
    holes = (hole for name, flow in flows.items() for hole in _low_spells(name, flow, after, through))
    return sorted(hole for hole in holes if not _is_weekly(flows[hole.flow], hole))


def _low_spells(name: str, flow: Flow, after: int, through: int) -> Iterator[Hole]:
    steady = np.flatnonzero(flow.least[: max(through, 0)] >= STEADY)
    if len(steady) == 0 or (first := max(after, int(steady[0])) + 1) > through:
        return
    days = flow.most[first : through + 1]
    before = sliding_window_view(np.pad(flow.least, (USUAL_DAYS, 0))[first : USUAL_DAYS + through], USUAL_DAYS)
    spell_end = 0
    for at in np.flatnonzero(10 * days < before.max(axis=1)).tolist():
        recent = np.trim_zeros(before[at], "f").tolist() if at >= spell_end else []
        if len(recent) >= FEWEST_DAYS and (usual := median(recent)) >= STEADY and 10 * days[at] < usual:
            spell_end = at + int(np.append(10 * days[at:] >= usual, True).argmax())
            yield Hole(first + at, first + spell_end - 1, name, round(usual))


def _is_weekly(flow: Flow, spell: Hole) -> bool:
    """Whether each of its days is as quiet in other weeks. In a flow's first week, any weekend is taken to be."""
    start = int(flow.least.nonzero()[0][0])
    for day in range(spell.first_day, spell.last_day + 1):
        same_weekdays = flow.least[[each for each in range(day - USUAL_DAYS, spell.first_day, 7) if each >= start]]
        if len(same_weekdays) == 0:
            if spell.last_day - spell.first_day >= LONGEST_WEEKEND:
                return False
        elif (usual := np.median(same_weekdays)) >= STEADY / 2 and 10 * flow.most[day] < usual:
            return False
    return True
