"""The hot loop: takes the entries that wait at a log's end into the log, and into what follows from it."""

from typing import Any

import numpy as np

from ebbwatch.models.calendar import MONTH_OF_DAY
from ebbwatch.models.compiled import inlined, kernel, prefetch
from ebbwatch.models.events.kinds import IS_ACCOUNT, IS_PURCHASE, IS_USAGE
from ebbwatch.models.state.changes import ADDED, CHANGED, DERIVE_AGAIN, REPEATED, SEALED, STANDS, UNMATCHED
from ebbwatch.models.state.counting import is_former
from ebbwatch.models.state.entries import COUNTS, DEAD, MARKS, STORED_FLAGS, TOTAL, USED, VOID
from ebbwatch.models.state.history import MONTH_WORDS
from ebbwatch.models.state.log import AHEAD, has_id, home, slot_of, slot_value
from ebbwatch.models.state.lrfmp import add_logged, moves_money
from ebbwatch.models.state.months import has_bit, is_day_marked, month_bit, note_days, set_bit
from ebbwatch.models.state.versions import (
    FAMILY,
    alike,
    buries,
    concerns,
    is_first_of_ties,
    older,
    ties_with,
    top_version,
)

FOLDING = np.dtype(
    [
        # Given:
        ("first", "i8"),  # the places of the entries that wait
        ("end", "i8"),
        ("place_mask", "i8"),
        ("first_month", "i8"),  # of a subscriber's bits in `months`
        ("month_count", "i8"),
        ("window_start", "i8"),
        ("settled", "i8"),  # the latest load that can no longer be taken back
        ("keeps_all", "i8"),  # for entries that were stored: each must keep its place
        # Moved on:
        ("at", "i8"),  # the next entry that waits
        ("count", "i8"),  # the log's length
        ("counted", "i8"),
        ("counted_rows", "i8"),
        ("repeats", "i8"),
        ("new_bits", "i8"),
    ]
)


@kernel
def fold(
    jobs: np.ndarray,
    entries: np.ndarray,
    ranks: np.ndarray,
    slots: np.ndarray,
    chains: np.ndarray,
    account_chains: np.ndarray,
    owners: np.ndarray,
    sums: np.ndarray,
    months: np.ndarray,
    sealed: np.ndarray,
    genre_ranks: np.ndarray,
    results: np.ndarray,
    new_bits: np.ndarray,
) -> None:
    """`months` and `sealed` are flat bitmaps. Writes a result for each entry, and notes the month bits that it sets.

    It stops early at usage in a month that `months` has no room for, and where it needs `ranks` and the log has none.
    """
    job = jobs[0]
    derived = (job, chains, owners, sums, months, new_bits)
    for at in range(job.at, job.end):
        if at + AHEAD < job.end:
            coming = entries[at + AHEAD]
            prefetch(slots, home(slots, coming))
            prefetch(months, _bit_in_months(job, coming) >> 6)
            prefetch(chains, coming.row)
            prefetch(sums, np.int64(coming.row) * IS_PURCHASE[coming.kind])
        if entries[at].flags & USED and not 0 <= MONTH_OF_DAY[entries[at].day] - job.first_month < job.month_count:
            job.at = at
            return
        place = job.count
        if place != at:
            entries[place] = entries[at]
            if len(ranks):
                ranks[place] = ranks[at]
        entry = entries[place]
        entry.flags &= STORED_FLAGS
        slot = slot_of(entries, slots, job.place_mask, entry) if has_id(entry) else -1
        newest = (slots[slot] & job.place_mask) - 1 if slot >= 0 else -1

        if newest < 0:
            result = _admit(derived, entry, sealed)
        elif len(ranks):
            result = _admit_version(derived, entries, ranks, place, newest, sealed, genre_ranks)
        elif alike(entry, entries[newest]) and not job.keeps_all:
            result, entry.flags = REPEATED, DEAD
        else:
            job.at = at
            return
        job.repeats += result == REPEATED and not IS_ACCOUNT[entry.kind]

        if result != SEALED and (entry.flags & DEAD == 0 or job.keeps_all):
            job.count += 1
        if result != SEALED and entry.flags & DEAD == 0:
            _link(entry, place, chains, account_chains)
            if slot >= 0:
                slots[slot] = slot_value(entry, place, job.place_mask)
            if len(ranks):
                ranks[place].older = newest + 1
            if newest >= 0:
                result = _choose_again(derived, entries, ranks, place, genre_ranks, result)
            elif entry.flags & VOID == 0:
                result |= _take_new(derived, entry)
        results[at - job.first] = result
    job.at = job.end


@inlined
def _bit_in_months(job: Any, entry: Any) -> Any:
    return np.int64(entry.row) * job.month_count + MONTH_OF_DAY[entry.day] - job.first_month


