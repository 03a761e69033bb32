"""What to announce when the set of alerts that hold has changed."""

import numpy as np

from ebbwatch.models.arrays import is_among
from ebbwatch.models.calendar import MONTH_OF_DAY
from ebbwatch.models.compiled import kernel
from ebbwatch.models.state.churn import MONTH_SHIFT, ROW_SHIFT, TYPE_SHIFT, ZERO_SHIFT, AlertType

ALERT = np.dtype(
    [
        ("row", "i4"),
        ("revision", "i4"),  # how often an alert of this row, month and type was retracted before
        ("month", "i2"),
        ("zero_months", "i2"),
        ("beta", "i2"),
        ("type", "u1"),
        ("retracted", "?"),  # announces that the alert no longer holds
        ("revealed", "?"),  # by a correction, a load or an account record, and not by a close or a plain late event
    ]
)
NO_ALERTS = np.zeros(0, ALERT)


class Announcer:
    """Remembers retractions, so that an alert which comes to hold again gets a new revision."""

    def __init__(self) -> None:
        self.in_order = np.zeros(0, np.int64)  # the row, month and type of each retraction, as they came
        self._sorted = self.in_order

    def note(self, subjects: np.ndarray) -> None:
        if len(subjects):
            self.in_order, subjects = np.append(self.in_order, subjects), np.sort(subjects)
            self._sorted = np.insert(self._sorted, self._sorted.searchsorted(subjects), subjects)

    def difference(self, before: np.ndarray, after: np.ndarray) -> np.ndarray:
        """Retractions for what held only `before`, then alerts for what holds only `after`."""
        gone, new = before[~is_among(before, after)], after[~is_among(after, before)]
        if len(gone) == 0:
            return self.describe(new) if len(new) else NO_ALERTS
        retractions = self.describe(gone)
        retractions["retracted"] = True
        self.note(gone >> TYPE_SHIFT)
        return np.concatenate([retractions, self.describe(new)])

    def describe(self, keys: np.ndarray) -> np.ndarray:
        alerts = np.zeros(len(keys), ALERT)
        _unpack(keys, alerts)
        if len(self._sorted):
            subjects = keys >> TYPE_SHIFT
            alerts["revision"] = self._sorted.searchsorted(subjects, "right") - self._sorted.searchsorted(subjects)
        return alerts

    def renumber(self, new_rows: np.ndarray) -> None:
        """Follow an erasure: `new_rows` gives each old row's number, or -1."""
        shift = ROW_SHIFT - TYPE_SHIFT
        rows = new_rows[self._sorted >> shift].astype(np.int64)
        self.in_order = self._sorted = (rows << shift | _bits(self._sorted, 0, shift))[rows >= 0]


def on_rows(keys: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """Renumbers, in place, alerts found for `months[rows]` by the shard's own rows."""
    _renumber(keys, np.ascontiguousarray(rows, np.int64))
    return keys


def before_ending(keys: np.ndarray, ended: np.ndarray) -> np.ndarray:
    """Without the alerts after each row's month of ending, or about a silence in it. A day of 0 is no ending."""
    days, is_silence = ended[keys >> ROW_SHIFT], _bits(keys, TYPE_SHIFT, MONTH_SHIFT) != AlertType.REACTIVATED
    return keys[(days == 0) | (_bits(keys, MONTH_SHIFT, ROW_SHIFT) + is_silence <= MONTH_OF_DAY[days])]


def _bits(keys: np.ndarray, low: int, high: int) -> np.ndarray:
    return (keys >> low) & ((1 << (high - low)) - 1)


@kernel
def _unpack(keys: np.ndarray, alerts: np.ndarray) -> None:
    for at in range(len(keys)):
        key, alert = keys[at], alerts[at]
        alert.row, alert.month = key >> ROW_SHIFT, key % (1 << ROW_SHIFT) >> MONTH_SHIFT
        alert.type, alert.zero_months = key % (1 << MONTH_SHIFT) >> TYPE_SHIFT, key % (1 << TYPE_SHIFT) >> ZERO_SHIFT
        alert.beta = key % (1 << ZERO_SHIFT)


@kernel
def _renumber(keys: np.ndarray, rows: np.ndarray) -> None:
    for at in range(len(keys)):
        keys[at] = rows[keys[at] >> ROW_SHIFT] << ROW_SHIFT | keys[at] % (1 << ROW_SHIFT)
