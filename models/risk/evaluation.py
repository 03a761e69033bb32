"""Judging scores on months that they were not trained on, beside days since last use as the baseline."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from scipy.optimize import minimize
from sklearn.metrics import brier_score_loss, roc_auc_score, roc_curve

from ebbwatch.models.calendar import FIRST_DAY_OF_MONTH, date_of
from ebbwatch.models.risk.examples import Examples
from ebbwatch.models.risk.flag_quality import Flagging, ranked, ratio
from ebbwatch.models.risk.flags import current_in
from ebbwatch.models.risk.forecast import HORIZON_DAYS, YEAR_DAYS
from ebbwatch.models.risk.forecast_fit import Fitted, ForecastData
from ebbwatch.models.risk.hazard import expit, logit

_DAYS_A_MONTH = 365.25 / 12
_SHARES = np.linspace(0, 1, 51)


def calibration_of(risk: np.ndarray, test: Examples) -> tuple[float, float]:
    """Platt scaling, pulled towards no change as if by 200 more subscribers who fit the model."""
    return _platt(logit(risk), test.churned(), pull=20 / len(np.unique(test.subscribers)))


def _platt(scores: np.ndarray, churned: np.ndarray, pull: float) -> tuple[float, float]:
    """The slope stays above 0, so the order of the scores is kept."""

    def loss(line: np.ndarray) -> tuple[float, np.ndarray]:
        log_odds, away = line[0] + line[1] * scores, line - (0, 1)
        errors = expit(log_odds) - churned
        value = np.mean(np.logaddexp(0, log_odds) - churned * log_odds) + pull * away @ away
        return value, np.array([errors.mean(), np.mean(errors * scores)]) + 2 * pull * away

    intercept, slope = minimize(loss, (0, 1), jac=True, bounds=((None, None), (0.05, None))).x
    return round(float(intercept), 4), round(float(slope), 4)


def figures(test: Examples, candidates: Mapping[str, np.ndarray], chosen: str, flagged: np.ndarray) -> dict[str, Any]:
    """Of `risk`. The baseline is calibrated like the model, and flags as many subscribers."""
    churned, silence = test.churned(), np.log1p(test["days_since_use"].astype(float))
    intercept, slope = _platt(silence, churned, pull=1e-6)
    baseline = expit(intercept + slope * silence)
    longest_silent = np.zeros(len(test), bool)
    longest_silent[ranked(np.where(silence < np.log1p(HORIZON_DAYS), silence, 0))[: flagged.sum()]] = True
    rivals = {"model": (candidates[chosen], flagged), "baseline": (baseline, longest_silent)}
    return {
        "test_subscribers": len(np.unique(test.subscribers)),
        "test_snapshots": len(test),
        "churn_rate": _plain(churned.mean()),
        "candidates": {name: _quality(test, scores) for name, scores in candidates.items()},
    } | {
        name: _quality(test, risk) | _curves(test, risk) | {"months_of_warning": _months_of_warning(test, flags)}
        for name, (risk, flags) in rivals.items()
    }


def forecast_figures(trial: Fitted, data: ForecastData, as_of: int) -> dict[str, Any]:
    """Of the forecast on the day of the trial's fit, over up to 90 days, for those with usage in the year before.

    The baselines are days since last use for silence, and going on at the rate so far for spend.
    """
    forecaster, thresholds, everyone = trial
    days, outcomes = min(int(as_of) - everyone.day, HORIZON_DAYS), data.follow(everyone, int(as_of))
    seen = outcomes.seen
    forecast, (more_silence, less_spend) = forecaster.forecast(seen), forecaster.shortened(seen, days)
    risk, silent = expit(logit(forecast.risk_90d) + more_silence), ~outcomes.used
    silence, recent, current = seen["days_since_use"], seen["recent_spend_90"], current_in(seen)
    flagged = thresholds.flags(seen, forecast.risk_90d, current)
    flagging = Flagging(flagged[current], silence[current], recent[current], forecast.risk_90d[current])
    tested = silence < YEAR_DAYS
    rivals = {
        "model": (risk, forecast.value_90d * np.exp(less_spend)),
        "baseline": (silence, seen["monthly_spend"] * days / 30),
    }
    return {
        "day": str(date_of(seen.day)),
        "days": days,
        "subscribers": int(tested.sum()),
        "flags": flagging.quality(silent[current]),
        "expected_precision": ratio(risk[flagged].sum(), flagged.sum()),
    } | {
        name: {"auc": auc_of(silent[tested], order[tested]), **spend_quality(outcomes.spend[tested], value[tested])}
        for name, (order, value) in rivals.items()
    }


def spend_quality(spend: np.ndarray, expected: np.ndarray) -> dict[str, float | None]:
    """The Gini coefficient of the order, as a share of the best order's; and the error of the total.

    >>> spend_quality(np.array([0, 1, 3]), np.array([1, 2, 3]))
    {'gini': 1.0, 'bias': 0.5}
    """
    earliness = np.linspace(1, -1, len(spend))
    gini = ratio(spend[ranked(expected)] @ earliness, spend[ranked(spend)] @ earliness)
    return {"gini": gini, "bias": ratio(expected.sum() - spend.sum(), spend.sum())}


def auc_of(churned: np.ndarray, scores: np.ndarray) -> float | None:
    return _plain(roc_auc_score(churned, scores)) if 0 < churned.sum() < len(churned) else None


def _quality(test: Examples, risk: np.ndarray) -> dict[str, Any]:
    churned, active = test.churned(), test["zero_months"] == 0
    return {
        "auc": auc_of(churned, risk),
        "auc_active": auc_of(churned[active], risk[active]),
        "brier": _plain(brier_score_loss(churned, risk)),
        "mean_risk": _plain(risk.mean()),
        "top_tenth_lift": _plain(churned[ranked(risk)[: len(risk) // 10]].mean() / churned.mean()),
    }


def _months_of_warning(test: Examples, flagged: np.ndarray) -> float | None:
    """The mean time from a churner's first flag in their silence to their `churned` alert, if they were flagged."""
    churned = test.churned()
    _, spells = np.unique((test.subscribers * 10_000 + test.final_months)[churned], return_inverse=True)
    days_left = FIRST_DAY_OF_MONTH[test.final_months + 1] - 1 - test.days
    warning = np.zeros(spells.max() + 1)
    np.maximum.at(warning, spells, (days_left * flagged)[churned])
    return ratio(warning.sum() / _DAYS_A_MONTH, (warning > 0).sum())


def _curves(test: Examples, risk: np.ndarray) -> dict[str, Any]:
    """Each is a list of points (x, y)."""
    churned, order = test.churned(), ranked(risk)
    false_rate, true_rate, _ = roc_curve(churned, risk)
    return {
        "roc": _plain([(0, 0), *zip(_SHARES, np.interp(_SHARES, false_rate, true_rate), strict=True)]),
        "calibration": _plain(
            [(risk[tenth].mean(), churned[tenth].mean()) for tenth in np.array_split(order[::-1], 10)]
        ),
        "lift": _plain(
            [
                (place + 1, churned[tenth].mean() / churned.mean())
                for place, tenth in enumerate(np.array_split(order, 10))
            ]
        ),
    }


def _plain(numbers: Any) -> Any:
    return np.round(np.asarray(numbers, float), 4).tolist()