@inlined
def _admit(derived: Any, entry: Any, sealed: np.ndarray) -> int:
    """For an entry whose id is not known. In a sealed month it may repeat an id that was dropped, unless it is
    the month's first usage. And any void may be meant for such an id."""
    job, _, owners, _, months, _ = derived
    if len(sealed) == 0 or IS_PURCHASE[entry.kind] or not IS_USAGE[entry.kind]:
        return ADDED
    if has_bit(sealed, month_bit(entry)) and (
        entry.flags & USED == 0 or has_bit(months, _bit_in_months(job, entry)) or is_former(owners, entry)
    ):
        return SEALED
    if entry.flags & VOID:
        for word in range(entry.row * MONTH_WORDS, min((entry.row + 1) * MONTH_WORDS, len(sealed))):
            if sealed[word]:
                return UNMATCHED
    return ADDED


@inlined
def _admit_version(
    derived: Any, entries: Any, ranks: Any, place: int, newest: int, sealed: Any, genre_ranks: Any
) -> int:
    """For an entry whose id is known, though perhaps under another kind. Flags it if it is dead on arrival."""
    job, entry, is_known, at = derived[0], entries[place], False, newest
    while at >= 0:
        is_known |= concerns(entry, entries[at].kind) or concerns(entries[at], entry.kind)
        if buries(entries, ranks, at, place, job.settled, genre_ranks):
            entry.flags |= DEAD
        at = older(ranks, at)
    return REPEATED if is_known else _admit(derived, entry, sealed)


@inlined
def _link(entry: Any, place: int, chains: np.ndarray, account_chains: np.ndarray) -> None:
    if IS_ACCOUNT[entry.kind]:
        entry.previous, account_chains[entry.row] = account_chains[entry.row], place + 1
    else:
        chain = chains[entry.row]
        entry.previous, chain.newest = chain.newest, place + 1
        chain.length += 1


@inlined
def _take_new(derived: Any, entry: Any) -> int:
    """The usual case: the only version of its event."""
    job, _, owners, sums, _, _ = derived
    is_empty = entry.flags & TOTAL and entry.id >> np.uint64(32) == 0
    result = _set_flags(derived, entry, (0 if is_empty else COUNTS) | (MARKS if entry.flags & USED else 0))
    if moves_money(entry.kind) and entry.day >= job.window_start and not is_former(owners, entry):
        add_logged(sums[entry.row], entry)
    return result


@inlined
def _set_flags(derived: Any, entry: Any, flags: int) -> int:
    """Give an entry `COUNTS` and `MARKS` as in `flags`. Taking a month's mark away is left to the caller."""
    job, chains, owners, _, months, new_bits = derived
    gained, lost = flags & ~entry.flags, entry.flags & ~flags
    entry.flags = entry.flags & ~(COUNTS | MARKS) | flags
    if IS_ACCOUNT[entry.kind]:
        return 0
    change = np.int64(gained & COUNTS != 0) - np.int64(lost & COUNTS != 0)
    chain = chains[entry.row]
    job.counted_rows += np.int64(chain.counted + change > 0) - np.int64(chain.counted > 0)
    job.counted += change
    chain.counted += change
    if is_former(owners, entry):
        return DERIVE_AGAIN
    if gained & MARKS:
        note_days(chain, entry, 0, 0xFFFF)
        if set_bit(months, _bit_in_months(job, entry)):
            new_bits[job.new_bits] = month_bit(entry)
            job.new_bits += 1
    return STANDS if flags else 0


@inlined
def _choose_again(derived: Any, entries: Any, ranks: Any, place: int, genre_ranks: Any, result: int) -> int:
    """A new version is at the head of its list. Sets the flags of all that it concerns, and unlinks the dead."""
    job, chains, _, sums, _, _ = derived
    new, at = entries[place], older(ranks, place)
    while at >= 0:
        if buries(entries, ranks, place, at, job.settled, genre_ranks):
            entries[at].flags |= DEAD
        at = older(ranks, at)

    at, newer, family, top, changes = place, place, -1, -1, 0
    while at >= 0:
        entry = entries[at]
        if concerns(new, entry.kind):
            if family != FAMILY[entry.kind]:
                family, top = FAMILY[entry.kind], top_version(entries, ranks, place, entry.kind)
            before, flags = entry.flags, 0
            if ties_with(entries, ranks, at, top):
                flags = MARKS if entry.flags & USED else 0
                flags |= COUNTS if is_first_of_ties(entries, ranks, place, at, genre_ranks) else 0
            result |= _set_flags(derived, entry, flags) & (DERIVE_AGAIN | (STANDS if at == place else 0))
            if before & ~flags & MARKS and not is_day_marked(entries, chains[entry.row], entry.day):
                result |= DERIVE_AGAIN
            if (before ^ flags) & COUNTS:  # a version that gives way to its like is no change
                changes += -1 if at != place and new.flags & COUNTS and alike(new, entry) else 1
                sums[entry.row].stale |= moves_money(entry.kind)
        if entry.flags & DEAD:
            ranks[newer].older = ranks[at].older
        else:
            newer = at
        at = older(ranks, at)
    return result + CHANGED - REPEATED if changes and result & 7 == REPEATED else result
