"""The Pareto/NBD model (Schmittlein, Morrison and Colombo, 1987), over days with usage.

Each subscriber uses the service at a steady rate of their own, until they stop for good at a rate of
their own. Both rates follow gamma distributions. It needs no outcomes to learn from, and serves any horizon.
"""

import math
from typing import NamedTuple

import numpy as np

from ebbwatch.models.compiled import inlined, kernel

_PIECES = 3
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
        out = np.empty((2, lives.shape[1]))
        _predict(*self, lives[0], lives[1], lives[2], np.full(lives.shape[1], days, float), out[0], out[1])
        return out[0], out[1] * self.days_staying(lives, days)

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
def _silence(shape: float, alpha: float, s: float, beta: float, start: float, end: float) -> tuple[float, float]:
    """The two ways to pass from one age to another without usage: the chance of waiting, and of having stopped.

    The second is usually written as a hypergeometric function, which is slow and overflows for daily users.
    Over the logarithm of age its integrand is nearly exponential, so a few exponential pieces give it well.
    """
    shift = min(alpha, beta)
    step = math.log((shift + end) / (shift + start)) / _PIECES
    age, growth = shift + start, math.exp(step)
    waiting, stopped, height, level = 1.0, 0.0, age / (beta + start), 0.0
    for piece in range(1, _PIECES + 1):
        age *= growth
        stops = math.log((age - shift + beta) / (beta + start))
        drop = shape * math.log((age - shift + alpha) / (alpha + start)) + s * stops
        waiting = math.exp(-drop)
        new_height, new_level = waiting * age / (age - shift + beta), piece * step - stops - drop
        stopped += (new_height - height) / (new_level - level) if abs(new_level - level) > 1e-7 else height
        height, level = new_height, new_level
    return waiting, s * step * stopped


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
        waited, stopped = _silence(shape, alpha, s, beta, last[row], age[row])
        will_wait, will_stop = _silence(shape, alpha, s, beta, age[row], age[row] + days[row])
        still_there = waited / (waited + stopped)
        silent[row] = 1 - still_there * max(1 - will_wait - will_stop, 0)
        rate[row] = still_there * shape / (alpha + age[row])


@kernel
def _log_likelihood(
    r: float, alpha: float, s: float, beta: float, repeats: np.ndarray, last: np.ndarray, age: np.ndarray
) -> float:
    total = len(age) * (r * math.log(alpha) + s * math.log(beta) - math.lgamma(r))
    for row in range(len(age)):
        shape = r + repeats[row]
        waited, stopped = _silence(shape, alpha, s, beta, last[row], age[row])
        total += math.lgamma(shape) - shape * math.log(alpha + last[row]) - s * math.log(beta + last[row])
        total += math.log(waited + stopped)
    return total
