"""Calling churn by a threshold, and counting the calls that were right."""

from typing import Any

import numpy as np
from sklearn.metrics import roc_curve

from ebbwatch.models.risk.evaluation import auc_of
from ebbwatch.models.risk.study.person_months import PersonMonths


def best_threshold(scores: np.ndarray, churned: np.ndarray) -> float:
    """The one at which sensitivity and specificity have their greatest sum."""
    false_rate, true_rate, thresholds = roc_curve(churned, scores)
    return float(thresholds[1 + np.argmax((true_rate - false_rate)[1:])])


def confusion(test: PersonMonths, scores: np.ndarray, threshold: float) -> dict[str, Any]:
    """Only those one month short of their threshold can churn in a month, so they get an AUC of their own."""
    stayed, false_alarms, missed, caught = np.bincount(2 * test.churned + (scores >= threshold), minlength=4).tolist()
    at_risk = test["months_to_threshold"] == 1
    return {
        "threshold": threshold,
        "true_positives": caught,
        "false_negatives": missed,
        "false_positives": false_alarms,
        "true_negatives": stayed,
        "sensitivity": round(caught / (caught + missed), 4),
        "specificity": round(stayed / (stayed + false_alarms), 4),
        "auc": auc_of(test.churned, scores),
        "auc_at_risk": auc_of(test.churned[at_risk], scores[at_risk]),
    }
