"""A split of the rows into clusters, and how to measure one."""

from dataclasses import dataclass

import numpy as np

from ebbwatch.models.clustering.budget import Budget, Exhausted
from ebbwatch.models.clustering.pairs import Pair, ever_wider, farthest_first
from ebbwatch.models.clustering.space import Space
from ebbwatch.models.errors import InputError

MAX_CLUSTERS = 256
MAX_MEASURING_WORK = 6e10


@dataclass(frozen=True)
class Labelling:
    """`labels` has a cluster for each row, numbered from 0 by falling size.

    No split into as many clusters has a largest diameter under `lower_bound`.
    """

    labels: np.ndarray
    max_diameter: float
    lower_bound: float
    optimal: bool


@dataclass
class Bracket:
    """The best labels so far for the distinct points, their cost, and a cost that none can beat."""

    labels: np.ndarray
    upper: float
    lower: float

    @property
    def closed(self) -> bool:
        return self.upper <= self.lower

    def partition(self, space: Space) -> Labelling:
        sizes = np.bincount(self.labels, space.weights)
        ranks = np.argsort(np.argsort(-sizes, kind="stable"))
        labels = ranks[self.labels][space.point_of_row]
        return Labelling(labels, space.distance(self.upper), space.distance(self.lower), self.closed)


def spread_out(space: Space, k: int) -> tuple[np.ndarray, float]:
    """k + 1 points far apart, and the lower bound that they give: two of them must share a cluster."""
    if not 1 <= k <= MAX_CLUSTERS:
        raise InputError(f"the number of clusters must be from 1 to {MAX_CLUSTERS}, not {k}")
    outermost = farthest_first(space, space.everyone, 0, 2)[-1]
    seeds = farthest_first(space, space.everyone, outermost, k + 1)
    if len(seeds) <= k:
        return seeds, 0.0
    return seeds, float(space.costs(seeds, seeds)[np.triu_indices(k + 1, 1)].min())


def around(space: Space, seeds: np.ndarray, lower: float) -> Bracket:
    """Every point joins its nearest seed (Gonzalez, 1985)."""
    labels, _ = nearest_group(space, space.everyone, list(seeds[:, None]), Budget())
    labels[seeds] = np.arange(len(seeds))
    return measured(space, labels, lower)


def measured(space: Space, labels: np.ndarray, lower: float) -> Bracket:
    """Finds the exact cost of some labels, whatever time is left, since no answer is whole without it."""
    _require_measurable(space, labels)
    return Bracket(labels, widest_cost(space, labels, lower, Budget()), lower)


def widest_cost(space: Space, labels: np.ndarray, floor: float, budget: Budget) -> float:
    """The largest cost inside any cluster, or `floor` if that is more."""
    return max((pair.cost for pair in wide_pairs(space, labels, floor, budget)), default=floor)


def wide_pairs(space: Space, labels: np.ndarray, floor: float, budget: Budget) -> list[Pair]:
    """Some pairs that share a cluster and cost more than `floor`. The last is the widest of all."""
    pairs: list[Pair] = []
    for cluster in range(labels.max() + 1):
        members = np.flatnonzero(labels == cluster)
        pairs += ever_wider(space, members, pairs[-1].cost if pairs else floor, budget)
    return pairs


def nearest_group(
    space: Space, points: np.ndarray, groups: list[np.ndarray], budget: Budget
) -> tuple[np.ndarray, np.ndarray]:
    """For each point, the group whose farthest member is nearest, and the cost to that member."""
    labels, least = np.zeros(len(points), np.intp), np.full(len(points), np.inf)
    for label, group in enumerate(groups):
        budget.spend(len(points) * (len(group) * space.pair_work + 4 * len(space.columns)))
        reach = space.reach(points, group) if len(group) else np.zeros(len(points))
        labels[reach < least] = label
        np.minimum(least, reach, out=least)
    return labels, least


def fill_empty_clusters(space: Space, labels: np.ndarray, k: int) -> None:
    """An empty cluster takes the outermost point of the fullest one, which widens nothing."""
    for empty in np.setdiff1d(np.arange(min(k, len(space))), labels):
        members = np.flatnonzero(labels == np.bincount(labels).argmax())
        labels[farthest_first(space, members, members[0], 2)[-1]] = empty


def _require_measurable(space: Space, labels: np.ndarray) -> None:
    """With many columns few pairs can be skipped. A tenth of the points tells, for 1% of the work."""
    if len(space) ** 2 * space.pair_work <= MAX_MEASURING_WORK:
        return
    tenth = np.where(space.everyone % 10, -1, labels)
    try:
        widest_cost(space, tenth, 0.0, Budget(MAX_MEASURING_WORK / 100 + 100 * space.columns.size))
    except Exhausted:
        raise InputError(
            f"{len(space):,} distinct rows of {len(space.columns)} columns have too many far pairs to "
            "measure a diameter exactly. Leave some columns out, or cluster a sample of the rows."
        ) from None
