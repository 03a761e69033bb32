"""The churn definition of Alberts (2006), as a function of the months with usage and of the last closed month.

`zero_months` counts closed months without usage since the last usage, and `beta` is the longest such run
that the subscriber has come back from. They have churned once `zero_months` reaches `alpha + beta`.
"""

from enum import IntEnum

import numpy as np
import polars as pl

from ebbwatch.models.calendar import FIRST_MONTH, last_closed_month
from ebbwatch.models.compiled import inlined, kernel, lowest_bit
from ebbwatch.models.rules import Rules

NO_DAY = -1
"""The as-of day before the first close. No month is open yet."""


class Status(IntEnum):
    UNUSED = 0
    OUTLIER = 1
    CHURNED = 2
    ACTIVE = 3
    AT_RISK = 4
    IDLE = 5
    # The rest do not follow from usage. Of two that apply, the higher holds.
    TERMINATED = 6
    SWITCHED = 7
    ABSENT = 8  # has no profile: an excluded line, or an id without an event that counts


PROFILE_STATUSES = [status for status in Status if status is not Status.ABSENT]
STATUS_NAMES = pl.Series([status.name.lower() for status in Status])


class AlertType(IntEnum):
    AT_RISK = 0
    CHURNED = 1
    REACTIVATED = 2


STANDING = np.dtype(
    [("status", "u1"), ("zero_months", "i2"), ("beta", "i2"), ("first_month", "i2"), ("last_month", "i2")],
    align=True,
)

# An alert is one integer, so that sets of alerts sort and subtract quickly. From the top: the subscriber's
# row, the month, the type, zero_months and beta.
ROW_SHIFT, MONTH_SHIFT, TYPE_SHIFT, ZERO_SHIFT = 32, 21, 19, 11


def standing(months: np.ndarray, rules: Rules, as_of: int, first_month: int = FIRST_MONTH) -> np.ndarray:
    """Each subscriber's status, from their bitmap of months with usage, whose lowest bit is `first_month`."""
    return _judge_all(months, first_month, rules, as_of, room=0)[0]


def alerts_of(months: np.ndarray, rules: Rules, as_of: int, first_month: int = FIRST_MONTH) -> np.ndarray:
    """Every alert that holds, in order of row and month."""
    _, alerts, count = _judge_all(months, first_month, rules, as_of, room=6 * len(months))
    return alerts[:count] if count <= len(alerts) else _judge_all(months, first_month, rules, as_of, room=count)[1]


def used_in(months: np.ndarray, month: int) -> np.ndarray:
    if month < FIRST_MONTH:
        return np.zeros(len(months), bool)
    word, bit = divmod(month - FIRST_MONTH, 64)
    return months[:, word] & np.uint64(1 << bit) != 0


def _judge_all(
    months: np.ndarray, first_month: int, rules: Rules, as_of: int, room: int
) -> tuple[np.ndarray, np.ndarray, int]:
    standings, alerts = np.empty(len(months), STANDING), np.empty(room, np.int64)
    closed = last_closed_month(as_of)
    count = _judge(np.ascontiguousarray(months), first_month, rules.alpha, rules.max_beta, closed, standings, alerts)
    return standings, alerts, count


@inlined
def _note(alerts: np.ndarray, count: int, row: int, month: int, kind: int, zero_months: int, beta: int) -> int:
    if count < len(alerts):
        alerts[count] = row << ROW_SHIFT | month << MONTH_SHIFT | kind << TYPE_SHIFT | zero_months << ZERO_SHIFT | beta
    return count + 1


@inlined
def _note_silence(alerts: np.ndarray, count: int, row: int, last: int, silent: int, alpha: int, beta: int) -> int:
    threshold = alpha + beta
    if silent >= threshold - 1 > 0:
        count = _note(alerts, count, row, last + threshold - 1, AlertType.AT_RISK.value, threshold - 1, beta)
    if silent >= threshold:
        count = _note(alerts, count, row, last + threshold, AlertType.CHURNED.value, threshold, beta)
    return count


@kernel
def _judge(
    months: np.ndarray,
    first_month: int,
    alpha: int,
    max_beta: int,
    closed: int,
    standings: np.ndarray,
    alerts: np.ndarray,
) -> int:
    """Walk each subscriber's months once. Returns how many alerts there are, even if they did not fit."""
    count = 0
    for row in range(len(months)):
        first, last, beta = -1, -1, 0
        for word in range(months.shape[1]):
            bits = months[row, word]
            while bits:
                month = first_month + 64 * word + lowest_bit(bits)
                bits &= bits - np.uint64(1)
                if month > closed + 1:  # counts once its month opens
                    break
                silent = month - last - 1 if last >= 0 else 0
                if silent > 0 and beta <= max_beta:
                    count = _note_silence(alerts, count, row, last, silent, alpha, beta)
                    if silent >= alpha + beta:
                        count = _note(alerts, count, row, month, AlertType.REACTIVATED.value, 0, silent)
                first, last, beta = first if first >= 0 else month, month, max(beta, silent)

        silent = max(closed - last, 0) if last >= 0 else 0
        if last < 0:
            status = Status.UNUSED
        elif beta > max_beta:
            status = Status.OUTLIER
        else:
            count = _note_silence(alerts, count, row, last, silent, alpha, beta)
            if silent >= alpha + beta:
                status = Status.CHURNED
            elif silent == 0:
                status = Status.ACTIVE
            else:
                status = Status.AT_RISK if silent == alpha + beta - 1 else Status.IDLE
        result = standings[row]
        result.status, result.zero_months, result.beta = status.value, silent, beta
        result.first_month, result.last_month = first, last
    return count
