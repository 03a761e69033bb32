"""Kaplan-Meier survival by lifelines, and the monthly hazard behind it."""

from typing import Any

import numpy as np

from ebbwatch.models.risk.study.person_months import Lifetimes, PersonMonths


def overall_curve(lives: Lifetimes) -> dict[str, Any]:
    studied = lives.lengths > 0
    return _curve(np.zeros(studied.sum(), int), lives.lengths[studied], lives.churned[studied])


def segment_curve(rows: PersonMonths, segment: int) -> dict[str, Any]:
    """A subscriber counts towards the segment they were in at the end of the month before.

    Today's segments would not do: having left long ago is what puts people in some of them.
    """
    ages, churned = rows.ages[rows.segments == segment], rows.churned[rows.segments == segment]
    return _curve(ages - 1, ages, churned)


def _curve(starts: np.ndarray, ends: np.ndarray, churned: np.ndarray) -> dict[str, Any]:
    """From spells that run from one age in months to another. Entry `i` is for month `i + 1` after the first usage.

    >>> _curve(np.array([0, 0, 0, 0, 4]), np.array([2, 2, 3, 3, 5]), np.array([1, 0, 1, 0, 0]))["survival"]
    [1.0, 0.75, 0.375, 0.375, 0.375]
    """
    from lifelines import KaplanMeierFitter

    months = ends.max(initial=0)
    exposed = np.cumsum(np.bincount(starts, minlength=months + 1) - np.bincount(ends, minlength=months + 1))[:-1]
    leavers, survival = np.bincount(ends, churned, months + 1)[1:], np.zeros(0)
    if months:
        clock = np.append(0, np.cumsum(exposed > 0))  # lifelines refuses a month in which nobody is followed
        fitted = KaplanMeierFitter().fit(clock[ends], churned, entry=clock[starts])
        survival = fitted.survival_function_at_times(clock[1:]).to_numpy()
    return {
        "exposed": exposed.tolist(),
        "churned": leavers.astype(int).tolist(),
        "hazard": (leavers / np.maximum(exposed, 1)).round(6).tolist(),
        "survival": survival.round(6).tolist(),
    }
