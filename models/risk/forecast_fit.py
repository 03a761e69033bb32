"""Fits the forecast on subscribers as they stood on past days, and what they did in the 90 days after."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from ebbwatch.models.risk.features import Features, Snapshot, recall, switch_days
from ebbwatch.models.risk.flags import Thresholds, current_in, stake_of, thresholds_for
from ebbwatch.models.risk.forecast import (
    ESTIMATE_DIRECTIONS,
    HORIZON_DAYS,
    INPUTS,
    YEAR_DAYS,
    Forecaster,
    inputs_of,
    lives_of,
)
from ebbwatch.models.risk.learners import fit_forest
from ebbwatch.models.risk.pareto import fit_pareto
from ebbwatch.models.risk.tally import tally
from ebbwatch.models.rules import Rules
from ebbwatch.models.state.churn import Status
from ebbwatch.models.state.history import History

LOOK_DAYS, LOOKS_A_DAY = 24, 2_500
SHORTEST_FOLLOW_UP = 30
FEWEST_OF_EACH_OUTCOME = 50
_PARETO_SUBSCRIBERS = 10_000
_TREES = 64, 0.15
_STEADYING = 0.4
_FADE_DAYS = 365  # an older look weighs less, by a factor of e for each of these
# One wrong amount must not move everyone's forecast, so what is learned from is capped.
_OUTLANDISH = 10  # times the 95th percentile of subscribers' spend a day
_MOST_SPEND = 1_000  # days of everyone's mean spend


class Followed(NamedTuple):
    """Subscribers on one day, and what they did next."""

    seen: Snapshot
    used: np.ndarray
    spend: np.ndarray


@dataclass(frozen=True)
class ForecastData:
    """A sample of subscribers in random order, and looks at some of them on days spread over their history."""

    sample: History
    rules: Rules
    looks: list[Snapshot]

    @staticmethod
    def of(sample: History, rules: Rules, first_day: int, as_of: int) -> "ForecastData":
        everyone, random, looks = np.arange(len(sample)), np.random.RandomState(0), []
        first_uses = tally(sample, everyone, as_of, as_of)["first_use"]
        for day in np.unique(np.linspace(first_day + 14, as_of - SHORTEST_FOLLOW_UP, LOOK_DAYS, dtype=int)).tolist():
            rows = random.permutation(everyone[(first_uses > 0) & (first_uses <= day)])[:LOOKS_A_DAY]
            looks.append(recall(sample, rules, day, np.sort(rows)))
        return ForecastData(sample, rules, looks)

    def follow(self, seen: Snapshot, through: int) -> Followed:
        """For 90 days, or up to `through`. Those who switch to another id meanwhile cannot be followed."""
        end = min(seen.day + HORIZON_DAYS, through)
        seen = seen.only(~seen.has_ended & (switch_days(self.sample)[seen.rows] > end))
        before, after = (tally(self.sample, seen.rows, day, day) for day in (seen.day, end))
        return Followed(seen, after["days"] > before["days"], np.maximum(after["spend"] - before["spend"], 0))


class Fitted(NamedTuple):
    forecaster: Forecaster
    thresholds: Thresholds
    everyone: Snapshot  # on the day of the fit

    def flags(self, in_play: Features) -> np.ndarray:
        risk = self.forecaster.forecast(in_play).risk_90d
        return self.thresholds.flags(in_play, risk, in_play["days_since_use"] < HORIZON_DAYS)


def fit_forecast(data: ForecastData, day: int) -> Fitted:
    """Nothing after `day` is read."""
    everyone = recall(data.sample, data.rules, day, np.arange(len(data.sample)))
    everyone = everyone.only((everyone["days_used"] > 0) & (everyone.status != Status.SWITCHED))
    forecaster = _simple(everyone)
    if followed := [data.follow(seen, day) for seen in data.looks if seen.day <= day - SHORTEST_FOLLOW_UP]:
        forecaster = _with_trees(forecaster, followed, day)
        if day - data.looks[0].day < YEAR_DAYS:
            forecaster = _steadied(forecaster, everyone.only(current_in(everyone)))
    return Fitted(forecaster, thresholds_for(everyone, forecaster.forecast(everyone).risk_90d), everyone)


def _simple(today: Snapshot) -> Forecaster:
    lives = np.ascontiguousarray(lives_of(today)[:, :_PARETO_SUBSCRIBERS])
    spends = today["recent_spend_270"].astype(float) / np.maximum(today["recent_days_used_270"], 1e-6)
    most = _OUTLANDISH * np.quantile(spends[spends > 0], 0.95) if spends.any() else 0
    return Forecaster(fit_pareto(lives), float(spends.clip(max=most).mean()))


def _with_trees(simple: Forecaster, followed: list[Followed], through: int) -> Forecaster:
    """A look weighs more if it is recent and was followed for longer. For usage, also if there is more to lose."""
    looks = [each.seen for each in followed]
    used, spend = np.hstack([each[1:] for each in followed])
    if min(used.sum(), len(used) - used.sum()) < FEWEST_OF_EACH_OUTCOME:
        return simple
    seen = Features(looks[0].names, np.hstack([each.values for each in looks]))
    ages = np.concatenate([np.full(len(each), through - each.day) for each in looks])
    days = np.minimum(ages, HORIZON_DAYS)
    more_silence, less_spend = simple.shortened(seen, days)
    weight, stake = days / HORIZON_DAYS * np.exp(-ages / _FADE_DAYS), seen[stake_of(seen)]
    by_stake = weight * (0.5 + np.sqrt(np.minimum(stake / stake.mean(), 9))) / 1.25
    setup = (_TREES, inputs_of(seen, simple.estimate(seen, lives_of(seen))), [*INPUTS.values(), *ESTIMATE_DIRECTIONS])
    fitted = replace(
        simple, usage_trees=fit_forest("binary", *setup, label=used, weight=by_stake, init_score=-more_silence)
    )
    if np.count_nonzero(spend) < FEWEST_OF_EACH_OUTCOME or not simple.spend_a_day:
        return fitted
    label = np.minimum(spend / simple.spend_a_day, _MOST_SPEND)
    return replace(fitted, spend_trees=fit_forest("tweedie", *setup, label=label, weight=weight, init_score=less_spend))


def _steadied(forecaster: Forecaster, current: Snapshot) -> Forecaster:
    """Trees that have seen under a year take its season for the rule. So move the mean risk towards Pareto/NBD's."""
    risk, first = forecaster.forecast(current).risk_90d, forecaster.estimate(current, lives_of(current)).silent
    offset = _STEADYING * (first - risk).sum() / max((risk * (1 - risk)).sum(), 1)
    return replace(forecaster, offset=round(float(offset), 4))
