"""Minimum-diameter clustering at scale: the optimum of Sağlam and others' (2004) model, with a proof."""

import numpy as np

from ebbwatch.models.clustering.budget import Budget
from ebbwatch.models.clustering.partition import Bracket, Labelling, around, fill_empty_clusters, measured, spread_out
from ebbwatch.models.clustering.polish import polish
from ebbwatch.models.clustering.search import Search
from ebbwatch.models.clustering.space import Euclidean, Space

DEFAULT_WORK = 4e9
_POLISH_WORK = 2e9


def min_diameter(points: np.ndarray, k: int, work: float = DEFAULT_WORK) -> Labelling:
    """Splits rows of numbers into k clusters so that the widest is as narrow as it can be.

    The search stops after `work` (see `Budget`), so the answer never depends on a clock. With under k
    distinct rows, each is a cluster.

    >>> found = min_diameter(np.array([[0.0], [1], [2], [10], [11.5]]), k=2)
    >>> found.labels.tolist(), found.max_diameter, found.optimal
    ([0, 0, 0, 1, 1], 2.0, True)
    """
    return solve(Euclidean(points), k, Budget(work))


def solve(space: Space, k: int, budget: Budget) -> Labelling:
    """The optimum; or, when the budget runs out, the best partition so far with its lower bound."""
    return finish(space, k, bracket(space, k, budget))


def bracket(space: Space, k: int, budget: Budget) -> Bracket:
    seeds, lower = spread_out(space, k)
    best = around(space, seeds[:k], lower)
    if k == 1:
        best.lower = best.upper
    Search(space, k, seeds, best).run(budget)
    return best


def finish(space: Space, k: int, best: Bracket) -> Labelling:
    """Uses every cluster and tidies the borders, which can only narrow the widest."""
    fill_empty_clusters(space, best.labels, k)
    polish(space, best.labels, best.upper, Budget(_POLISH_WORK))
    return (best if best.closed else measured(space, best.labels, best.lower)).partition(space)
