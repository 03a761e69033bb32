"""The distinct points of a table, and the distances between them.

Searches compare *costs*, which rise with distance. A cost is summed over the columns in one order
everywhere, so a pair always has the same cost, ties are exact, and no comparison needs a tolerance.
"""

import math
from abc import ABC, abstractmethod
from collections.abc import Iterator
from functools import cached_property

import numpy as np

from ebbwatch.models.compiled import kernel
from ebbwatch.models.errors import InputError

LARGEST_VALUE = 1e100
ROUNDING = 1 + 1e-9
"""A factor beyond any rounding error in a cost that was computed another way."""

_CACHED_CELLS = 1 << 15
_INDICATED_LEVELS = 16


class Space(ABC):
    """Equal rows become one weighted point. Points are sorted, so no answer depends on row order."""

    name: str

    def __init__(self, rows: np.ndarray) -> None:
        order = np.lexsort(rows.T)
        columns = np.ascontiguousarray(rows.T, np.float64).take(order, axis=1)
        before, after = columns[:, :-1], columns[:, 1:]
        same = (before == after) | (np.isnan(before) & np.isnan(after))
        first = np.concatenate([[True], ~same.all(axis=0)])
        self.columns = columns.compress(first, axis=1)
        self.point_of_row = np.empty(len(rows), np.intp)
        self.point_of_row[order] = np.cumsum(first) - 1
        self.weights = np.bincount(self.point_of_row)
        self.everyone = np.arange(len(self.weights))

    def __len__(self) -> int:
        return len(self.everyone)

    def at(self, points: np.ndarray) -> np.ndarray:
        return self.columns.take(points, axis=1)

    def labels_of_points(self, labels_of_rows: np.ndarray) -> np.ndarray:
        labels = np.empty(len(self), np.intp)
        labels[self.point_of_row] = labels_of_rows
        return labels

    @abstractmethod
    def costs(self, a: np.ndarray, b: np.ndarray) -> np.ndarray:
        """The exact cost of every pair, with a row for each of `a`."""

    @abstractmethod
    def reach(self, a: np.ndarray, b: np.ndarray) -> np.ndarray:
        """For each of `a`, the cost to the farthest of `b`, to within `ROUNDING`."""

    @abstractmethod
    def ceiling(self, a: np.ndarray, b: np.ndarray) -> np.ndarray:
        """For each of `a`, a cost that none of `b` exceeds, found without looking at pairs."""

    @abstractmethod
    def distance(self, cost: float) -> float: ...

    @property
    @abstractmethod
    def pair_work(self) -> float:
        """The work that `reach` spends on a pair."""

    @property
    @abstractmethod
    def coordinates(self) -> np.ndarray:
        """Where the points lie for means and sums of squares, with a row for each."""


class Euclidean(Space):
    """Straight-line distance between complete rows of numbers. The cost is its square.

    >>> space = Euclidean(np.array([[0.0, 0.0], [3.0, 4.0], [0.0, 0.0]]))
    >>> len(space), space.distance(space.costs(space.everyone, space.everyone).max())
    (2, 5.0)
    """

    name = "euclidean"

    def __init__(self, rows: np.ndarray) -> None:
        if not (np.abs(rows) <= LARGEST_VALUE).all():
            raise InputError(f"Euclidean distance needs every value, each within ±{LARGEST_VALUE:g}")
        super().__init__(rows)

    def costs(self, a: np.ndarray, b: np.ndarray) -> np.ndarray:
        total = np.zeros((len(a), len(b)))
        for left, right in zip(self.at(a), self.at(b), strict=True):
            gap = left[:, None] - right
            total += np.square(gap, out=gap)
        return total

    def reach(self, a: np.ndarray, b: np.ndarray) -> np.ndarray:
        # By a matrix product. With one of `b` as the origin, no term is much larger than the answer.
        origin = self.at(b[:1])
        far = self.at(b) - origin
        lengths, factors = _squared_lengths(far)[:, None], -2 * far.T
        result = np.empty(len(a))
        for part in _parts(len(a), len(b)):
            near = self.at(a[part]) - origin
            products = factors @ near
            products += lengths
            result[part] = products.max(axis=0) + _squared_lengths(near)
        return result

    def ceiling(self, a: np.ndarray, b: np.ndarray) -> np.ndarray:
        # The box around `b` is tighter in few dimensions, and the ball in many.
        near, far = self.at(a), self.at(b)
        corner = sum(np.square(_gaps_to_far_side(near, far)))
        center = far.mean(axis=1, keepdims=True)
        radius = math.sqrt(_squared_lengths(far - center).max())
        return np.minimum(corner, np.square(np.sqrt(_squared_lengths(near - center)) + radius) * ROUNDING)

    def distance(self, cost: float) -> float:
        return math.sqrt(cost)

    @property
    def pair_work(self) -> float:
        return 1 + len(self.columns) / 16

    @cached_property
    def coordinates(self) -> np.ndarray:
        return self.columns.T


