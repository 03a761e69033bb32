"""What one input partition has delivered. It is the same for any order of arrival."""

from typing import Any

import numpy as np

from ebbwatch.models.calendar import LAST_DAY
from ebbwatch.models.events.kinds import Kind

WITNESSES = 10
"""How many of the latest event times are kept. The feed is as far as the earliest of those that it needs."""


class Tally:
    def __init__(self) -> None:
        self.counts = np.zeros((len(Kind), LAST_DAY + 1), np.int64)  # good events by kind and day
        self.latest = np.zeros(0, np.int64)  # Unix times, rising

    def add(self, records: np.ndarray) -> None:
        np.add.at(self.counts.reshape(-1), records["kind"] * np.int64(LAST_DAY + 1) + records["day"], 1)
        seconds = records["second"]
        later = seconds[seconds > self.latest[0]] if len(self.latest) == WITNESSES else seconds
        self.latest = np.sort(np.concatenate([self.latest, later]))[-WITNESSES:]

    def to_dict(self) -> dict[str, Any]:
        places = np.flatnonzero(self.counts != 0)
        return {
            "steps": np.diff(places, prepend=0).tolist(),
            "counts": self.counts.take(places).tolist(),
            "latest": self.latest.tolist(),
        }

    @staticmethod
    def cells(stored: dict[str, Any]) -> tuple[np.ndarray, np.ndarray]:
        """The flat places in `counts` that are not 0, and their values."""
        return np.cumsum(stored["steps"], dtype=np.int64), np.array(stored["counts"], np.int64)

    @staticmethod
    def from_dict(stored: dict[str, Any]) -> "Tally":
        tally = Tally()
        tally.counts.put(*Tally.cells(stored))
        tally.latest = np.array(stored["latest"], np.int64)
        return tally
