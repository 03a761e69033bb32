"""A neural network with one hidden layer, as arrays."""

from dataclasses import dataclass

import numpy as np

from ebbwatch.models.compiled import kernel
from ebbwatch.models.risk.periods import Periods

_FARTHEST = 6
"""Inputs stop this many standard deviations from the mean, so that one extreme value cannot decide."""


def standardised(values: np.ndarray, centers: np.ndarray, scales: np.ndarray) -> np.ndarray:
    scaled = np.log1p(values)
    scaled -= centers.astype(np.float32)[:, None]
    scaled *= scales.astype(np.float32)[:, None]
    return np.clip(scaled, -_FARTHEST, _FARTHEST, out=scaled)


def scaling_of(values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The centre and scale of each feature's logarithm. A constant feature gets the scale 0."""
    logs = np.log1p(values)
    spreads = logs.std(axis=1, dtype=float)
    return logs.mean(axis=1, dtype=float), (spreads > 1e-6) / np.maximum(spreads, 1e-6)


@dataclass(frozen=True)
class Network:
    """Inputs are numbered with a snapshot's features first, then a period's."""

    centers: np.ndarray
    scales: np.ndarray
    weights: np.ndarray  # [input, unit]
    biases: np.ndarray
    output_weights: np.ndarray
    output_bias: np.ndarray

    def log_odds(self, values: np.ndarray, periods: Periods) -> np.ndarray:
        """A subscriber's features are weighed once, however many periods they have."""
        hidden = self._weighed(values, slice(len(values))).take(periods.owners, axis=1)
        hidden += self._weighed(periods.values, slice(len(values), None))
        hidden += self.biases.astype(np.float32)[:, None]
        return _product(self.output_weights[:, None], np.maximum(hidden, 0, out=hidden))[0] + self.output_bias

    def _weighed(self, values: np.ndarray, inputs: slice) -> np.ndarray:
        return _product(self.weights[inputs], standardised(values, self.centers[inputs], self.scales[inputs]))


def _product(weights: np.ndarray, columns: np.ndarray) -> np.ndarray:
    """`weights.T @ columns`, without BLAS: its threads spin, and its rounding depends on the batch."""
    out = np.zeros((weights.shape[1], columns.shape[1]), np.float32)
    _add_products(weights.astype(np.float32), columns, out)
    return out


@kernel
def _add_products(weights: np.ndarray, columns: np.ndarray, out: np.ndarray) -> None:
    for unit in range(len(out)):
        for source in range(len(columns)):
            weight, column, sums = weights[source, unit], columns[source], out[unit]
            for row in range(len(sums)):
                sums[row] += weight * column[row]
