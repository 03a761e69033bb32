"""Length, Recency, Frequency, Monetary and Periodicity (Güney, Peker and Turhan, 2020).

They come from running sums. The sums hold whole numbers only, money in millionths, so the order in
which purchases are added cannot change a result.
"""

from typing import Any

import numpy as np

from ebbwatch.models.compiled import inlined, kernel
from ebbwatch.models.events.kinds import IS_PURCHASE
from ebbwatch.models.state.history import History

FEATURES = ("length", "recency", "frequency", "monetary", "periodicity")

SUMS = np.dtype(
    [
        ("millionths", "<f8"),
        ("gap_squares", "<i4"),
        ("purchases", "<u4"),
        ("priced", "<u4"),
        ("first", "<u2"),
        ("last", "<u2"),
        ("gaps", "<u2"),  # between distinct dates
        ("stale", "?"),  # a purchase fell inside a gap: add them all again before reading
        ("spare", "u1", 5),
    ]
)


def lrfmp_of(history: History, day: int, window_days: int | None = None) -> np.ndarray:
    """One row of `FEATURES` a subscriber, over purchases up to `day`. NaN where there is no value."""
    return lrfmp_from(sums_of(history, window_start(day, window_days), day), day)


def window_start(as_of: int, window_days: int | None) -> int:
    return as_of - window_days + 1 if window_days else 0


def sums_of(history: History, first_day: int, last_day: int) -> np.ndarray:
    sums = np.zeros(len(history), SUMS)
    _add_all(history.starts, history.entries, first_day, last_day, sums)
    return sums


def lrfmp_from(sums: np.ndarray, as_of: int) -> np.ndarray:
    values = np.empty((len(sums), len(FEATURES)))
    _read(sums, as_of, values)
    return values


@inlined
def is_purchase(kind: int) -> bool:
    return IS_PURCHASE[kind]


@inlined
def add_purchase(sums: Any, day: int, money: float) -> None:
    first, last = np.int64(sums.first), np.int64(sums.last)
    gap = max(day - last, first - day)
    if sums.purchases == 0:
        sums.first = sums.last = day
    elif gap > 0:
        sums.gap_squares += gap * gap
        sums.gaps += 1
        sums.first, sums.last = min(first, np.int64(day)), max(last, np.int64(day))
    elif gap < 0 and sums.gaps < last - first:  # it may split a gap
        sums.stale = True
    sums.purchases += 1
    if not np.isnan(money):
        sums.priced += 1
        sums.millionths += np.rint(money * 1e6)


@kernel
def _add_all(starts: np.ndarray, entries: np.ndarray, first_day: int, last_day: int, sums: np.ndarray) -> None:
    for row in range(len(sums)):
        for at in range(starts[row], starts[row + 1]):
            entry = entries[at]
            if is_purchase(entry.kind) and first_day <= entry.day <= last_day:
                add_purchase(sums[row], np.int64(entry.day), entry.money)


@kernel
def _read(all_sums: np.ndarray, as_of: int, values: np.ndarray) -> None:
    for row in range(len(all_sums)):
        sums = all_sums[row]
        length, gaps = np.int64(sums.last) - np.int64(sums.first), np.int64(sums.gaps)
        spread = gaps * sums.gap_squares - length * length
        values[row, 0] = length if sums.purchases else np.nan
        values[row, 1] = max(as_of - sums.last, 0) if sums.purchases else np.nan
        values[row, 2] = sums.purchases
        values[row, 3] = sums.millionths / sums.priced / 1e6 if sums.priced else np.nan
        values[row, 4] = np.sqrt(spread / max(gaps * (gaps - 1), 1)) if gaps else np.nan
