"""Who is flagged as high risk: current subscribers who are fading, in order of what there is to lose."""

from dataclasses import dataclass

import numpy as np

from ebbwatch.models.risk.features import Features, Snapshot, in_play
from ebbwatch.models.risk.forecast import HORIZON_DAYS
from ebbwatch.models.risk.reasons import QUIET_DAYS, is_slowing
from ebbwatch.models.state.churn import Status

FEWEST, MOST = 0.01, 0.1
"""The shares of current subscribers between which the thresholds aim to flag."""

USUAL_RISKS = (0.3, 0.5)
"""The least risk to flag is the mean risk, kept within these. It comes down where it would flag too few."""

LOWEST_RISK = 0.05


def is_current(status: np.ndarray, days_silent: np.ndarray) -> np.ndarray:
    """Those who can be flagged: they have not left, and have used the service in the last 90 days."""
    return (in_play(status) | (status == Status.OUTLIER)) & (days_silent < HORIZON_DAYS)


def current_in(seen: Snapshot) -> np.ndarray:
    return is_current(seen.status, seen["days_since_use"])


def is_fading(seen: Features) -> np.ndarray:
    """A purchase raises what there is to lose, and must not itself raise a flag."""
    return (seen["days_since_use"] >= QUIET_DAYS) | is_slowing(seen)


@dataclass(frozen=True)
class Thresholds:
    """Fixed when the model is fitted, so that each shard can flag a subscriber without asking the others."""

    risk: float  # the least `risk_90d`
    loss: float = 0.0  # the least `risk_90d` times `stake`
    stake: str = "recent_spend_90"  # the feature that measures what there is to lose

    def reached(self, seen: Features, risk_90d: np.ndarray, share: float = 1.0) -> np.ndarray:
        return (risk_90d >= share * self.risk) & (risk_90d * seen[self.stake] >= share * self.loss)

    def flags(self, seen: Features, risk_90d: np.ndarray, current: np.ndarray) -> np.ndarray:
        return current & is_fading(seen) & self.reached(seen, risk_90d)


def stake_of(seen: Features) -> str:
    """Days of usage stand in for spend where there are no prices, or too few to rank by."""
    recent = seen["days_since_use"] < HORIZON_DAYS
    priced = np.count_nonzero(seen["recent_spend_90"][recent]) > MOST * recent.sum()
    return "recent_spend_90" if priced else "recent_days_used_90"


def thresholds_for(seen: Snapshot, risk_90d: np.ndarray) -> Thresholds:
    """From the subscribers as they stand on the day of the fit."""
    current, stake = current_in(seen), stake_of(seen)
    fading, count = current & is_fading(seen), int(current.sum())
    risks, losses = risk_90d[fading], (risk_90d * seen[stake])[fading]
    usual = np.clip(risk_90d[current].sum() / max(count, 1), *USUAL_RISKS).round(2)
    least_risk = float(np.clip(_cut(risks, FEWEST * count), LOWEST_RISK, usual))
    losses = losses[risks >= least_risk]
    return Thresholds(least_risk, _cut(losses, MOST * count) if len(losses) > MOST * count else 0.0, stake)


def _cut(scores: np.ndarray, wanted: float) -> float:
    """The score that as near as possible to `wanted` reach, and at least one. Equal scores cannot be split.

    >>> _cut(np.array([9, 7, 7, 7, 7, 1]), 2), _cut(np.array([9, 7, 7, 7, 7, 1]), 4)
    (9.0, 7.0)
    """
    values, counts = np.unique(-scores, return_counts=True)
    return float(-values[np.abs(np.cumsum(counts) - wanted).argmin()]) if len(values) else np.inf
