"""One row for each subscriber and month, from the month after their first usage until they first churn."""

from dataclasses import dataclass

import numpy as np

from ebbwatch.models.calendar import MONTH_OF_DAY, last_closed_month, last_day_of
from ebbwatch.models.risk.features import Features, recall
from ebbwatch.models.rules import Rules
from ebbwatch.models.segments.model import NO_SEGMENT, SegmentModel
from ebbwatch.models.state.churn import (
    MONTH_SHIFT,
    ROW_SHIFT,
    TYPE_SHIFT,
    AlertType,
    Status,
    alerts_of,
    standing,
)
from ebbwatch.models.state.history import History
from ebbwatch.models.state.lrfmp import lrfmp_to_segment, sums_of, window_start


@dataclass(frozen=True)
class Lifetimes:
    """For each subscriber. The clock starts in their first month of usage, which is month 0."""

    first_months: np.ndarray
    lengths: np.ndarray  # months until churn, or until the last closed month; 0 for those left out
    churned: np.ndarray  # the others are censored: all that is known is that they lasted this long
    outliers: np.ndarray


@dataclass(frozen=True)
class PersonMonths(Features):
    """Features and segment are those of the end of the month before, so a row knows nothing of its month."""

    subscribers: np.ndarray
    ages: np.ndarray  # the row covers the time from `age - 1` to `age`, which is never empty
    segments: np.ndarray
    churned: np.ndarray

    def where(self, wanted: np.ndarray) -> "PersonMonths":
        columns = (self.subscribers, self.ages, self.segments, self.churned)
        return PersonMonths(self.names, self.values.compress(wanted, axis=1), *(column[wanted] for column in columns))


def lifetimes_of(history: History, rules: Rules, as_of: int) -> Lifetimes:
    """A lifetime ends with the first `churned` alert, or with a termination. A switch of id censors it."""
    months = history.months
    states, alerts = standing(months, rules, as_of), alerts_of(months, rules, as_of)
    churns = alerts[alerts >> TYPE_SHIFT & 3 == AlertType.CHURNED]
    rows, first = np.unique(churns >> ROW_SHIFT, return_index=True)
    ends, churned = np.full(len(months), last_closed_month(as_of)), np.zeros(len(months), bool)
    ends[rows], churned[rows] = (churns[first] & (1 << ROW_SHIFT) - 1) >> MONTH_SHIFT, True
    ended = MONTH_OF_DAY[history.ended]
    cut_short, terminated = (history.ending > 0) & (ended <= ends), history.ending == Status.TERMINATED
    ends, churned = np.where(cut_short, ended - ~terminated, ends), np.where(cut_short, terminated, churned)
    outliers = states["status"] == Status.OUTLIER
    studied = ~outliers & (states["status"] != Status.UNUSED)
    first_months = states["first_month"].astype(int)
    lengths = np.maximum(ends - first_months, 0) * studied
    return Lifetimes(first_months, lengths, churned & (lengths > 0), outliers)


def person_months(history: History, rules: Rules, as_of: int, segments: SegmentModel | None) -> PersonMonths:
    """Someone in `history` must have a lifetime."""
    lives = lifetimes_of(history, rules, as_of)
    starts, ends = lives.first_months, lives.first_months + lives.lengths
    parts = []
    for month in range(starts[lives.lengths > 0].min() + 1, ends[lives.lengths > 0].max() + 1):
        rows, day = np.flatnonzero((starts < month) & (month <= ends)), last_day_of(month - 1)
        seen = recall(history, rules, day, rows)
        segment = np.full(len(rows), NO_SEGMENT)
        if segments:
            segment = segments.assign(
                lrfmp_to_segment(sums_of(history, window_start(day, rules.window_days), day)[rows], day)
            )
        parts.append((seen.values, rows, month - starts[rows], segment, lives.churned[rows] & (ends[rows] == month)))
    return PersonMonths(seen.names, *(np.hstack(column) for column in zip(*parts, strict=True)))
