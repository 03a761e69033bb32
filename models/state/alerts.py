"""What to announce when the set of alerts that hold has changed."""

import numpy as np

from ebbwatch.models.state.churn import MONTH_SHIFT, ROW_SHIFT, TYPE_SHIFT, ZERO_SHIFT

ALERT = np.dtype(
    [
        ("row", "i4"),
        ("revision", "i4"),  # how often an alert of this row, month and type was retracted before
        ("month", "i2"),
        ("zero_months", "i2"),
        ("beta", "i2"),
        ("type", "u1"),
        ("retracted", "?"),  # announces that the alert no longer holds
    ]
)
NO_ALERTS = np.zeros(0, ALERT)


class Announcer:
    """Remembers retractions, so that an alert which comes to hold again gets a new revision."""

    def __init__(self, retracted: np.ndarray | None = None) -> None:
        self.retracted = np.zeros(0, np.int64) if retracted is None else retracted  # sorted, with repeats

    def difference(self, before: np.ndarray, after: np.ndarray) -> np.ndarray:
        """Retractions for what held only `before`, then alerts for what holds only `after`."""
        gone, new = _missing_from(after, before), _missing_from(before, after)
        if len(gone) == 0:
            return self.describe(new) if len(new) else NO_ALERTS
        retractions = self.describe(gone)
        retractions["retracted"] = True
        subjects = gone >> TYPE_SHIFT
        self.retracted = np.insert(self.retracted, np.searchsorted(self.retracted, subjects), subjects)
        return np.concatenate([retractions, self.describe(new)])

    def describe(self, keys: np.ndarray) -> np.ndarray:
        alerts = np.zeros(len(keys), ALERT)
        subjects = keys >> TYPE_SHIFT
        alerts["revision"] = self.retracted.searchsorted(subjects, "right") - self.retracted.searchsorted(subjects)
        alerts["row"] = keys >> ROW_SHIFT
        alerts["month"] = _bits(keys, MONTH_SHIFT, ROW_SHIFT)
        alerts["type"] = _bits(keys, TYPE_SHIFT, MONTH_SHIFT)
        alerts["zero_months"] = _bits(keys, ZERO_SHIFT, TYPE_SHIFT)
        alerts["beta"] = _bits(keys, 0, ZERO_SHIFT)
        return alerts

    def renumber(self, new_rows: np.ndarray) -> None:
        """Follow an erasure: `new_rows` gives each old row's number, or -1."""
        shift = ROW_SHIFT - TYPE_SHIFT
        rows = new_rows[self.retracted >> shift].astype(np.int64)
        self.retracted = (rows << shift | _bits(self.retracted, 0, shift))[rows >= 0]


def on_rows(keys: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """Alerts found for `months[rows]`, numbered by the shard's own rows."""
    return rows[keys >> ROW_SHIFT].astype(np.int64) << ROW_SHIFT | _bits(keys, 0, ROW_SHIFT)


def _bits(keys: np.ndarray, low: int, high: int) -> np.ndarray:
    return (keys >> low) & ((1 << (high - low)) - 1)


def _missing_from(known: np.ndarray, keys: np.ndarray) -> np.ndarray:
    if len(known) == 0:
        return keys
    return keys[known.take(known.searchsorted(keys), mode="clip") != keys]
