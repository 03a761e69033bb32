"""Reads subscribers' entries out of the log, by following their chains."""

import numpy as np

from ebbwatch.models.compiled import kernel, prefetch
from ebbwatch.models.events.kinds import IS_PURCHASE, Kind
from ebbwatch.models.state.entries import COUNTS, MANY, TOTAL, USED
from ebbwatch.models.state.history import ENTRY
from ebbwatch.models.state.log import AHEAD, Log
from ebbwatch.models.state.months import days_of

_BLOCK = 1 << 13


def read_events(log: Log, rows: np.ndarray, first_days: np.ndarray, end_days: np.ndarray) -> tuple[np.ndarray, ...]:
    """`History.starts` and `History.entries`: the events that count, within each subscriber's given days."""
    chains, spans = log.chains.take(rows), np.stack([first_days, end_days], axis=1, dtype=np.int64)
    entries, sizes = np.empty(chains["counted"].sum(dtype=np.int64), ENTRY), np.zeros(len(rows) + 1, np.int64)
    walkers, filled, plural = np.empty(8 * AHEAD, np.int64), 0, 0
    for first in range(0, len(rows), _BLOCK):
        block = slice(first, first + _BLOCK)
        keys = np.empty(chains["counted"][block].sum(dtype=np.int64), np.int64)
        keys = keys[: _follow(log.entries, chains[block], spans[block], walkers, keys, sizes[1:][block])]
        keys.sort()
        plural += _copy_out(log.entries, keys, entries[filled:])
        filled += len(keys)
    starts, entries = sizes.cumsum(), entries[:filled]
    return _one_by_one(starts, entries) if plural else (starts, entries)


def read_account_records(log: Log, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The account entries that count, in any order, and each one's subscriber as a place in `rows`."""
    heads = log.account_chains.take(rows)
    found = np.empty((_gather(log.entries, heads, np.empty((0, 2), np.int64)), 2), np.int64)
    _gather(log.entries, heads, found)
    return log.entries.take(found[:, 0]), found[:, 1]


def _one_by_one(starts: np.ndarray, entries: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each of a month's recharges gets an entry of its own."""
    times = np.where(entries["kind"] == Kind.RECHARGE, entries["count"], 1)
    entries["count"] //= times
    return np.concatenate([[0], times.cumsum(dtype=np.int64)])[starts], entries.repeat(times)


@kernel
def _follow(
    entries: np.ndarray, chains: np.ndarray, spans: np.ndarray, walkers: np.ndarray, keys: np.ndarray, sizes: np.ndarray
) -> int:
    """Write a key of subscriber, day and place for each entry that is wanted. Uses `chains` up.

    Several chains advance in turn, so that their cache misses overlap. `walkers` holds those that have not ended.
    """
    found = 0
    for first in range(0, len(chains), len(walkers)):
        walking = 0
        for owner in range(first, min(first + len(walkers), len(chains))):
            prefetch(entries, np.int64(chains[owner].newest) - 1)
            walkers[walking], walking = owner, walking + (chains[owner].newest > 0)
        while walking:
            turns, walking = walking, 0
            for turn in range(turns):
                owner = walkers[turn]
                place = np.int64(chains[owner].newest) - 1
                entry = entries[place]
                chains[owner].newest = entry.previous
                prefetch(entries, np.int64(entry.previous) - 1)
                walkers[walking], walking = owner, walking + (entry.previous > 0)
                is_blank = entry.flags & USED == 0 and entry.detail == 0 and np.isnan(entry.money)  # a total of 0
                is_wanted = entry.flags & COUNTS and (IS_PURCHASE[entry.kind] or not is_blank)
                if is_wanted and spans[owner, 0] <= entry.day < spans[owner, 1]:
                    keys[found] = owner << 48 | entry.day << 32 | place
                    sizes[owner] += 1
                    found += 1
    return found


@kernel
def _copy_out(entries: np.ndarray, keys: np.ndarray, out: np.ndarray) -> int:
    """Returns how many of the entries stand for several recharges."""
    plural = 0
    for at in range(len(keys)):
        prefetch(entries, keys[min(at + AHEAD, len(keys) - 1)] & 0xFFFFFFFF)
        logged, entry = entries[keys[at] & 0xFFFFFFFF], out[at]
        entry.money, entry.day, entry.kind, entry.days = logged.money, logged.day, logged.kind, days_of(logged)
        entry.used, entry.count = logged.flags & USED != 0, 1
        rental = logged.kind == Kind.RENTAL.value
        entry.quantity, entry.genres = 1.0 if rental else logged.detail, int(logged.detail) if rental else 0
        if logged.flags & TOTAL:
            entry.count = logged.id >> np.uint64(32)
        elif logged.flags & MANY:
            entry.count, plural = int(logged.detail), plural + 1
    return plural


@kernel
def _gather(entries: np.ndarray, heads: np.ndarray, found: np.ndarray) -> int:
    """Returns how many there are, even if they did not fit."""
    count = 0
    for owner in range(len(heads)):
        at = np.int64(heads[owner]) - 1
        while at >= 0:
            if entries[at].flags & COUNTS:
                if count < len(found):
                    found[count, 0], found[count, 1] = at, owner
                count += 1
            at = np.int64(entries[at].previous) - 1
    return count
