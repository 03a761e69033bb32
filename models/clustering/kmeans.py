"""Batch k-means: greedy k-means++ starts and Lloyd's steps. It seeds and checks the online learner.

scikit-learn would do, but importing it takes longer than a small run.
"""

from typing import NamedTuple

import numpy as np

from ebbwatch.models.compiled import kernel

MAX_STEPS = 300
TOLERANCE = 1e-4


class Fit(NamedTuple):
    centers: np.ndarray
    labels: np.ndarray
    cost: float  # the within-cluster sum of squares


def kmeans(points: np.ndarray, k: int, starts: int = 10, seed: int = 0) -> Fit:
    """The best of several starts.

    >>> fit = kmeans(np.array([[0.0], [2.0], [10.0], [12.0]]), 2)
    >>> sorted(fit.centers.ravel().tolist()), fit.cost
    ([1.0, 11.0], 4.0)
    """
    random = np.random.default_rng(seed)
    columns = np.ascontiguousarray(points.T, dtype=np.float64)
    fits = (_lloyd(columns, _spread_centers(columns, k, random)) for _ in range(starts))
    return min(fits, key=lambda fit: fit.cost)


def lloyd(points: np.ndarray, centers: np.ndarray) -> Fit:
    """Move each centre to the mean of its points until that stops paying."""
    return _lloyd(np.ascontiguousarray(points.T, dtype=np.float64), centers)


def nearest(points: np.ndarray, centers: np.ndarray) -> Fit:
    """The labels and cost of centres as they are."""
    labels, distances = _nearest(np.ascontiguousarray(points.T, dtype=np.float64), centers)
    return Fit(centers, labels, float(distances.sum()))


def means_by_label(values: np.ndarray, labels: np.ndarray, k: int) -> np.ndarray:
    """The mean row of each label; zeros for a label that no row has."""
    sums = np.stack([np.bincount(labels, column, k) for column in values.T], axis=1)
    return sums / np.maximum(np.bincount(labels, minlength=k), 1)[:, None]


def _lloyd(columns: np.ndarray, centers: np.ndarray) -> Fit:
    labels, distances = _nearest(columns, centers)
    for _ in range(MAX_STEPS):
        cost = distances.sum()
        sums = np.zeros((len(centers), len(columns) + 1))
        _add_up(columns, labels, sums)
        centers = sums[:, :-1] / np.maximum(sums[:, -1:], 1)
        centers[sums[:, -1] == 0] = columns[:, distances.argmax()]
        labels, distances = _nearest(columns, centers)
        if cost - distances.sum() <= TOLERANCE * cost:
            break
    return Fit(centers, labels, float(distances.sum()))


def _spread_centers(columns: np.ndarray, k: int, random: np.random.Generator) -> np.ndarray:
    """Each centre is the best of a few points drawn in proportion to their squared distance."""
    chosen = [random.integers(columns.shape[1])]
    distances = _nearest(columns, columns.T[chosen])[1]
    while len(chosen) < k:
        cumulative = distances.cumsum()
        drawn = np.searchsorted(cumulative, random.random(2 + int(np.log(k))) * cumulative[-1])
        trials = [np.minimum(distances, _nearest(columns, columns.T[[row]])[1]) for row in drawn]
        best = int(np.argmin([trial.sum() for trial in trials]))
        chosen.append(drawn[best])
        distances = trials[best]
    return columns.T[chosen]


def _nearest(columns: np.ndarray, centers: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    count = columns.shape[1]
    labels, distances = np.zeros(count, np.int64), np.full(count, np.inf)
    _find_nearest(columns, np.require(centers, np.float64, ["C", "W"]), np.empty(count), labels, distances)
    return labels, distances


@kernel
def _find_nearest(
    columns: np.ndarray, centers: np.ndarray, scratch: np.ndarray, labels: np.ndarray, distances: np.ndarray
) -> None:
    """Points run along the inner loops, which the compiler then turns into vector instructions."""
    for center in range(len(centers)):
        for row in range(len(labels)):
            scratch[row] = 0.0
        for column in range(len(columns)):
            at = centers[center, column]
            for row in range(len(labels)):
                offset = columns[column, row] - at
                scratch[row] += offset * offset
        for row in range(len(labels)):
            label, distance, new = labels[row], distances[row], scratch[row]
            labels[row] = center if new < distance else label
            distances[row] = new if new < distance else distance


@kernel
def _add_up(columns: np.ndarray, labels: np.ndarray, sums: np.ndarray) -> None:
    """The last column of `sums` counts the points."""
    for row in range(len(labels)):
        for column in range(len(columns)):
            sums[labels[row], column] += columns[column, row]
        sums[labels[row], len(columns)] += 1.0
