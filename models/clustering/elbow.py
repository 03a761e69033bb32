"""The elbow method, by the chord rule."""

from collections.abc import Sequence

import numpy as np

ELBOW_KS = range(2, 9)


def sags(ks: Sequence[int], costs: Sequence[float]) -> np.ndarray:
    """How far each cost lies below the straight line from the first to the last."""
    return np.interp(ks, [ks[0], ks[-1]], [costs[0], costs[-1]]) - np.asarray(costs)


def elbow(ks: Sequence[int], costs: Sequence[float]) -> int:
    """The k at which the curve sags most; the smallest of equals.

    >>> elbow([2, 3, 4, 5, 6], [900, 500, 200, 180, 170])
    4
    """
    return int(ks[int(np.argmax(sags(ks, costs)))])
