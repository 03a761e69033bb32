"""LRFMP as it was on earlier days, so that a run on files can show who has moved."""

import numpy as np

from ebbwatch.models.arrays import as_bytes
from ebbwatch.models.compiled import kernel, prefetch
from ebbwatch.models.state.log import AHEAD
from ebbwatch.models.state.lrfmp import SUMS, add_logged, lrfmp_to_segment, moves_money, sums_of, window_start
from ebbwatch.models.state.shard import Shard


def lrfmp_on(shard: Shard, days: list[int]) -> list[np.ndarray]:
    """Everyone's values, as segments read them, on each of some rising days, by reading the log straight through.

    Only those whose purchases came out of order need their history, which costs far more.
    """
    window_days = shard.rules.window_days
    by_day = [np.zeros(len(shard), SUMS) for _ in days]
    later = entries = shard.counted()
    for place, (day, sums) in enumerate(zip(days, by_day, strict=True)):
        first_day = window_start(day, window_days)
        if place and not window_days:
            as_bytes(sums)[:], first_day, entries = as_bytes(by_day[place - 1]), days[place - 1] + 1, later
        later = entries[_add_up(entries, first_day, day, sums) :]
    for rows in shard.blocks(np.flatnonzero(np.any([sums["stale"] for sums in by_day], axis=0))):
        history = shard.history(rows)
        for day, sums in zip(days, by_day, strict=True):
            sums[rows] = sums_of(history, window_start(day, window_days), day)
    return list(map(lrfmp_to_segment, by_day, days))


@kernel
def _add_up(entries: np.ndarray, first_day: int, last_day: int, sums: np.ndarray) -> int:
    """Returns the place of the first entry after `last_day`."""
    first_later = len(entries)
    for at in range(len(entries)):
        entry, coming = entries[at], entries[min(at + 2 * AHEAD, len(entries) - 1)]
        prefetch(sums, np.int64(coming.row) * moves_money(coming.kind))
        if entry.day > last_day:
            first_later = min(first_later, at)
        elif entry.day >= first_day and moves_money(entry.kind):
            add_logged(sums[entry.row], entry)
    return first_later
