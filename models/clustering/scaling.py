"""Min-max scaling, with plain or robust bounds."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ebbwatch.models.compiled import kernel

HIGH_QUANTILE = {"robust": 0.99, "minmax": 1.0}
OUTGROWN = 0.1
SHRUNK = 0.3


@dataclass(frozen=True)
class Scale:
    """Maps `low` to 0 and `high` to 1 in each column, clips there, and reads a missing value as `fill`.

    >>> values = np.array([[1.0], [2.0], [3.0], [1000.0]])
    >>> Scale.fit(values, "robust").apply(values).ravel().tolist()
    [0.0, 0.5, 1.0, 1.0]
    """

    low: tuple[float, ...]
    high: tuple[float, ...]
    fill: tuple[float, ...]

    @staticmethod
    def fit(values: np.ndarray, kind: str) -> "Scale":
        low, high, fill = zip(*(_bounds(column, HIGH_QUANTILE[kind]) for column in values.T), strict=True)
        return Scale(low, high, fill)

    def apply(self, values: np.ndarray) -> np.ndarray:
        points = np.empty(values.shape)
        _scale(np.require(values, np.float64, ["C", "W"]), self._table, points)
        return points

    def invert(self, points: np.ndarray) -> np.ndarray:
        low, high, _ = self._table
        return low + points * (high - low)

    def still_serves(self, fresh: "Scale") -> bool:
        """Whether fresh bounds are so near these that moving everyone would gain nothing.

        Values beyond a bound are clipped and lose their detail, so growth is followed sooner than shrinkage.
        """
        low, high, _ = self._table
        growth = np.array([low - fresh.low, fresh.high - high]) / (high - low)
        return bool(growth.max() <= OUTGROWN and -growth.min() <= SHRUNK)

    @cached_property
    def _table(self) -> np.ndarray:
        return np.array([self.low, self.high, self.fill], dtype=np.float64)


def _bounds(column: np.ndarray, quantile: float) -> tuple[float, float, float]:
    """The high bound is a value that occurs, never one interpolated towards the extreme."""
    known = column[np.isfinite(column)]
    if not len(known):
        return 0.0, 1.0, 0.0
    low = known.min()
    highs = (np.quantile(known, quantile, method="lower"), known.max())
    high = next((value for value in highs if value > low), max(low + 1, np.nextafter(low, np.inf)))
    return float(low), float(high), float(np.minimum(known, high).mean())


@kernel
def _scale(values: np.ndarray, table: np.ndarray, points: np.ndarray) -> None:
    for row in range(values.shape[0]):
        for column in range(values.shape[1]):
            value = values[row, column]
            if value != value:
                value = table[2, column]
            value = (value - table[0, column]) / (table[1, column] - table[0, column])
            points[row, column] = 0.0 if value < 0.0 else 1.0 if value > 1.0 else value
