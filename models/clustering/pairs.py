"""Finds far pairs without looking at every pair.

Two sets are halved in turn, as in a k-d tree. At each step the points that cannot be far from any of
the other set are dropped, and only small remainders are compared pair by pair.
"""

from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

from ebbwatch.models.clustering.budget import Budget
from ebbwatch.models.clustering.space import ROUNDING, Space

_BLOCK_WORK = 600_000
_STEP_WORK = 100_000
_SWEEPS = 3

Block = tuple[np.ndarray, np.ndarray]


class Pair(NamedTuple):
    cost: float
    first: int
    second: int


def ever_wider(space: Space, members: np.ndarray, floor: float, budget: Budget) -> Iterator[Pair]:
    """Pairs of `members` that cost more than `floor`, each more than the last, ending with the widest."""
    if len(members) < 2:
        return
    if (pair := _sweep(space, members, budget)).cost > floor:
        floor = pair.cost
        yield pair

    def narrow(a: np.ndarray, b: np.ndarray) -> Block:
        return _beyond(space, a, b, floor)

    for a, b in _blocks(space, members, members, narrow, budget):
        reach = space.reach(a, b)
        if reach.max() * ROUNDING > floor:
            pair = _widest(space, a[reach * ROUNDING >= reach.max()], b)
            if pair.cost > floor:
                floor = pair.cost
                yield pair


def too_far(space: Space, points: np.ndarray, others: np.ndarray, limit: float, budget: Budget) -> np.ndarray:
    """Which of `points` cost more than `limit` to some of `others`."""
    found = np.zeros(len(space), bool)

    def narrow(a: np.ndarray, b: np.ndarray) -> Block:
        return _beyond(space, a[~found[a]], b, limit)

    for a, b in _blocks(space, points, others, narrow, budget):
        reach = space.reach(a, b)
        found[a[reach > limit * ROUNDING]] = True
        if len(unsure := a[~found[a] & (reach * ROUNDING > limit)]):
            found[unsure] = space.costs(unsure, b).max(axis=1) > limit
    return found[points]


def farthest_first(space: Space, points: np.ndarray, start: int, count: int) -> np.ndarray:
    """Up to `count` of `points`: `start`, and then each time the farthest from those taken."""
    taken = [start]
    nearest = np.where(points == start, -1, np.inf)
    for _ in range(min(count, len(points)) - 1):
        np.minimum(nearest, space.costs(np.array(taken[-1:]), points)[0], out=nearest)
        place = nearest.argmax()
        nearest[place] = -1
        taken.append(points[place])
    return np.array(taken)


def _widest(space: Space, a: np.ndarray, b: np.ndarray) -> Pair:
    costs = space.costs(a, b)
    row, column = divmod(int(costs.argmax()), len(b))
    return Pair(float(costs[row, column]), int(a[row]), int(b[column]))


def _sweep(space: Space, members: np.ndarray, budget: Budget) -> Pair:
    """Hops to the farthest point a few times, which usually ends on the widest pair or near it."""
    budget.spend(_STEP_WORK + 3 * _SWEEPS * len(members) * len(space.columns))
    pair = Pair(0.0, members[0], members[0])
    for _ in range(_SWEEPS):
        pair = _widest(space, np.array([pair.second]), members)
    return pair


def _beyond(space: Space, a: np.ndarray, b: np.ndarray, limit: float) -> Block:
    """Drops from both sets the points that are surely within `limit` of all the other set."""
    if not len(a) or not len(b):
        return a, b
    kept = a[space.ceiling(a, b) > limit]
    if a is b or not len(kept):
        return kept, kept
    return kept, b[space.ceiling(b, kept) > limit]


def _blocks(
    space: Space, a: np.ndarray, b: np.ndarray, narrow: Callable[..., Block], budget: Budget
) -> Iterator[Block]:
    """Small blocks that hold every pair that `narrow` leaves. A set paired with itself is halved once."""
    stack = [(a, b)]
    while stack:
        a, b = stack.pop()
        budget.spend(_STEP_WORK + 12 * (len(a) + len(b)) * len(space.columns))
        a, b = narrow(a, b)
        if not len(a) or not len(b):
            continue
        if (work := len(a) * len(b) * space.pair_work) <= _BLOCK_WORK:
            budget.spend(work)
            yield a, b
        elif a is b:
            low, high = _halves(space, a)
            stack += [(low, low), (high, high), (low, high)]
        elif len(a) >= len(b):
            stack += [(half, b) for half in _halves(space, a)]
        else:
            stack += [(a, half) for half in _halves(space, b)]


def _halves(space: Space, points: np.ndarray) -> Block:
    """Parts the points across their most varied column. Missing values lie beyond one end of it."""
    sample = np.nan_to_num(space.at(points[:: len(points) // 256 + 1]), nan=-1)
    values = np.nan_to_num(space.columns[sample.var(axis=1).argmax()].take(points), nan=-1)
    low = values < values.mean()
    if low.all() or not low.any():
        return points[: len(points) // 2], points[len(points) // 2 :]
    return points[low], points[~low]
