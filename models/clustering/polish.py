"""Picks a natural partition from the many that share one largest diameter.

Only a few outer points decide the diameter; most others could be in several clusters. Lloyd's steps move
each to its nearest mean, wherever the diameter holds.
"""

from contextlib import suppress

import numpy as np

from ebbwatch.models.clustering.budget import Budget, Exhausted
from ebbwatch.models.clustering.kmeans import nearest
from ebbwatch.models.clustering.means import cluster_means
from ebbwatch.models.clustering.pairs import too_far
from ebbwatch.models.clustering.space import Space

_MAX_STEPS = 30
_SETTLED_SHARE = 0.001


def polish(space: Space, labels: np.ndarray, limit: float, budget: Budget) -> None:
    """Changes `labels` in place. No cluster empties, and no pair comes to cost more than `limit`."""
    with suppress(Exhausted):
        for _ in range(_MAX_STEPS):
            means = cluster_means(space, labels)
            budget.spend(len(means) * space.coordinates.size)
            wanted = nearest(space.coordinates, means).labels
            moved = sum(_admit(space, labels, wanted, cluster, limit, budget) for cluster in range(len(means)))
            if moved <= _SETTLED_SHARE * len(space):
                return


def _admit(space: Space, labels: np.ndarray, wanted: np.ndarray, cluster: int, limit: float, budget: Budget) -> int:
    members = np.flatnonzero(labels == cluster)
    movers = np.flatnonzero((wanted == cluster) & (labels != cluster))
    movers = movers[~too_far(space, movers, members, limit, budget)]
    clashing = too_far(space, movers, movers, limit, budget)
    clashing[np.flatnonzero(clashing)[:1]] = False  # Any one of them is safe without the others.
    movers = movers[~clashing]
    sizes = np.bincount(labels)
    stays_inhabited = sizes > np.bincount(labels[movers], minlength=len(sizes))
    movers = movers[stays_inhabited[labels[movers]]]
    labels[movers] = cluster
    return len(movers)
