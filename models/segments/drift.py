"""Tells when subscribers no longer sit around their centres as they did at the last batch fit."""

import numpy as np

from ebbwatch.models.clustering.kmeans import nearest

_QUANTILES = (np.arange(100) + 0.5) / 100
_COMPARED = 10_000
_SIGNIFICANCE = 0.05


def spread_of(points: np.ndarray, centers: np.ndarray) -> tuple[float, ...]:
    """Quantiles of the squared distance to the nearest centre: enough to stand for the points later."""
    return tuple(np.quantile(_distances(points, centers), _QUANTILES).round(8).tolist())


def has_drifted(points: np.ndarray, centers: np.ndarray, spread: tuple[float, ...]) -> bool:
    """River's ADWIN reads distances drawn from the old `spread`, and then those of `points`, in random order."""
    from river.drift import ADWIN

    if not any(spread):
        return True
    now = _distances(points[:_COMPARED], centers).clip(max=spread[-1])
    before = np.resize(np.random.default_rng(0).permutation(spread), _COMPARED)
    detector = ADWIN(_SIGNIFICANCE)
    for distance in (np.concatenate([before, np.resize(now, _COMPARED)]) / before.mean()).tolist():
        detector.update(distance)
        if detector.drift_detected:
            return True
    return False


def _distances(points: np.ndarray, centers: np.ndarray) -> np.ndarray:
    return np.square(points - centers[nearest(points, centers).labels]).sum(axis=1)
