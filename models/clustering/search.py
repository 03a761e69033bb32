"""Closes the gap between a partition and a lower bound, by solving only the points that matter.

The optimum of any subset is a lower bound. So a small *active* set is solved exactly, its clusters are
extended to a *pool* of likely troublemakers and then to everyone, and points that do not fit become
active. When all fit within the active set's optimum, that is the optimum of the whole.
"""

from contextlib import suppress

import numpy as np

from ebbwatch.models.clustering.budget import Budget, Exhausted
from ebbwatch.models.clustering.coloring import Coloring
from ebbwatch.models.clustering.pairs import ever_wider, farthest_first
from ebbwatch.models.clustering.partition import Bracket, nearest_group, wide_pairs
from ebbwatch.models.clustering.space import ROUNDING, Space

_FIRST_ROUND_WORK = 1e9
_FIRST_POOL = 1000
_POOL_GROWTH = 500
_MISFITS_PER_STEP = 8
_MAX_ACTIVE = 3000


class Search:
    def __init__(self, space: Space, k: int, seeds: np.ndarray, best: Bracket) -> None:
        self.space = space
        self.k = k
        self.best = best
        self.active = seeds
        self.costs = space.costs(seeds, seeds)
        self.pool = np.union1d(seeds, space.everyone[:: len(space) // _FIRST_POOL + 1])

    def run(self, budget: Budget) -> None:
        """Takes turns at the proof and at a better partition, with twice the work each round."""
        work = _FIRST_ROUND_WORK
        while not self.best.closed and not budget.exhausted:
            with suppress(Exhausted):
                self._climb(budget.share(work))
            self._descend(budget, work / 4)
            work *= 2

    def _climb(self, budget: Budget) -> None:
        """Asks that everyone fit within the lower bound, and raises it each time that they cannot."""
        while not self.best.closed:
            if not self._attempt(self.best.lower, budget):
                self._solve_active(budget)

    def _descend(self, budget: Budget, work: float) -> None:
        """Bisects the gap. Limits near the optimum are the hard ones, so it backs off from those."""
        hard = self.best.lower
        for _ in range(4):
            if self.best.closed or budget.exhausted:
                return
            limit = (hard + self.best.upper) / 2
            if limit >= self.best.upper:
                return
            with suppress(Exhausted):
                if self._attempt(limit, budget.share(work)):
                    continue
            hard = max(limit, self.best.lower)

    def _solve_active(self, budget: Budget) -> None:
        """Raises the lower bound to the active set's optimum, which is one of its pair costs."""
        budget.spend(10 * self.costs.size)
        limits = np.unique(self.costs[(self.costs >= self.best.lower) & (self.costs < self.best.upper)])
        low, high, stride = 0, len(limits), len(self.active) // 2
        while low < high:
            middle = min(low + stride - 1, (low + high) // 2)
            if (colors := self._color(Coloring(self.k, limits[middle]), budget)) is None:
                low, stride = middle + 1, stride * 4
            else:
                high = int(np.searchsorted(limits, self.costs[colors[:, None] == colors].max()))

    def _attempt(self, limit: float, budget: Budget) -> bool:
        """Finds labels within `limit`, or proves that there are none and raises the lower bound."""
        if len(self.active) > _MAX_ACTIVE:
            self._forget_older_half()
        coloring = Coloring(self.k, limit)
        while (colors := self._color(coloring, budget)) is not None:
            misfits = self._pool_misfits(colors, limit, budget)
            if not len(misfits):
                misfits = self._try_on_everyone(colors, limit, budget)
            if self.best.upper <= limit:
                return True
            self._activate(misfits)
        return False

    def _color(self, coloring: Coloring, budget: Budget) -> np.ndarray | None:
        colors = coloring.solve(self.costs, budget)
        if colors is None:
            # The graph, and so the proof, stays the same up to the next cost.
            self.best.lower = max(self.best.lower, float(self.costs[self.costs > coloring.limit].min()))
        return colors

    def _extend(self, colors: np.ndarray, points: np.ndarray, budget: Budget) -> tuple[np.ndarray, np.ndarray]:
        """Labels for `points`, which are sorted and hold the active ones, and how well each fits."""
        groups = [self.active[colors == color] for color in range(self.k)]
        labels, reach = nearest_group(self.space, points, groups, budget)
        labels[np.searchsorted(points, self.active)] = colors
        return labels, reach

    def _pool_misfits(self, colors: np.ndarray, limit: float, budget: Budget) -> np.ndarray:
        """Varied points that fit no cluster; failing that, pairs that each fit one but not together."""
        labels, reach = self._extend(colors, self.pool, budget)
        if len(homeless := self.pool[reach > limit * ROUNDING]):
            return farthest_first(self.space, homeless, self.pool[reach.argmax()], _MISFITS_PER_STEP)
        clusters = (self.pool[labels == color] for color in range(self.k))
        pairs = (next(ever_wider(self.space, members, limit, budget), None) for members in clusters)
        return np.array([end for pair in pairs if pair for end in (pair.first, pair.second)], np.intp)

    def _try_on_everyone(self, colors: np.ndarray, limit: float, budget: Budget) -> np.ndarray:
        """Keeps the labels if they are the best yet, pools the worst fits, and returns some misfits."""
        labels, reach = self._extend(colors, self.space.everyone, budget)
        worst = np.argsort(-reach, kind="stable")[:_POOL_GROWTH]
        self.pool = np.union1d(self.pool, worst)
        if reach.max() > self.best.upper * ROUNDING:
            return worst[:1]
        pairs = wide_pairs(self.space, labels, self.best.lower, budget)
        if (cost := pairs[-1].cost if pairs else self.best.lower) < self.best.upper:
            self.best.labels, self.best.upper = labels, cost
        return np.array([end for pair in pairs if pair.cost > limit for end in (pair.first, pair.second)])

    def _activate(self, points: np.ndarray) -> None:
        new = np.setdiff1d(points, self.active)
        self.active = np.concatenate([self.active, new])
        self.pool = np.union1d(self.pool, new)
        rows = self.space.costs(new, self.active)
        self.costs = np.block([[self.costs, rows[:, : len(self.costs)].T], [rows]])

    def _forget_older_half(self) -> None:
        half = len(self.active) // 2
        self.active, self.costs = self.active[half:], self.costs[half:, half:]
