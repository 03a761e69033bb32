"""Who will be silent for 90 days, and what each subscriber will spend.

A Pareto/NBD model gives a first estimate from three numbers. Boosted trees read that estimate beside the
subscriber's other features. The trees rank better and the estimate is steadier over time, so the forecast
mixes the two. Where there are too few outcomes to grow trees, the first estimate serves alone.
"""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from ebbwatch.models.risk.features import Features
from ebbwatch.models.risk.forest import Forest
from ebbwatch.models.risk.hazard import expit, from_lists, logit, to_lists
from ebbwatch.models.risk.pareto import Pareto

HORIZON_DAYS, YEAR_DAYS = 90, 365

INPUTS = {
    "days_since_use": -1,
    **dict.fromkeys(("days_used", "months_used", "days_used_a_month", "uses", "recent_uses"), 1),
    **dict.fromkeys((f"recent_days_used_{span}" for span in (7, 30, 90, 270)), 1),
    **dict.fromkeys(("monetary", "monthly_spend", "recent_spend_30", "recent_spend_270", "last_spend"), 1),
    **dict.fromkeys(("usual_gap", "gap_deviation", "last_gap", "longest_gap", "silence_over_usual_gap"), 0),
}
"""The features that the trees read. More of one may only raise (1) or only lower (-1) usage and spend."""

_USAGE_TREES, _SPEND_TREES = 0.75, 0.5  # their shares of the forecast. The first estimate has the rest.
_ALL = 1.02  # a little over 1, so that a ratio of two tiny chances stays modest
_TYPICAL_DAYS = 0.15  # everyone's spend on a day of usage counts as this many days of a subscriber's own


class Estimate(NamedTuple):
    """What the Pareto/NBD model expects of each subscriber."""

    silent: np.ndarray
    days_used: np.ndarray
    spend_a_day: np.ndarray
    spend: np.ndarray


ESTIMATE_DIRECTIONS = (-1, 1, 1, 1)


class Forecast(NamedTuple):
    risk_90d: np.ndarray
    value_90d: np.ndarray
    value_365d: np.ndarray


@dataclass(frozen=True)
class Forecaster:
    pareto: Pareto
    spend_a_day: float  # everyone's mean on a day of usage; 0 without prices
    usage_trees: Forest | None = None  # give the log-odds of usage in 90 days
    spend_trees: Forest | None = None  # give the logarithm of 90 days' spend, in units of `spend_a_day`
    offset: float = 0.0  # added to the log-odds of silence

    def forecast(self, seen: Features) -> Forecast:
        lives = lives_of(seen)
        first = self.estimate(seen, lives)
        inputs, risk, value = inputs_of(seen, first), first.silent, first.spend
        known = seen["days_used"] > 0  # the trees have seen nobody without usage
        if self.usage_trees:
            mixed = _mixed(risk, expit(-self.usage_trees.total(inputs)), _USAGE_TREES)
            risk = np.where(known, expit(logit(mixed) + self.offset), risk)
            value = value * (_ALL - risk) / (_ALL - first.silent)  # the same spend if used, at the better chance of use
        if self.spend_trees:
            value = _mixed(value, self.spend_a_day * np.exp(self.spend_trees.total(inputs)), known * _SPEND_TREES)
        a_year = self.pareto.days_staying(lives, YEAR_DAYS) / self.pareto.days_staying(lives, HORIZON_DAYS)
        return Forecast(risk.round(6), value, value * a_year)

    def estimate(self, seen: Features, lives: np.ndarray) -> Estimate:
        silent, days_used = self.pareto.predict(lives, HORIZON_DAYS)
        spent, used = seen["recent_spend_270"], seen["recent_days_used_270"]
        spend_a_day = (spent + _TYPICAL_DAYS * self.spend_a_day) / (used + _TYPICAL_DAYS)
        return Estimate(silent, days_used, spend_a_day, days_used * spend_a_day)

    def shortened(self, seen: Features, days: np.ndarray | int) -> tuple[np.ndarray, np.ndarray]:
        """What a horizon of fewer days adds to the log-odds of silence, and to the logarithm of spend.

        With these, an outcome that has been followed for under 90 days can still teach or test the trees.
        """
        lives = lives_of(seen)
        (silent, _), (silent_90, _) = (self.pareto.predict(lives, each) for each in (days, HORIZON_DAYS))
        share = self.pareto.days_staying(lives, days) / self.pareto.days_staying(lives, HORIZON_DAYS)
        least = np.log(HORIZON_DAYS / days) / 2  # some come back whom Pareto/NBD is sure have stopped
        return np.maximum(logit(silent) - logit(silent_90), least), np.log(share)

    def to_dict(self) -> dict[str, Any]:
        trees = {name: to_lists(part) for name, part in vars(self).items() if isinstance(part, Forest)}
        return {"pareto": list(self.pareto), "spend_a_day": self.spend_a_day, "offset": self.offset, "trees": trees}

    @staticmethod
    def from_dict(data: dict[str, Any]) -> "Forecaster":
        trees = {name: from_lists(Forest, part) for name, part in data["trees"].items()}
        return Forecaster(Pareto(*map(float, data["pareto"])), data["spend_a_day"], offset=data["offset"], **trees)


def lives_of(seen: Features) -> np.ndarray:
    """For `Pareto`. Someone without usage counts as if they had used the service once, at their last purchase."""
    days, tenure = seen["days_used"], seen["tenure_days"]
    unused_for = np.where(seen["purchase_days"] > 0, seen["days_since_purchase"], YEAR_DAYS)
    last = tenure - seen["days_since_use"]
    return np.array([np.maximum(days - 1, 0), last, np.where(days > 0, tenure, unused_for)], float)


def inputs_of(seen: Features, first: Estimate) -> np.ndarray:
    return np.concatenate([seen.select(tuple(INPUTS)), first], dtype=np.float32)


def _mixed(first: np.ndarray, trees: np.ndarray, share: np.ndarray | float) -> np.ndarray:
    return first + share * (trees - first)
