"""The path to the threshold: the periods that a subscriber must pass in silence in order to churn.

The first is what is left of the current month, and the others are whole months. A hazard model gives
the chance of using the service in each period, having been silent so far; risk is the chance of using
it in none. So one model serves every day of the month and every threshold.
"""

from dataclasses import dataclass

import numpy as np

from ebbwatch.models.calendar import FIRST_DAY_OF_MONTH, MONTH_OF_DAY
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
    first_month = MONTH_OF_DAY[start].astype(np.int32)
    counts = snapshot.final_month - first_month + 1
    owners = np.repeat(np.arange(len(counts)), counts)
    months = np.arange(len(owners)) + (first_month - (np.cumsum(counts) - counts))[owners]
    opens = np.maximum(FIRST_DAY_OF_MONTH[months], start[owners])
    ahead = opens - start[owners]
    lengths = FIRST_DAY_OF_MONTH[months + 1] - opens
    return Periods(owners, months, np.array([lengths, ahead, ahead + snapshot["days_since_use"][owners]], np.float32))


def silent_throughout(log_odds: np.ndarray, owners: np.ndarray, subscribers: int) -> np.ndarray:
    """Each owner's chance of no usage in any period, from the log-odds of usage in each.

    >>> silent_throughout(np.zeros(3), np.array([0, 1, 1]), 2)
    array([0.5 , 0.25])
    """
    return np.exp(-np.bincount(owners, np.log1p(np.exp(np.minimum(log_odds, 30))), subscribers))
