"""Days on which a steady flow of events all but stopped. The feed's silence is not the subscribers'."""

from collections.abc import Mapping
from statistics import median
from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from ebbwatch.models.calendar import date_of

STEADY = 100  # events a day
USUAL_DAYS = 28
FEWEST_DAYS = 3


class Hole(NamedTuple):
    first_day: int
    last_day: int
    flow: str
    usual: int

    def __str__(self) -> str:
        first, last = date_of(self.first_day), date_of(self.last_day)
        days = f"on {first}" if first == last else f"from {first} to {last}"
        return f"{self.flow} had under a tenth of the usual {self.usual:,} events a day {days}"


def find_holes(flows: Mapping[str, np.ndarray], after: int, through: int) -> list[Hole]:
    """Holes on the days after `after`, oldest first. Each flow is a count of events, indexed by day.

    A day's usual volume is the median of the 28 days before it, or of as many as the flow has.

    >>> [str(hole) for hole in find_holes({"sms": np.array([0, 200, 210, 190, 3, 0, 205])}, -1, 6)]
    ['sms had under a tenth of the usual 200 events a day from 1970-01-05 to 1970-01-06']
    """
    return sorted(hole for flow, counts in flows.items() for hole in _holes_of(flow, counts, after, through))


def _holes_of(flow: str, counts: np.ndarray, after: int, through: int) -> list[Hole]:
    steady = np.flatnonzero(counts[: max(through, 0)] >= STEADY)
    if len(steady) == 0 or (first := max(after, int(steady[0])) + 1) > through:
        return []
    padded = np.concatenate([np.zeros(USUAL_DAYS, int), counts, np.zeros(max(through + 1 - len(counts), 0), int)])
    days = padded[USUAL_DAYS + first : USUAL_DAYS + through + 1]
    before = sliding_window_view(padded[first : USUAL_DAYS + through], USUAL_DAYS)
    holes: list[Hole] = []
    for at in np.flatnonzero(10 * days < before.max(axis=1)).tolist():
        if holes and first + at <= holes[-1].last_day:
            continue
        recent = before[at, before[at].nonzero()[0][0] :].tolist()
        if len(recent) >= FEWEST_DAYS and (usual := median(recent)) >= STEADY and 10 * days[at] < usual:
            length = int(np.append(10 * days[at:] >= usual, True).argmax())
            holes.append(Hole(first + at, first + at + length - 1, flow, round(usual)))
    return holes
