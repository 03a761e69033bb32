"""LRFMP as it was on earlier days, so that a run on files can show who has moved."""

from collections.abc import Callable

import numpy as np

from ebbwatch.models.arrays import as_bytes
from ebbwatch.models.compiled import kernel, prefetch
from ebbwatch.models.state.counting import is_counted
from ebbwatch.models.state.log import AHEAD
from ebbwatch.models.state.lrfmp import SUMS, add_logged, lrfmp_to_segment, moves_money, sums_of, window_start
from ebbwatch.models.state.shard import Shard

_BLOCK_ROWS = 1 << 15


def lrfmp_on(shard: Shard, days: list[int], reading: Callable[[np.ndarray], np.ndarray]) -> list[np.ndarray]:
    """A `reading` of everyone's values, as segments take them, on each of some rising days.

    It goes straight through the log. Only those whose purchases came out of order need their history, which costs
    far more. The values come in blocks, since all of them would take 40 bytes a subscriber and day.
    """
    window_days, sums, stale = shard.rules.window_days, np.zeros(len(shard), SUMS), np.zeros(len(shard), bool)
    entries, first_day, by_day = shard.log.kept, 0, []
    for day in days:
        if window_days:
            as_bytes(sums)[:] = 0
            _add_up(entries, shard.owners, window_start(day, window_days), day, sums)
        else:
            entries, first_day = entries[_add_up(entries, shard.owners, first_day, day, sums) :], day + 1
        stale |= sums["stale"]
        blocks = np.array_split(sums, len(sums) // _BLOCK_ROWS + 1)
        by_day.append(np.concatenate([reading(lrfmp_to_segment(block, day)) for block in blocks]))
    for rows in shard.blocks(np.flatnonzero(stale)):
        history = shard.history(rows)
        for day, found in zip(days, by_day, strict=True):
            found[rows] = reading(lrfmp_to_segment(sums_of(history, window_start(day, window_days), day), day))
    return by_day


@kernel
def _add_up(entries: np.ndarray, owners: np.ndarray, first_day: int, last_day: int, sums: np.ndarray) -> int:
    """Returns the place of the first entry after `last_day`."""
    first_later = len(entries)
    for at in range(len(entries)):
        entry, coming = entries[at], entries[min(at + 2 * AHEAD, len(entries) - 1)]
        prefetch(sums, np.int64(coming.row) * moves_money(coming.kind))
        if entry.day > last_day:
            first_later = min(first_later, at)
        elif entry.day >= first_day and moves_money(entry.kind) and is_counted(owners, entry):
            add_logged(sums[entry.row], entry)
    return first_later
