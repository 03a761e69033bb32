"""Per-subscriber values that depend on models or on what was announced, and so cannot be derived again."""

import numpy as np

from ebbwatch.models.arrays import grown
from ebbwatch.models.stored import Arrays


class TrackedColumns:
    """Records by subscriber row, zero at first. It notes which rows change, so that only those are stored."""

    def __init__(self, dtype: np.dtype) -> None:
        self._records = np.zeros(0, dtype)
        self._count = 0
        self._changed: list[np.ndarray] = []

    @property
    def records(self) -> np.ndarray:
        """For reading. Change them through `set`."""
        return self._records[: self._count]

    def in_use(self) -> np.ndarray:
        """The rows that a snapshot must hold."""
        return np.arange(self._count)

    def cover(self, count: int) -> None:
        self._records, self._count = grown(self._records, count), count

    def set(self, rows: np.ndarray, **values: object) -> None:
        for name, value in values.items():
            self._records[name][rows] = value
        if len(rows):
            self._changed.append(rows)

    def keep(self, stays: np.ndarray) -> None:
        self._records, self._count, self._changed = self.records.compress(stays), int(stays.sum()), []

    def take_changes(self) -> dict[str, np.ndarray]:
        """For `apply`: the rows changed since the last call, and their records."""
        if not self._changed:
            return {}
        rows = np.concatenate(self._changed, dtype=np.int32)
        self._changed = []
        rows = np.arange(self._count, dtype=np.int32) if len(rows) > self._count else rows
        return {"rows": rows, "records": self._records.take(rows)}

    def apply(self, changes: Arrays) -> None:
        self._records.put(changes.read("rows", np.int32), changes.read("records", self._records.dtype))
