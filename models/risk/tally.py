"""One pass over each subscriber's entries, which counts what the features are made from.

It reads only the days used, the purchases and the totals of closed months. Rolling old usage up into
monthly totals keeps all three, so it changes no tally, even for a day in the middle of such a month.
"""

from typing import Any

import numpy as np

from ebbwatch.models.calendar import FIRST_DAY_OF_MONTH, MONTH_OF_DAY, last_closed_month
from ebbwatch.models.compiled import inlined, kernel, lowest_bit
from ebbwatch.models.events.kinds import IS_ACTIVITY, IS_PURCHASE, Kind
from ebbwatch.models.state.history import History

SPANS = (7, 30, 90, 270)
"""Recent activity is summed with weights that fall by a factor of e over each of these many days."""

CHANNELS = (*(kind.name.lower() for kind in Kind if IS_ACTIVITY[kind]), "received")
MEASURES = ("count", "quantity", "money")
TOTAL_MONTHS = 3

TALLY = np.dtype(
    [
        *((name, "f8") for name in ("first_use", "last_use", "days", "months", "days_30", "days_120")),
        *((name, "f8") for name in ("last_gap", "longest_gap", "gap_squares", "events", "recent_events")),
        *((name, "f8") for name in ("first_purchase", "last_purchase", "purchase_days", "last_spend")),
        *((name, "f8") for name in ("spend", "spend_30")),
        ("recent_days", "f8", len(SPANS)),
        ("recent_purchases", "f8", len(SPANS)),
        ("recent_spend", "f8", len(SPANS)),
        ("totals", "f8", (TOTAL_MONTHS, len(CHANNELS), len(MEASURES))),  # the last closed month first
    ]
)

_RECEIVED = len(CHANNELS) - 1
_MOVES_MONEY = IS_PURCHASE | (np.arange(len(Kind)) == Kind.REFUND)
_OLDEST = 4_095
_WEIGHTS = np.exp(-np.arange(_OLDEST + 1)[:, None] / np.array(SPANS))


def tally(history: History, rows: np.ndarray, day: int, known_through: int) -> np.ndarray:
    """Ages count back from `day` and stop at 0. Nothing after `known_through` is read."""
    out = np.zeros(len(rows), TALLY)
    starts = history.starts.astype(np.int64, copy=False)
    times = (int(day), last_closed_month(day), int(known_through))
    _tally(
        history.entries,
        starts[rows],
        starts[rows + 1],
        *times,
        MONTH_OF_DAY,
        FIRST_DAY_OF_MONTH,
        _WEIGHTS,
        out,
    )
    return out


@kernel
def _tally(
    entries: np.ndarray,
    starts: np.ndarray,
    stops: np.ndarray,
    day: int,
    closed: int,
    known_through: int,
    month_of: np.ndarray,
    first_day_of: np.ndarray,
    weights: np.ndarray,
    out: np.ndarray,
) -> None:
    for row in range(len(out)):
        mine, at, stop = out[row], starts[row], stops[row]
        while at < stop:
            month = month_of[entries[at]["day"]]
            first, after = first_day_of[month], first_day_of[month + 1]
            if first > known_through:
                break
            back, days, events = closed - month, 0, 0.0
            while at < stop and entries[at]["day"] < after:
                entry = entries[at]
                at += 1
                if _MOVES_MONEY[entry["kind"]] and entry["day"] <= known_through and not np.isnan(entry["money"]):
                    _add_spend(mine, entry["day"], entry["money"], day, weights)
                if not IS_ACTIVITY[entry["kind"]]:
                    continue
                money = entry["money"] if entry["money"] > 0 else 0.0
                channel = _RECEIVED
                if entry["used"]:
                    channel = entry["kind"]
                    days |= entry["days"]
                    events += entry["count"]
                if IS_PURCHASE[entry["kind"]]:
                    channel = entry["kind"]
                    if entry["day"] <= known_through:
                        _add_purchase(mine, entry["day"], money, day, weights)
                if 0 <= back < TOTAL_MONTHS:
                    mine["totals"][back, channel, 0] += entry["count"]
                    mine["totals"][back, channel, 1] += entry["quantity"]
                    mine["totals"][back, channel, 2] += money
            if back >= 0:
                mine["events"] += events
                mine["recent_events"] += events * weights[min(30 * back, _OLDEST), 2]
            days &= (2 << min(known_through - first, 31)) - 1
            mine["months"] += days != 0
            while days:
                _add_day_used(mine, first + lowest_bit(np.uint64(days)), day, weights)
                days &= days - 1


@inlined
def _add_day_used(mine: Any, when: int, day: int, weights: np.ndarray) -> None:
    if mine["days"] == 0:
        mine["first_use"] = when
    else:
        gap = when - mine["last_use"]
        mine["last_gap"] = gap
        mine["gap_squares"] += gap * gap
        if gap > mine["longest_gap"]:
            mine["longest_gap"] = gap
    age = min(max(day - when, 0), _OLDEST)
    mine["last_use"] = when
    mine["days"] += 1
    mine["days_30"] += age < 30
    mine["days_120"] += age < 120
    for span in range(len(SPANS)):
        mine["recent_days"][span] += weights[age, span]


@inlined
def _add_purchase(mine: Any, when: int, price: float, day: int, weights: np.ndarray) -> None:
    if mine["purchase_days"] == 0:
        mine["first_purchase"] = when
    if when != mine["last_purchase"]:
        mine["purchase_days"] += 1
        mine["last_purchase"] = when
        mine["last_spend"] = 0.0
    mine["last_spend"] += price
    age = min(max(day - when, 0), _OLDEST)
    for span in range(len(SPANS)):
        mine["recent_purchases"][span] += weights[age, span]


@inlined
def _add_spend(mine: Any, when: int, money: float, day: int, weights: np.ndarray) -> None:
    """A refund's money is negative."""
    age = min(max(day - when, 0), _OLDEST)
    mine["spend"] += money
    mine["spend_30"] += money * (age < 30)
    for span in range(len(SPANS)):
        mine["recent_spend"][span] += weights[age, span] * money
