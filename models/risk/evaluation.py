"""Judging scores on months that they were not trained on, beside days since last use as the baseline."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from scipy.optimize import minimize
from sklearn.metrics import brier_score_loss, precision_recall_curve, roc_auc_score, roc_curve

from ebbwatch.models.calendar import FIRST_DAY_OF_MONTH
from ebbwatch.models.risk.examples import Examples
from ebbwatch.models.risk.hazard import expit, logit

MOST_FLAGGED = 0.2
_DAYS_A_MONTH = 365.25 / 12
_SHARES = np.linspace(0, 1, 51)
_THRESHOLDS = np.linspace(0.02, 0.98, 49)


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


def high_risk_of(risk: np.ndarray, churned: np.ndarray, everyone: np.ndarray) -> float:
    """The threshold with the best F1, raised where it would flag more than a fifth of `everyone`."""
    precision, recall, thresholds = precision_recall_curve(churned, risk)
    best = thresholds[np.argmax((precision * recall / np.maximum(precision + recall, 1e-12))[:-1])]
    return float(np.clip(round(max(best, np.quantile(everyone, 1 - MOST_FLAGGED)), 3), 0.01, 0.99))


def figures(test: Examples, candidates: Mapping[str, np.ndarray], risk: np.ndarray, high_risk: float) -> dict[str, Any]:
    """The baseline is calibrated like the model, and flags as many subscribers."""
    churned, silence = test.churned(), np.log1p(test["days_since_use"].astype(float))
    intercept, slope = _platt(silence, churned, pull=1e-6)
    baseline = expit(intercept + slope * silence)
    flagged = risk >= high_risk
    longest_silent = np.zeros(len(test), bool)
    longest_silent[_ranked(baseline)[: flagged.sum()]] = True
    return {
        "test_subscribers": len(np.unique(test.subscribers)),
        "test_snapshots": len(test),
        "churn_rate": _plain(churned.mean()),
        "flagged": _plain(flagged.mean()),
        "candidates": {name: _quality(test, scores) for name, scores in candidates.items()},
        "model": _quality(test, risk) | _at_flag(test, flagged) | _curves(test, risk),
        "baseline": _quality(test, baseline) | _at_flag(test, longest_silent) | _curves(test, baseline),
    }


def auc_of(churned: np.ndarray, scores: np.ndarray) -> float | None:
    return _plain(roc_auc_score(churned, scores)) if 0 < churned.sum() < len(churned) else None


def _quality(test: Examples, risk: np.ndarray) -> dict[str, Any]:
    churned, active = test.churned(), test["zero_months"] == 0
    return {
        "auc": auc_of(churned, risk),
        "auc_active": auc_of(churned[active], risk[active]),
        "brier": _plain(brier_score_loss(churned, risk)),
        "mean_risk": _plain(risk.mean()),
        "top_tenth_lift": _plain(churned[_ranked(risk)[: len(risk) // 10]].mean() / churned.mean()),
    }


def _at_flag(test: Examples, flagged: np.ndarray) -> dict[str, Any]:
    churned = test.churned()
    caught, spend = flagged & churned, test["monthly_spend"].astype(float)
    warnings = _months_of_warning(test, flagged)
    return {
        "precision": _ratio(caught.sum(), flagged.sum()),
        "recall": _ratio(caught.sum(), churned.sum()),
        "revenue_caught": _ratio(spend[caught].sum(), spend[churned].sum()),
        "months_of_warning": _plain(warnings.mean()),
        "warned": _plain([(lead, (warnings > lead).mean()) for lead in np.arange(0, warnings.max() + 0.5, 0.5)]),
    }


def _months_of_warning(test: Examples, flagged: np.ndarray) -> np.ndarray:
    """From the first flag after a churner's last usage to their `churned` alert; 0 for one never flagged."""
    churned = test.churned()
    _, spells = np.unique((test.subscribers * 10_000 + test.final_months)[churned], return_inverse=True)
    days_left = FIRST_DAY_OF_MONTH[test.final_months + 1] - 1 - test.days
    warning = np.zeros(spells.max() + 1)
    np.maximum.at(warning, spells, (days_left * flagged)[churned])
    return warning / _DAYS_A_MONTH


def _curves(test: Examples, risk: np.ndarray) -> dict[str, Any]:
    """Each is a list of points (x, y)."""
    churned, order = test.churned(), _ranked(risk)
    false_rate, true_rate, _ = roc_curve(churned, risk)
    spend = test["monthly_spend"].astype(float)
    lost = np.append(0, np.cumsum((spend * churned)[_ranked(risk * spend)]))
    above = [(threshold, risk >= threshold) for threshold in _THRESHOLDS]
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
        "precision_by_threshold": _plain([(at, churned[flags].mean()) for at, flags in above if flags.any()]),
        "recall_by_threshold": _plain([(at, flags[churned].mean()) for at, flags in above]),
        "revenue": _plain([(share, lost[round(share * len(risk))] / lost[-1]) for share in _SHARES if lost[-1] > 0]),
    }


def _ranked(scores: np.ndarray) -> np.ndarray:
    """Highest first, with ties in no order of time."""
    shuffled = np.random.RandomState(0).permutation(len(scores))
    return shuffled[np.argsort(-scores[shuffled], kind="stable")]


def _ratio(part: float, whole: float) -> float | None:
    return _plain(part / whole) if whole > 0 else None


def _plain(numbers: Any) -> Any:
    return np.round(np.asarray(numbers, float), 4).tolist()
