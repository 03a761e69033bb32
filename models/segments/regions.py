"""The ground that each segment covers in scaled space, and the loop that places points on it."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from ebbwatch.models.compiled import inlined, kernel

_OUTSIDE_FENCE = 100.0  # more than any squared distance between scaled points


class Regions:
    """A point belongs to the nearest centre that it fits: within `diameter` of every post of its fence.

    k-means has no fences, so there every point fits.
    """

    def __init__(
        self, centers: np.ndarray, fences: Sequence[Any] = (), diameter: float = 0.0, spread: tuple[float, ...] = ()
    ) -> None:
        self.centers, self.diameter = centers, diameter
        self.spread = spread  # under k-means, what later drift is measured against
        self.fences = [np.reshape(fence, (-1, centers.shape[1])) for fence in fences or [[]] * len(centers)]
        self.reach = diameter**2 * (1 + 1e-9)
        self._posts = np.concatenate(self.fences)
        self._starts = np.cumsum([0, *map(len, self.fences)])

    def place(self, points: np.ndarray) -> np.ndarray:
        """Each point's region, by its place among the centres."""
        ids = np.arange(len(self.centers), dtype=np.int16)
        return self.move(points, ids, np.full(len(points), -1, np.int16), 0.0, np.zeros(len(ids)))

    def move(
        self, points: np.ndarray, ids: np.ndarray, current: np.ndarray, margin: float, gains: np.ndarray
    ) -> np.ndarray:
        """Each point's id among `ids`. Another region takes a point only if it is nearer by `margin`.

        `gains` is how much nearer each region is about to come. A point does not leave a region that
        would soon be nearer by `margin` again.
        """
        chosen = current.astype(np.int16)
        _move(points, self.centers, self._posts, self._starts, self.reach, ids, margin, gains, chosen)
        return chosen


@kernel
def _move(
    points: np.ndarray,
    centers: np.ndarray,
    posts: np.ndarray,
    starts: np.ndarray,
    reach: float,
    ids: np.ndarray,
    margin: float,
    gains: np.ndarray,
    chosen: np.ndarray,
) -> None:
    for row in range(len(points)):
        best, least, own, own_cost = 0, np.inf, 0, np.inf
        for place in range(len(ids)):
            cost = _squared(points, row, centers, place)
            for post in range(starts[place], starts[place + 1]):
                if _squared(points, row, posts, post) > reach:
                    cost += _OUTSIDE_FENCE
                    break
            if ids[place] == chosen[row]:
                own, own_cost = place, cost
            if cost < least:
                best, least = place, cost
        lead = own_cost - least
        if lead > margin and lead + margin > gains[own] - gains[best]:
            chosen[row] = ids[best]


@inlined
def _squared(points: np.ndarray, row: int, others: np.ndarray, other: int) -> float:
    total = 0.0
    for column in range(points.shape[1]):
        offset = points[row, column] - others[other, column]
        total += offset * offset
    return total
