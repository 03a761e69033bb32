"""A neural network with one hidden layer, as arrays."""

from dataclasses import dataclass

import numpy as np

from ebbwatch.models.compiled import kernel
from ebbwatch.models.risk.periods import Periods

_FARTHEST = 6
"""Inputs stop this many standard deviations from the mean, so that one extreme value cannot decide."""


def standardised(values: np.ndarray, centers: np.ndarray, scales: np.ndarray) -> np.ndarray:
    scaled = np.log1p(values)
    _standardise(scaled, centers, scales)
    return scaled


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
        own, of_period = (
            self._weighed(values, slice(len(values))),
            self._weighed(periods.values, slice(len(values), None)),
        )
        out = np.zeros(len(periods), np.float32)
        _add_outputs(own, periods.owners, of_period, self.biases, self.output_weights, out)
        return out + self.output_bias

    def _weighed(self, values: np.ndarray, inputs: slice) -> np.ndarray:
        sums = np.zeros((len(self.biases), values.shape[1]), np.float32)
        _add_products(self.weights[inputs], standardised(values, self.centers[inputs], self.scales[inputs]), sums)
        return sums


@kernel
def _standardise(logs: np.ndarray, centers: np.ndarray, scales: np.ndarray) -> None:
    for feature in range(len(logs)):
        center, scale, farthest = np.float32(centers[feature]), np.float32(scales[feature]), np.float32(_FARTHEST)
        for row in range(logs.shape[1]):
            logs[feature, row] = min(max((logs[feature, row] - center) * scale, -farthest), farthest)


@kernel
def _add_outputs(
    own: np.ndarray, owners: np.ndarray, of_period: np.ndarray, biases: np.ndarray, weights: np.ndarray, out: np.ndarray
) -> None:
    for unit in range(len(own)):
        bias, weight = np.float32(biases[unit]), np.float32(weights[unit])
        for period in range(len(out)):
            out[period] += weight * max(own[unit, owners[period]] + of_period[unit, period] + bias, np.float32(0))


@kernel
def _add_products(weights: np.ndarray, columns: np.ndarray, out: np.ndarray) -> None:
    """`weights.T @ columns`, without BLAS: its threads spin, and its rounding depends on the batch."""
    for unit in range(len(out)):
        for source in range(len(columns)):
            weight, column, sums = np.float32(weights[source, unit]), columns[source], out[unit]
            for row in range(len(sums)):
                sums[row] += weight * column[row]
