"""Cluster means and sums of squares, in which a point counts once for each of its rows."""

import numpy as np

from ebbwatch.models.clustering.space import Space


def cluster_means(space: Space, labels: np.ndarray) -> np.ndarray:
    totals = np.array([np.bincount(labels, axis * space.weights) for axis in space.coordinates.T])
    return (totals / np.bincount(labels, space.weights).clip(min=1)).T


def sum_of_squares(space: Space, labels: np.ndarray) -> float:
    axes = zip(space.coordinates.T, cluster_means(space, labels).T, strict=True)
    return float(sum((np.square(axis - means[labels]) * space.weights).sum() for axis, means in axes))
