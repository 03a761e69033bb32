"""Kaplan-Meier survival, and the monthly hazard behind it."""

from typing import Any

import numpy as np

from ebbwatch.models.risk.study.person_months import Lifetimes, PersonMonths


def overall_curve(lives: Lifetimes) -> dict[str, Any]:
    ended = np.bincount(lives.lengths)
    return _curve(np.cumsum(ended[::-1])[::-1][1:], np.bincount(lives.lengths, lives.churned)[1:])


def segment_curve(rows: PersonMonths, segment: int) -> dict[str, Any]:
    """A subscriber counts towards the segment they were in at the end of the month before.

    Today's segments would not do: having left long ago is what puts people in some of them.
    """
    ages, churned = rows.ages[rows.segments == segment], rows.churned[rows.segments == segment]
    return _curve(np.bincount(ages)[1:], np.bincount(ages, churned)[1:])


def _curve(exposed: np.ndarray, churned: np.ndarray) -> dict[str, Any]:
    """Entry `i` is for month `i + 1` after the first usage.

    >>> _curve(np.array([4, 4, 2]), np.array([0, 1, 1]))["survival"]
    [1.0, 0.75, 0.375]
    """
    hazard = churned / np.maximum(exposed, 1)
    return {
        "exposed": exposed.tolist(),
        "churned": churned.astype(int).tolist(),
        "hazard": hazard.round(6).tolist(),
        "survival": np.cumprod(1 - hazard).round(6).tolist(),
    }
