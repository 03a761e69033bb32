"""The days and months on which subscribers were used, from the log's entries that have `MARKS`."""

from typing import Any

import numpy as np

from ebbwatch.models.calendar import FIRST_DAY_OF_MONTH, FIRST_MONTH, MONTH_OF_DAY
from ebbwatch.models.compiled import inlined, kernel, lowest_bit, prefetch
from ebbwatch.models.state.entries import MARKS, TOTAL
from ebbwatch.models.state.history import MONTH_WORDS
from ebbwatch.models.state.log import AHEAD, Log

ROW_OF_BIT = 10
"""A month's place in a flat bitmap of all subscribers is `row << ROW_OF_BIT | month - FIRST_MONTH`."""

_QUICK_LOOK = 64


def derive_usage(log: Log, rows: np.ndarray, first_days: np.ndarray, end_days: np.ndarray) -> tuple[np.ndarray, ...]:
    """Bitmaps of months, and `CHAIN` records with the first and last days used, within the given days."""
    months, chains = np.zeros((len(rows), MONTH_WORDS), np.uint64), log.chains.take(rows)
    chains["first_used"] = chains["last_used"] = 0
    _derive(log.entries, chains, first_days.astype(np.int64), end_days.astype(np.int64), months.reshape(-1))
    chains["newest"] = log.chains["newest"][rows]
    return months, chains


def month_bits(entries: np.ndarray) -> np.ndarray:
    return entries["row"].astype(np.int64) << ROW_OF_BIT | MONTH_OF_DAY[entries["day"]] - FIRST_MONTH


def flip(bitmap: np.ndarray, bits: np.ndarray) -> None:
    """`bits` must be distinct."""
    np.bitwise_xor.at(bitmap.reshape(-1), bits >> 6, np.uint64(1) << (bits & 63).astype(np.uint64))


@inlined
def month_bit(entry: Any) -> Any:
    return np.int64(entry.row) << ROW_OF_BIT | MONTH_OF_DAY[entry.day] - FIRST_MONTH


@inlined
def has_bit(bitmap: np.ndarray, bit: int) -> bool:
    return bit >> 6 < len(bitmap) and bitmap[bit >> 6] >> np.uint64(bit & 63) & np.uint64(1) != 0


@inlined
def set_bit(bitmap: np.ndarray, bit: int) -> bool:
    """Returns whether it is new."""
    if has_bit(bitmap, bit):
        return False
    bitmap[bit >> 6] |= np.uint64(1) << np.uint64(bit & 63)
    return True


@inlined
def days_of(entry: Any) -> Any:
    """Bit d - 1 is set for each day d of the month that the entry covers."""
    if entry.flags & TOTAL:
        return np.int64(entry.id & np.uint64(0xFFFFFFFF))
    return np.int64(1) << entry.day - FIRST_DAY_OF_MONTH[MONTH_OF_DAY[entry.day]]


@inlined
def _note_day(chain: Any, day: int, first_day: int, end_day: int) -> bool:
    if not first_day <= day < end_day:
        return False
    chain.first_used = min(np.int64(chain.first_used), day) if chain.first_used else day
    chain.last_used = max(np.int64(chain.last_used), day)
    return True


@inlined
def note_days(chain: Any, entry: Any, first_day: int, end_day: int) -> bool:
    """Widen the first and last days used to the entry's days within the limits. Returns whether it has any."""
    if entry.flags & TOTAL == 0:
        return _note_day(chain, np.int64(entry.day), first_day, end_day)
    days, found = days_of(entry), False
    while days:
        day = FIRST_DAY_OF_MONTH[MONTH_OF_DAY[entry.day]] + lowest_bit(np.uint64(days))
        found |= _note_day(chain, day, first_day, end_day)
        days &= days - 1
    return found


@inlined
def is_day_marked(entries: np.ndarray, chain: Any, day: int) -> bool:
    """Whether one of the subscriber's latest entries marks the day. It spares most corrections `derive_usage`."""
    at = np.int64(chain.newest) - 1
    for _ in range(min(_QUICK_LOOK, int(chain.length))):
        if entries[at].flags & MARKS and entries[at].day == day:
            return True
        at = np.int64(entries[at].previous) - 1
    return False


@kernel
def _derive(entries: Any, chains: Any, first_days: np.ndarray, end_days: np.ndarray, months: np.ndarray) -> None:
    """Uses `chains` up. Several advance in turn, so that their cache misses overlap."""
    for first in range(0, len(chains), 2 * AHEAD):
        walking = True
        while walking:
            walking = False
            for owner in range(first, min(first + 2 * AHEAD, len(chains))):
                chain = chains[owner]
                if chain.newest:
                    entry, walking = entries[chain.newest - 1], True
                    chain.newest = entry.previous
                    prefetch(entries, np.int64(entry.previous) - 1)
                    if entry.flags & MARKS and note_days(chain, entry, first_days[owner], end_days[owner]):
                        set_bit(months, owner << ROW_OF_BIT | MONTH_OF_DAY[entry.day] - FIRST_MONTH)
