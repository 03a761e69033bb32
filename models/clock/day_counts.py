"""How many events an input partition has delivered on each day. It is the same for any order of arrival."""

from dataclasses import dataclass

import numpy as np

from ebbwatch.models.calendar import LAST_DAY
from ebbwatch.models.events.kinds import IS_ACTIVITY

WITNESSES = 10
"""How many of the latest event times are kept. The feed is as far as the earliest of those that it needs."""

KINDS, DAYS = int(np.flatnonzero(IS_ACTIVITY)[-1]) + 1, LAST_DAY + 1


@dataclass(frozen=True)
class DayCounts:
    """The cells that are not 0 in a table of events by kind and day."""

    steps: list[int]  # from each cell's place in the flattened table to the next one's
    counts: list[int]
    latest: list[int]  # the Unix times of the newest events, rising

    @property
    def places(self) -> np.ndarray:
        return np.cumsum(self.steps, dtype=np.int64)


class DayCounter:
    def __init__(self, start: DayCounts | None = None) -> None:
        start = start or DayCounts([], [], [])
        self._table = np.zeros(KINDS * DAYS, np.int64)
        self._table[start.places] = start.counts
        self._latest = np.array(start.latest, np.int64)

    def add(self, records: np.ndarray) -> None:
        """Purchases and usage only."""
        np.add.at(self._table, records["kind"] * np.int64(DAYS) + records["day"], 1)
        seconds = records["second"]
        later = seconds[seconds > self._latest[0]] if len(self._latest) == WITNESSES else seconds
        self._latest = np.sort(np.concatenate([self._latest, later]))[-WITNESSES:]

    def counts(self) -> DayCounts:
        places = np.flatnonzero(self._table != 0)
        return DayCounts(np.diff(places, prepend=0).tolist(), self._table[places].tolist(), self._latest.tolist())
