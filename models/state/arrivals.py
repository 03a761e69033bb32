"""When a shard's entries and loads arrived, which decides how long they can be corrected or taken back."""

from dataclasses import dataclass, field

import numpy as np

from ebbwatch.models.events.causes import OPEN_DAYS


@dataclass
class Arrivals:
    days: list[list[int]] = field(default_factory=list)  # each day of arrivals, and the log's length before it
    loads: dict[str, int] = field(default_factory=dict)  # the last day of each load after `settled`, by its number
    settled: int = 0  # loads up to this one can no longer be taken back
    unloaded: list[int] = field(default_factory=list)

    def note(self, today: int, log_length: int, loads: np.ndarray | None) -> None:
        if not self.days or today > self.days[-1][0]:
            self.days.append([today, log_length])
        if loads is not None:
            self.loads |= {str(load): self.days[-1][0] for load in np.unique(loads[loads > self.settled]).tolist()}

    def settle(self, today: int) -> bool:
        """Returns whether more loads are now too old to take back."""
        before = self.settled
        for load in sorted(self.loads, key=int):
            if self.loads[load] >= today - OPEN_DAYS:
                break
            self.settled = int(load)
            del self.loads[load]
        return self.settled > before

    def old_entries(self, today: int, log_length: int) -> int:
        """How many of the log's first entries arrived over `OPEN_DAYS` ago."""
        while len(self.days) > 1 and self.days[1][0] < today - OPEN_DAYS:
            del self.days[0]
        return next((length for day, length in self.days if day >= today - OPEN_DAYS), log_length)

    def follow(self, kept: np.ndarray, put_first: int) -> None:
        """The log was written anew: `put_first` old entries, and then those that were kept."""
        at, length = 0, put_first
        for arrival in self.days:
            at, length = arrival[1], length + int(np.count_nonzero(kept[at : arrival[1]]))
            arrival[1] = length
