"""Every counted event of a shard: appended in arrival order, chained by subscriber, indexed by id."""

from typing import Any

import numpy as np

from ebbwatch.models.arrays import grown
from ebbwatch.models.calendar import FIRST_DAY_OF_MONTH, MONTH_OF_DAY
from ebbwatch.models.compiled import inlined, kernel, prefetch
from ebbwatch.models.events.kinds import Kind
from ebbwatch.models.events.text import U64
from ebbwatch.models.state.history import ENTRY

LOGGED = np.dtype(
    [
        ("id", "<u8"),  # for a month's total: its count of events << 32 | its mask of days
        ("money", "<f8"),
        ("detail", "<f4"),  # the quantity; for a rental, the number of its list of genres
        ("previous", "<u4"),  # the subscriber's entry before this one, plus one
        ("row", "<u4"),
        ("day", "<u2"),
        ("kind", "u1"),
        ("flags", "u1"),
    ]
)
USED, TOTAL = 1, 2
CHAIN = np.dtype([("newest", "<u4"), ("length", "<u4")])

AHEAD = 16
_NEW_LOAD, _MAX_LOAD = 0.55, 0.85
_BLOCK = 1 << 13


class Log:
    """A slot of the index holds an entry's place plus one in its low bits, and part of its hash in the rest."""

    def __init__(self, entries: np.ndarray | None = None, rows: int = 0) -> None:
        self.entries = np.zeros(0, LOGGED) if entries is None else entries
        self.count = len(self.entries)
        self.chains = np.zeros(rows, CHAIN)
        _link(self.entries, self.chains)
        self._index(self.count)

    @property
    def kept(self) -> np.ndarray:
        return self.entries[: self.count]

    def reserve(self, entries: int, rows: int) -> None:
        self.entries, self.chains = grown(self.entries, self.count + entries), grown(self.chains, rows)
        if self.count + entries > _MAX_LOAD * len(self.slots):
            self._index(self.count + entries)

    def drop_index(self) -> None:
        """Only adding needs it, and `reserve` makes it anew."""
        self.slots = np.zeros(0, np.uint32)

    def _index(self, entries: int) -> None:
        self.drop_index()
        self.slots = np.zeros(max(int(entries / _NEW_LOAD), 64), np.uint32)
        self.place_mask = (1 << len(self.slots).bit_length()) - 1
        _index_all(self.kept, self.slots, self.place_mask)

    def read(self, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """`History.starts` and `History.entries` for these subscribers."""
        chains = self.chains.take(rows)
        starts = np.zeros(len(rows) + 1, np.int64)
        np.cumsum(chains["length"], out=starts[1:])
        entries = np.empty(starts[-1], ENTRY)
        for first in range(0, len(rows), _BLOCK):
            block = starts[first : first + _BLOCK + 1]
            keys = np.empty(block[-1] - block[0], np.int64)
            _follow(self.entries, chains[first : first + _BLOCK], block, keys)
            keys.sort()
            _copy_out(self.entries, keys, entries[block[0] : block[-1]])
        return starts, entries


@inlined
def id_hash(event_id: Any, row: int, kind: int) -> Any:
    return event_id + U64(row * 8 + kind) * U64(0x9E3779B97F4A7C15)


@inlined
def home(slots: np.ndarray, hashed: Any) -> Any:
    return np.int64(((hashed >> U64(32)) * U64(len(slots))) >> U64(32))


@inlined
def find_or_claim(
    entries: np.ndarray, slots: np.ndarray, place_mask: int, event_id: Any, row: int, kind: int, place: int
) -> int:
    """Where the entry with this id is. If there is none, it is taken to be the one at `place`."""
    hashed = id_hash(event_id, row, kind)
    at, mark = home(slots, hashed), np.int64(hashed & U64(0xFFFFFFFF)) & ~place_mask
    while slots[at] != 0:
        if slots[at] & ~place_mask == mark:
            other = (slots[at] & place_mask) - 1
            if entries[other].id == event_id and entries[other].row == row and entries[other].kind == kind:
                return other
        at = at + 1 if at + 1 < len(slots) else 0
    slots[at] = mark | (place + 1)
    return place


@inlined
def link(entry: Any, place: int, chain: Any) -> None:
    entry.previous, chain.newest = chain.newest, place + 1
    chain.length += 1


@kernel
def _link(entries: np.ndarray, chains: np.ndarray) -> None:
    for place in range(len(entries)):
        link(entries[place], place, chains[entries[place].row])


@kernel
def _index_all(entries: np.ndarray, slots: np.ndarray, place_mask: int) -> None:
    for place in range(len(entries)):
        coming, entry = entries[min(place + 2 * AHEAD, len(entries) - 1)], entries[place]
        prefetch(slots, home(slots, id_hash(coming.id, np.int64(coming.row), np.int64(coming.kind))))
        if entry.id != 0 and entry.flags & TOTAL == 0:
            find_or_claim(entries, slots, place_mask, entry.id, np.int64(entry.row), np.int64(entry.kind), place)


@kernel
def _follow(entries: np.ndarray, chains: np.ndarray, starts: np.ndarray, keys: np.ndarray) -> None:
    """Write a key of subscriber, day and place for each entry. Uses `chains` up.

    Several chains advance in turn, so that their cache misses overlap.
    """
    for first in range(0, len(chains), 2 * AHEAD):
        walking = True
        while walking:
            walking = False
            for owner in range(first, min(first + 2 * AHEAD, len(chains))):
                chain = chains[owner]
                if chain.length > 0:
                    place, walking = np.int64(chain.newest) - 1, True
                    chain.newest, chain.length = entries[place].previous, chain.length - 1
                    prefetch(entries, np.int64(chain.newest) - 1)
                    keys[starts[owner] - starts[0] + chain.length] = owner << 48 | entries[place].day << 32 | place


@kernel
def _copy_out(entries: np.ndarray, keys: np.ndarray, out: np.ndarray) -> None:
    for at in range(len(keys)):
        prefetch(entries, keys[min(at + AHEAD, len(keys) - 1)] & 0xFFFFFFFF)
        logged, entry = entries[keys[at] & 0xFFFFFFFF], out[at]
        entry.money, entry.day, entry.kind = logged.money, logged.day, logged.kind
        entry.used = logged.flags & USED != 0
        rental = logged.kind == Kind.RENTAL.value
        entry.quantity, entry.genres = (
            (1.0 if rental else logged.detail),
            (int(logged.detail) if rental else 0),
        )
        if logged.flags & TOTAL:
            entry.count, entry.days = logged.id >> U64(32), logged.id & U64(0xFFFFFFFF)
        else:
            entry.count, entry.days = 1, 1 << (logged.day - FIRST_DAY_OF_MONTH[MONTH_OF_DAY[logged.day]])
