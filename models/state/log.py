"""A shard's events: appended in order of arrival, chained by subscriber, and indexed by id.

What an entry says never changes, so the log can be stored by appending. All else in a shard follows from it.
"""

from typing import Any

import numpy as np

from ebbwatch.models.arrays import Allocator, grown
from ebbwatch.models.compiled import inlined, kernel, prefetch
from ebbwatch.models.events.text import U64
from ebbwatch.models.state.entries import CHAIN, DEAD, LOGGED, RANK, TOTAL

AHEAD = 16
"""How many entries ahead a loop asks for the memory that it will need."""

_NEW_FILL, _MOST_FILL = 0.55, 0.85  # of the index, which so takes 4.7 to 7.3 bytes an entry
_SMALL_INDEX = 2 << 20  # slots. Up to this size it grows in larger steps, since each step indexes all entries again.


class Log:
    """New entries wait from `count` to `end`, until `fold` takes them in.

    A slot of the index leads to the newest entry with one subscriber and id. It holds that entry's place plus
    one in its low bits, and part of the hash in the rest.
    """

    def __init__(self, allocator: Allocator) -> None:
        self._entry_space, self._rank_space = allocator(LOGGED), allocator(RANK)
        self.entries, self.ranks = np.zeros(0, LOGGED), np.zeros(0, RANK)
        self.count = self.end = 0
        self.counted = self.counted_rows = 0  # the events that count, and the subscribers who have any
        self.chains, self.account_chains = np.zeros(0, CHAIN), np.zeros(0, np.uint32)
        self.slots, self.place_mask = np.zeros(0, np.uint32), 0

    @property
    def kept(self) -> np.ndarray:
        return self.entries[: self.count]

    @property
    def has_ranks(self) -> bool:
        return len(self.ranks) > 0

    def keep_ranks(self) -> None:
        self.ranks = self._rank_space.grown(max(len(self.entries), 1))

    def reserve(self, entries: int) -> None:
        self.entries = self._entry_space.grown(self.end + entries)
        if self.has_ranks:
            self.keep_ranks()

    def append(self, entries: int) -> slice:
        """Places for new entries, which the caller fills in."""
        self.reserve(entries)
        self.end += entries
        return slice(self.end - entries, self.end)

    def append_from(self, other: "Log", kept: np.ndarray) -> slice:
        places = self.append(int(np.count_nonzero(kept)))
        other.kept.compress(kept, out=self.entries[places])
        if other.has_ranks:
            self.keep_ranks()
            other.ranks[: other.count].compress(kept, out=self.ranks[places])
        return places

    def cover(self, rows: int) -> None:
        self.chains, self.account_chains = grown(self.chains, rows), grown(self.account_chains, rows)

    def index(self, entries: int) -> None:
        """Make the index large enough for so many."""
        if entries >= _MOST_FILL * len(self.slots):
            self.drop_index()
            self.slots = np.zeros(max(int(entries / _NEW_FILL), min(4 * entries, _SMALL_INDEX), 64), np.uint32)
            self.place_mask = (1 << len(self.slots).bit_length()) - 1
            _index_all(self.kept, self.slots, self.place_mask)

    def drop_index(self) -> None:
        """Only adding needs it, and makes it anew."""
        self.slots = np.zeros(0, np.uint32)


@inlined
def _hash(entry: Any) -> Any:
    return entry.id + U64(entry.row) * U64(0x9E3779B97F4A7C15)


@inlined
def home(slots: np.ndarray, entry: Any) -> Any:
    return np.int64(((_hash(entry) >> U64(32)) * U64(len(slots))) >> U64(32))


@inlined
def has_id(entry: Any) -> bool:
    return entry.id != 0 and entry.flags & TOTAL == 0


@inlined
def slot_of(entries: np.ndarray, slots: np.ndarray, place_mask: int, entry: Any) -> int:
    """The slot of this entry's subscriber and id, which is 0 if they are new."""
    at, tag = home(slots, entry), slot_value(entry, -1, place_mask)
    while slots[at] != 0:
        if slots[at] & ~place_mask == tag:
            other = entries[(slots[at] & place_mask) - 1]
            if other.id == entry.id and other.row == entry.row:
                break
        at = at + 1 if at + 1 < len(slots) else 0
    return at


@inlined
def slot_value(entry: Any, place: int, place_mask: int) -> Any:
    return np.int64(_hash(entry) & U64(0xFFFFFFFF)) & ~place_mask | place + 1


@kernel
def _index_all(entries: np.ndarray, slots: np.ndarray, place_mask: int) -> None:
    for place in range(len(entries)):
        entry = entries[place]
        prefetch(slots, home(slots, entries[min(place + 2 * AHEAD, len(entries) - 1)]))
        if has_id(entry) and entry.flags & DEAD == 0:
            slots[slot_of(entries, slots, place_mask, entry)] = slot_value(entry, place, place_mask)
