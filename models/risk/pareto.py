"""The Pareto/NBD model (Schmittlein, Morrison and Colombo, 1987), over days with usage.

Each subscriber uses the service at a steady rate of their own, until they stop for good at a rate of
their own. Both rates follow gamma distributions. It needs no outcomes to learn from, and serves any horizon.
"""

import math
from typing import NamedTuple

import numpy as np

from ebbwatch.models.compiled import inlined, kernel

_PIECES = 4
_TYPICAL = np.log([0.7, 30, 0.5, 100])
_BOUNDS = ((-4, 4), (-2, 9), (-4, 3), (0, 9))  # of each parameter's logarithm


class Pareto(NamedTuple):
    """The shape and scale of the rate of use, and of the rate of stopping. Time is in days.

    Its methods take `lives`, a column for each subscriber: their days of usage after the first, and the days
    from the first to the last, and to today.
    """

    use_shape: float
    use_scale: float
    stop_shape: float
    stop_scale: float

    def predict(self, lives: np.ndarray, days: np.ndarray | int) -> tuple[np.ndarray, np.ndarray]:
        """The chance of no usage in so many more days, and the expected number of days with usage.

        >>> silent, used = Pareto(0.5, 10, 0.5, 100).predict(np.array([[50, 50], [100, 100], [101, 160.0]]), 90)
        >>> silent.round(2), used.round()
        (array([0.01, 1.  ]), array([37.,  0.]))
        """
        silent, rate = np.empty((2, lives.shape[1]))
        _predict(*self, *lives, np.full(len(silent), days, float), silent, rate)
        return silent, rate * self.days_staying(lives, days)

    def days_staying(self, lives: np.ndarray, days: np.ndarray | int) -> np.ndarray:
        """How many of the coming days someone who has not stopped yet can expect to stay."""
        scale, power = self.stop_scale + lives[2], 1 - self.stop_shape or 1e-9
        return scale * np.expm1(power * np.log1p(days / scale)) / power


def fit_pareto(lives: np.ndarray) -> Pareto:
    """By maximum likelihood, with a weak pull towards typical values for what the data leaves open."""
    from scipy.optimize import minimize

    def loss(logs: np.ndarray) -> float:
        return (np.square(logs - _TYPICAL).sum() / 2 - _log_likelihood(*np.exp(logs), *lives)) / lives.shape[1]

    best = minimize(loss, _TYPICAL, method="L-BFGS-B", bounds=_BOUNDS).x
    return Pareto(*np.exp(best).round(5).tolist())


@inlined
def _chance_of_stopping(shape: float, alpha: float, s: float, beta: float, start: float, end: float) -> float:
    """The chance of stopping between two ages without further usage, for someone still there at the first.

    This integral is usually a hypergeometric function, which is slow and overflows for daily users.
    Over the logarithm of age its integrand is nearly exponential, so a few exponential pieces give it well.
    """
    shift = min(alpha, beta)
    step = math.log((shift + end) / (shift + start)) / _PIECES
    age, growth, total = shift + start, math.exp(step), 0.0
    before = age / (beta + start)
    for _ in range(_PIECES):
        age *= growth
        for_use, for_stop = age - shift + alpha, age - shift + beta
        drop = shape * math.log(for_use / (alpha + start)) + s * math.log(for_stop / (beta + start))
        after = age / for_stop * math.exp(-min(drop, 600.0))
        total += (after - before) / math.log(after / before) if abs(after - before) > 1e-9 * before else after
        before = after
    return s * step * total


@inlined
def _chance_of_waiting(shape: float, alpha: float, s: float, beta: float, start: float, end: float) -> float:
    """The chance of neither using the service nor stopping between two ages."""
    return ((alpha + start) / (alpha + end)) ** shape * ((beta + start) / (beta + end)) ** s


@kernel
def _predict(
    r: float,
    alpha: float,
    s: float,
    beta: float,
    repeats: np.ndarray,
    last: np.ndarray,
    age: np.ndarray,
    days: np.ndarray,
    silent: np.ndarray,
    rate: np.ndarray,
) -> None:
    for row in range(len(silent)):
        shape = r + repeats[row]
        past = (shape, alpha, s, beta, last[row], age[row])
        future = (shape, alpha, s, beta, age[row], age[row] + days[row])
        waited = _chance_of_waiting(*past)
        still_there = waited / (waited + _chance_of_stopping(*past))
        silent[row] = 1 - still_there * max(1 - _chance_of_waiting(*future) - _chance_of_stopping(*future), 0)
        rate[row] = still_there * shape / (alpha + age[row])


@kernel
def _log_likelihood(
    r: float, alpha: float, s: float, beta: float, repeats: np.ndarray, last: np.ndarray, age: np.ndarray
) -> float:
    total = len(age) * (r * math.log(alpha) + s * math.log(beta) - math.lgamma(r))
    for row in range(len(age)):
        shape = r + repeats[row]
        past = (shape, alpha, s, beta, last[row], age[row])
        total += math.lgamma(shape) - shape * math.log(alpha + last[row]) - s * math.log(beta + last[row])
        total += math.log(_chance_of_waiting(*past) + _chance_of_stopping(*past))
    return total
