"""Which of the entries with one subscriber and id count. Nothing here depends on their order of arrival.

Such entries are versions of one event if their kinds agree. They are linked through `ranks`, newest first.
"""

from typing import Any

import numpy as np

from ebbwatch.models.calendar import MONTH_OF_DAY
from ebbwatch.models.compiled import inlined
from ebbwatch.models.events.kinds import IS_ACCOUNT, IS_PURCHASE, Kind
from ebbwatch.models.state.entries import DEAD, STORED_FLAGS, USED, VOID

FAMILY = np.array([Kind.REFUND if IS_PURCHASE[kind] else kind for kind in Kind])
"""A purchase can be corrected to a refund and back, so those kinds agree."""


@inlined
def older(ranks: np.ndarray, place: int) -> Any:
    """-1 after the oldest."""
    return np.int64(ranks[place].older) - 1


@inlined
def concerns(entry: Any, kind: int) -> bool:
    """Whether the entry is about events of this kind. A void that names no kind is about all."""
    if entry.flags & VOID and entry.kind == Kind.OTHER.value:
        return not IS_ACCOUNT[kind]
    return FAMILY[entry.kind] == FAMILY[kind]


@inlined
def alike(one: Any, other: Any) -> bool:
    same_money = one.money == other.money or (np.isnan(one.money) and np.isnan(other.money))
    same_flags = (one.flags ^ other.flags) & STORED_FLAGS == 0
    return same_money and same_flags and one.day == other.day and one.kind == other.kind and one.detail == other.detail


@inlined
def compare_ranks(one: Any, other: Any) -> int:
    """1, 0 or -1: by revision, and then by load."""
    if one.revision != other.revision:
        return 1 if one.revision > other.revision else -1
    return 0 if one.load == other.load else 1 if one.load > other.load else -1


@inlined
def wins_tie(one: Any, other: Any, genre_ranks: np.ndarray) -> bool:
    """At an equal rank: the earliest month; within it usage, and the largest quantity, so that a fuller total
    wins; then the earliest day, the most money, and the most genres."""
    if MONTH_OF_DAY[one.day] != MONTH_OF_DAY[other.day]:
        return one.day < other.day
    if (one.flags ^ other.flags) & USED:
        return one.flags & USED != 0
    is_rental = one.kind == Kind.RENTAL.value
    if one.detail != other.detail and not is_rental:
        return one.detail > other.detail
    if one.day != other.day:
        return one.day < other.day
    if np.isnan(one.money) != np.isnan(other.money):
        return not np.isnan(one.money)
    if one.money != other.money and not np.isnan(one.money):
        return one.money > other.money
    return is_rental and genre_ranks[int(one.detail)] > genre_ranks[int(other.detail)]


@inlined
def buries(entries: np.ndarray, ranks: np.ndarray, place: int, under: int, settled: int, genre_ranks: Any) -> bool:
    """Whether the entry at `place` makes the one at `under` needless for good.

    It cannot while it may be unloaded and the other stay. Loads up to `settled` can no longer be.
    """
    one, other, load = entries[place], entries[under], ranks[place].load
    if (load > settled and load != ranks[under].load) or not concerns(one, other.kind):
        return False
    if one.flags & VOID or other.flags & VOID:
        return one.flags & VOID != 0 and ranks[place].revision >= ranks[under].revision
    order = compare_ranks(ranks[place], ranks[under])
    if order != 0:
        return order > 0
    same_month = MONTH_OF_DAY[one.day] == MONTH_OF_DAY[other.day]
    return same_month and one.kind == other.kind and not wins_tie(other, one, genre_ranks)


@inlined
def top_version(entries: np.ndarray, ranks: np.ndarray, newest: int, kind: int) -> int:
    """The place of a version of the highest rank, or -1 if a void withdraws that."""
    top, withdrawn, at = -1, -1, newest
    while at >= 0:
        entry = entries[at]
        if concerns(entry, kind) and entry.flags & DEAD == 0:
            if entry.flags & VOID:
                withdrawn = max(withdrawn, ranks[at].revision)
            elif top < 0 or compare_ranks(ranks[at], ranks[top]) > 0:
                top = at
        at = older(ranks, at)
    return top if top >= 0 and ranks[top].revision > withdrawn else -1


@inlined
def ties_with(entries: np.ndarray, ranks: np.ndarray, place: int, top: int) -> bool:
    if top < 0 or entries[place].flags & (VOID | DEAD) or not concerns(entries[place], entries[top].kind):
        return False
    return compare_ranks(ranks[place], ranks[top]) == 0


@inlined
def is_first_of_ties(entries: np.ndarray, ranks: np.ndarray, newest: int, place: int, genre_ranks: Any) -> bool:
    """A refund under the id of its purchase is no repeat of it, so only equal kinds compete."""
    at = newest
    while at >= 0:
        rival = entries[at].kind == entries[place].kind and ties_with(entries, ranks, at, place)
        if rival and wins_tie(entries[at], entries[place], genre_ranks):
            return False
        at = older(ranks, at)
    return True
