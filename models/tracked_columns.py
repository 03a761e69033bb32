"""Per-subscriber values that depend on models or on what was announced, and so cannot be derived again."""

import numpy as np

from ebbwatch.models.arrays import grown

_NO_ROWS = np.zeros(0, np.uint8)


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

    def take_changes(self) -> list[np.ndarray]:
        """Two arrays for `apply`: the rows changed since the last call, and their records."""
        if not self._changed:
            return [_NO_ROWS, _NO_ROWS]
        rows = np.concatenate(self._changed, dtype="<i4")
        self._changed = []
        rows = np.arange(self._count, dtype="<i4") if len(rows) > self._count else rows
        return [rows, self._records.take(rows)]

    def apply(self, rows: np.ndarray, records: np.ndarray) -> None:
        self._records.put(rows.view("<i4"), records.view(self._records.dtype))