class Gower(Space):
    """The mean difference over the columns that both rows have; 0 where they share none.

    Numbers come scaled to 0..1, categories as whole-number codes, and missing values as NaN. So one
    formula serves every column: the absolute difference, capped at 1.

    >>> space = Gower(np.array([[0.0, 0, 0.3], [0.5, 7, np.nan]]), np.array([False, True, False]))
    >>> float(space.costs(space.everyone, space.everyone).max())
    0.75
    """

    name = "gower"

    def __init__(self, rows: np.ndarray, categorical: np.ndarray) -> None:
        super().__init__(rows)
        self._categorical = categorical

    def costs(self, a: np.ndarray, b: np.ndarray) -> np.ndarray:
        costs = np.zeros((len(a), len(b)))
        _mean_gaps(self.at(a), self.at(b), np.empty(len(b)), costs)
        return costs

    def reach(self, a: np.ndarray, b: np.ndarray) -> np.ndarray:
        result = np.empty(len(a))
        for part in _parts(len(a), len(b)):
            result[part] = self.costs(b, a[part]).max(axis=0)
        return result

    def ceiling(self, a: np.ndarray, b: np.ndarray) -> np.ndarray:
        near, far = self.at(a), self.at(b)
        gaps = _gaps_to_far_side(near, far)
        known = np.isfinite(gaps)
        gaps[~known] = 0
        np.minimum(gaps, 1, out=gaps)
        always_shared = known[np.isfinite(far).all(axis=1)].sum(axis=0, dtype=np.int32)
        return np.minimum(sum(gaps) / np.maximum(always_shared, 1), np.minimum(gaps.max(axis=0) * ROUNDING, 1))

    def distance(self, cost: float) -> float:
        return float(cost)

    @property
    def pair_work(self) -> float:
        return 2 + len(self.columns) / 2

    @cached_property
    def coordinates(self) -> np.ndarray:
        """A category becomes indicators of its commonest values; a missing value takes the mean."""
        axes = []
        for column, coded in zip(self.columns, self._categorical, strict=True):
            known = np.isfinite(column)
            for axis in _indicators(column, known) if coded else [column]:
                mean = np.average(axis[known], weights=self.weights[known]) if known.any() else 0
                axes.append(np.where(known, axis, mean))
        return np.array(axes).T


@kernel
def _mean_gaps(near: np.ndarray, far: np.ndarray, shared: np.ndarray, costs: np.ndarray) -> None:
    for row in range(len(costs)):
        for other in range(len(shared)):
            shared[other] = 0.0
        for column in range(len(near)):
            value = near[column, row]
            for other in range(len(shared)):
                gap = abs(value - far[column, other])
                known = gap == gap
                costs[row, other] += (1.0 if gap > 1.0 else gap) if known else 0.0
                shared[other] += 1.0 if known else 0.0
        for other in range(len(shared)):
            costs[row, other] /= shared[other] if shared[other] > 1.0 else 1.0


def _indicators(codes: np.ndarray, known: np.ndarray) -> list[np.ndarray]:
    counts = np.bincount(codes[known].astype(np.intp), minlength=1)
    return [(codes == code) / math.sqrt(2) for code in np.argsort(-counts, kind="stable")[:_INDICATED_LEVELS]]


def _parts(length: int, width: int) -> Iterator[slice]:
    step = max(_CACHED_CELLS // width, 256)
    return (slice(start, start + step) for start in range(0, length, step))


def _squared_lengths(columns: np.ndarray) -> np.ndarray:
    return np.einsum("ij,ij->j", columns, columns)


def _gaps_to_far_side(near: np.ndarray, far: np.ndarray) -> np.ndarray:
    low, high = np.fmin.reduce(far, axis=1, keepdims=True), np.fmax.reduce(far, axis=1, keepdims=True)
    gaps = near - low
    return np.maximum(gaps, high - near, out=gaps)
