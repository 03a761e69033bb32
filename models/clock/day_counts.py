"""How many events an input partition has delivered on each day. It is the same for any order of arrival."""

from dataclasses import dataclass

import numpy as np

from ebbwatch.models.calendar import LAST_DAY
from ebbwatch.models.compiled import kernel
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
        self._places: np.ndarray | None = start.places  # of the cells that are not 0, unless those have changed
        self._latest = np.array([*[-1] * WITNESSES, *start.latest][-WITNESSES:], np.int64)

    def add(self, records: np.ndarray) -> None:
        """Account records do not count."""
        if _count(records, self._table, self._latest):
            self._places = None

    def counts(self) -> DayCounts:
        places = self._places = np.flatnonzero(self._table != 0) if self._places is None else self._places
        latest = self._latest[self._latest >= 0].tolist()
        return DayCounts(np.diff(places, prepend=0).tolist(), self._table[places].tolist(), latest)


@kernel
def _count(records: np.ndarray, table: np.ndarray, latest: np.ndarray) -> bool:
    """Returns whether a cell was 0 before. It goes from the last record back, so that few enter `latest`."""
    is_new = False
    for at in range(len(records) - 1, -1, -1):
        event = records[at]
        if IS_ACTIVITY[event.kind]:
            is_new |= table[event.kind * DAYS + event.day] == 0
            table[event.kind * DAYS + event.day] += 1
            place = 0
            while place < WITNESSES and latest[place] < event.second:
                latest[max(place - 1, 0)], latest[place] = latest[place], event.second
                place += 1
    return is_new
