"""k-means on a table: as a method of its own, and over many starts as a yardstick."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from ebbwatch.models.clustering.budget import Budget, Exhausted
from ebbwatch.models.clustering.kmeans import Fit, kmeans, lloyd, nearest
from ebbwatch.models.clustering.means import sum_of_squares
from ebbwatch.models.clustering.partition import Labelling, fill_empty_clusters, measured, spread_out, widest_cost
from ebbwatch.models.clustering.space import Space

STARTS = 20
_SAMPLE_ROWS = 10_000
_COMPARISON_WORK = 4e9


def solve_kmeans(space: Space, k: int, budget: Budget) -> Labelling:
    """The best start, run to its end on every row. Its diameter is measured, not minimised."""
    _, lower = spread_out(space, k)
    centers = best_start(space, k, budget).centers
    centers = lloyd(space.coordinates[np.sort(space.point_of_row)], centers).centers
    labels = nearest(space.coordinates, centers).labels
    fill_empty_clusters(space, labels, k)
    found = measured(space, labels, lower)
    if k == 1:
        found.lower = found.upper
    return found.partition(space)


def best_start(space: Space, k: int, budget: Budget) -> Fit:
    return min(_starts(space, k, budget), key=lambda fit: fit.cost)


def compare_with_kmeans(space: Space, k: int, partition: Labelling) -> dict[str, Any] | None:
    """What single starts of k-means give, and how much they differ. None if even one costs too much."""
    budget = Budget(_COMPARISON_WORK)
    runs: list[dict[str, Any]] = []
    found: list[np.ndarray] = []
    for fit in _starts(space, k, budget):
        labels = nearest(space.coordinates, fit.centers).labels
        try:
            diameter = space.distance(widest_cost(space, labels, 0.0, budget))
        except Exhausted:
            break
        sizes = sorted(np.bincount(labels, space.weights).astype(int).tolist(), reverse=True)
        runs.append({"max_diameter": diameter, "sum_of_squares": sum_of_squares(space, labels), "sizes": sizes})
        found.append(labels.astype(np.uint8))
    if not runs:
        return None
    best = int(np.argmin([run["sum_of_squares"] for run in runs]))
    ours = space.labels_of_points(partition.labels)
    return {
        "starts": len(runs),
        "best": runs[best],
        "max_diameter": _spread([run["max_diameter"] for run in runs]),
        "sum_of_squares": _spread([run["sum_of_squares"] for run in runs]),
        "agreement_with_best": _spread([agreement(found[best], other, space.weights) for other in found]),
        "agreement_of_best_with_result": agreement(found[best], ours, space.weights),
        "runs": runs,
    }


def agreement(first: np.ndarray, second: np.ndarray, weights: np.ndarray) -> float:
    """The adjusted Rand index: 1 for the same clusters under any names, and about 0 by chance.

    >>> agreement(np.array([0, 0, 1]), np.array([1, 1, 0]), np.array([1, 1, 2]))
    1.0
    """
    cells = first.astype(np.intp) * (int(second.max()) + 1) + second
    both, left, right = (_pairs(np.bincount(labels, weights)) for labels in (cells, first, second))
    if left == right == both:
        return 1.0
    by_chance = left * right / _pairs(weights.sum())
    return (both - by_chance) / ((left + right) / 2 - by_chance)


def _starts(space: Space, k: int, budget: Budget) -> Iterator[Fit]:
    """Fits on one sample of the rows. The first is made whatever the budget."""
    rows = np.sort(space.point_of_row)
    sample = space.coordinates[np.random.default_rng(0).permutation(rows)[:_SAMPLE_ROWS]]
    for seed in range(STARTS):
        yield kmeans(sample, min(k, len(space)), starts=1, seed=seed)
        try:
            budget.spend(10 * k * sample.size + k * space.coordinates.size)
        except Exhausted:
            return


def _pairs(sizes: np.ndarray) -> float:
    return float(np.sum(sizes * (sizes - 1.0) / 2))


def _spread(values: list[float]) -> dict[str, float]:
    return {"min": min(values), "median": float(np.median(values)), "max": max(values)}
