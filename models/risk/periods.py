"""The path to the threshold: the periods that a subscriber must pass in silence in order to churn.

The first is what is left of the current month, and the others are whole months. A hazard model gives
the chance of using the service in each period, having been silent so far; risk is the chance of using
it in none. So one model serves every day of the month and every threshold.
"""

from dataclasses import dataclass

import numpy as np

from ebbwatch.models.calendar import FIRST_DAY_OF_MONTH, MONTH_OF_DAY
from ebbwatch.models.compiled import kernel
from ebbwatch.models.risk.features import Snapshot

PERIOD_FEATURES = ("period_days", "days_ahead", "days_silent")


@dataclass(frozen=True)
class Periods:
    """In order of owner, then of time."""

    owners: np.ndarray  # places in the snapshot
    months: np.ndarray
    values: np.ndarray  # float32[PERIOD_FEATURES, period]

    def __len__(self) -> int:
        return len(self.owners)


def periods_of(snapshot: Snapshot) -> Periods:
    start = np.maximum(snapshot.last_use, snapshot.day) + 1
    count = int(np.maximum(snapshot.final_month - MONTH_OF_DAY[start] + 1, 0).sum())
    periods = Periods(np.empty(count, np.int64), np.empty(count, np.int64), np.empty((3, count), np.float32))
    _lay_out(start, snapshot.final_month, snapshot["days_since_use"], periods.owners, periods.months, periods.values)
    return periods


@kernel
def _lay_out(
    starts: np.ndarray,
    final_months: np.ndarray,
    silences: np.ndarray,
    owners: np.ndarray,
    months: np.ndarray,
    values: np.ndarray,
) -> None:
    at = 0
    for owner in range(len(starts)):
        for month in range(MONTH_OF_DAY[starts[owner]], final_months[owner] + 1):
            opens = max(FIRST_DAY_OF_MONTH[month], starts[owner])
            owners[at], months[at], ahead = owner, month, opens - starts[owner]
            values[0, at], values[1, at] = FIRST_DAY_OF_MONTH[month + 1] - opens, ahead
            values[2, at] = ahead + silences[owner]
            at += 1


def silent_throughout(log_odds: np.ndarray, owners: np.ndarray, subscribers: int) -> np.ndarray:
    """Each owner's chance of no usage in any period, from the log-odds of usage in each.

    >>> silent_throughout(np.zeros(3), np.array([0, 1, 1]), 2)
    array([0.5 , 0.25])
    """
    return np.exp(-np.bincount(owners, np.log1p(np.exp(np.minimum(log_odds, 30))), subscribers))
