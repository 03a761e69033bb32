"""The hot loop: adds a batch of events to a shard's state. Nothing in it depends on their order."""

from typing import Any

import numpy as np

from ebbwatch.models.calendar import FIRST_MONTH, MONTH_OF_DAY
from ebbwatch.models.compiled import inlined, kernel, prefetch
from ebbwatch.models.events.kinds import Kind
from ebbwatch.models.state.log import AHEAD, USED, find_or_claim, home, id_hash, link
from ebbwatch.models.state.lrfmp import add_purchase, is_purchase

ROW_OF_BIT = 10
"""A month bit's place in a shard's bitmaps is `row << ROW_OF_BIT | month - FIRST_MONTH`."""


@inlined
def _outranks(day: int, flags: int, detail: float, money: float, entry: Any) -> bool:
    """Of events with one id, the one kept is of the earliest month; within it the largest quantity, so that
    a newer export of monthly totals wins; then the earliest day, and then the most money."""
    if MONTH_OF_DAY[day] != MONTH_OF_DAY[entry.day]:
        return day < entry.day
    if flags != entry.flags:
        return flags > entry.flags
    if detail != entry.detail and entry.kind != Kind.RENTAL.value:
        return detail > entry.detail
    if day != entry.day:
        return day < entry.day
    return money > entry.money or (np.isnan(entry.money) and not np.isnan(money))


@kernel
def fold(
    events: np.ndarray,
    rows: np.ndarray,
    genre_numbers: np.ndarray,
    entries: np.ndarray,
    count: int,
    chains: np.ndarray,
    slots: np.ndarray,
    place_mask: int,
    sums: np.ndarray,
    window_start: int,
    months: np.ndarray,
    sealed: np.ndarray,
    keeps_usage: bool,
    new_bits: np.ndarray,
) -> tuple[int, int]:
    """`months` and `sealed` are flat bitmaps. Returns the log's new length, and how many `new_bits` were set."""
    marked = 0
    for i in range(len(events)):
        if i + AHEAD < len(events):
            coming, row = events[i + AHEAD], np.int64(rows[i + AHEAD])
            logged, summed = keeps_usage | is_purchase(coming.kind), is_purchase(coming.kind)
            prefetch(slots, home(slots, id_hash(coming.id, row, np.int64(coming.kind))) * logged)
            prefetch(months, (row << ROW_OF_BIT | MONTH_OF_DAY[coming.day] - FIRST_MONTH) >> 6)
            prefetch(chains, row * logged)
            prefetch(sums, row * summed)
        event, row = events[i], np.int64(rows[i])
        day, kind = np.int64(event.day), np.int64(event.kind)

        bit = row << ROW_OF_BIT | MONTH_OF_DAY[day] - FIRST_MONTH
        word, mask = bit >> 6, np.uint64(1) << np.uint64(bit & 63)
        if event.used and months[word] & mask == 0:
            months[word] |= mask
            new_bits[marked] = bit
            marked += 1
        if (not keeps_usage or (word < len(sealed) and sealed[word] & mask != 0)) and not is_purchase(kind):
            continue

        place = find_or_claim(entries, slots, place_mask, event.id, row, kind, count) if event.id else count
        entry, flags = entries[place], USED if event.used else 0
        detail = np.float32(genre_numbers[event.genres]) if kind == Kind.RENTAL.value else event.quantity
        if place == count:
            entry.id, entry.row, entry.kind = event.id, row, kind
            link(entry, place, chains[row])
            count += 1
            if is_purchase(kind) and day >= window_start:
                add_purchase(sums[row], day, event.money)
        elif _outranks(day, flags, detail, event.money, entry):
            sums[row].stale = True
        else:
            continue
        entry.day, entry.flags, entry.detail, entry.money = day, flags, detail, event.money
    return count, marked
