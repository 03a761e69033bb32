"""Length, Recency, Frequency, Monetary and Periodicity (Güney, Peker and Turhan, 2020).

They come from running sums. The sums hold whole numbers only, money in millionths, so the order in
which purchases are added cannot change a result.
"""

from typing import Any

import numpy as np

from ebbwatch.models.compiled import inlined, kernel
from ebbwatch.models.events.kinds import IS_PURCHASE, Kind
from ebbwatch.models.state.entries import MANY
from ebbwatch.models.state.history import History

FEATURES = ("length", "recency", "frequency", "monetary", "periodicity")

SUMS = np.dtype(
    [
        ("millionths", "<f8"),  # purchases less refunds
        ("gap_squares", "<i4"),
        ("purchases", "<u4"),
        ("priced", "<u4"),
        ("first", "<u2"),
        ("last", "<u2"),
        ("gaps", "<u2"),  # between distinct dates
        ("first_refund", "<u2"),  # 0 if there is none
        ("stale", "?"),  # a purchase fell inside a gap, or was corrected: add them all again before reading
        ("spare", "u1", 3),
    ]
)


def lrfmp_of(history: History, day: int, window_days: int | None = None, rows: np.ndarray | None = None) -> np.ndarray:
    """One row of `FEATURES` a subscriber, over purchases up to `day`. NaN where there is no value."""
    return lrfmp_from(sums_of(history, window_start(day, window_days), day, rows), day)


def window_start(as_of: int, window_days: int | None) -> int:
    return as_of - window_days + 1 if window_days else 0


def sums_of(history: History, first_day: int, last_day: int, rows: np.ndarray | None = None) -> np.ndarray:
    """Of everyone, unless rows are given."""
    starts, ends = history.starts[:-1], history.starts[1:]
    starts, ends = (starts, ends) if rows is None else (starts[rows], ends[rows])
    sums = np.zeros(len(starts), SUMS)
    _add_all(starts, ends, history.entries, first_day, last_day, sums)
    return sums


def outdate_sums(sums: np.ndarray, first_day: int) -> None:
    """The window has moved on to `first_day`."""
    for days in (sums["first"], sums["first_refund"]):
        sums["stale"] |= (days > 0) & (days < first_day)


def lrfmp_from(sums: np.ndarray, as_of: int) -> np.ndarray:
    values = np.empty((len(sums), len(FEATURES)))
    _read(sums, as_of, values)
    return values


def lrfmp_to_segment(sums: np.ndarray, as_of: int) -> np.ndarray:
    """One gap has no deviation, and would look perfectly regular. For segments it is the Periodicity itself."""
    values = lrfmp_from(sums, as_of)
    np.copyto(values[:, 4], values[:, 0], where=sums["gaps"] == 1)
    return values


@inlined
def is_purchase(kind: int) -> bool:
    return IS_PURCHASE[kind]


@inlined
def moves_money(kind: int) -> bool:
    return IS_PURCHASE[kind] or kind == Kind.REFUND.value


@inlined
def add_logged(sums: Any, entry: Any) -> None:
    """For an entry of the log that `moves_money`."""
    for _ in range(int(entry.detail) if entry.flags & MANY else 1):
        _add_entry(sums, entry)


@inlined
def _add_entry(sums: Any, entry: Any) -> None:
    if IS_PURCHASE[entry.kind]:
        add_purchase(sums, np.int64(entry.day), entry.money)
    elif not np.isnan(entry.money):
        sums.millionths += np.rint(entry.money * 1e6)
        sums.first_refund = min(sums.first_refund, entry.day) if sums.first_refund else entry.day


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
def _add_all(
    starts: np.ndarray, ends: np.ndarray, entries: np.ndarray, first_day: int, last_day: int, sums: np.ndarray
) -> None:
    for row in range(len(sums)):
        for at in range(starts[row], ends[row]):
            entry = entries[at]
            if moves_money(entry.kind) and first_day <= entry.day <= last_day:
                _add_entry(sums[row], entry)


@kernel
def _read(all_sums: np.ndarray, as_of: int, values: np.ndarray) -> None:
    for row in range(len(all_sums)):
        sums = all_sums[row]
        length, gaps = np.int64(sums.last) - np.int64(sums.first), np.int64(sums.gaps)
        spread = gaps * sums.gap_squares - length * length
        values[row, 0] = length if sums.purchases else np.nan
        values[row, 1] = max(as_of - sums.last, 0) if sums.purchases else np.nan
        values[row, 2] = sums.purchases
        values[row, 3] = max(sums.millionths, 0.0) / sums.priced / 1e6 if sums.priced else np.nan
        values[row, 4] = np.sqrt(spread / max(gaps * (gaps - 1), 1)) if gaps else np.nan
