"""Everyone's history by the month, for readers that need no single events."""

from collections.abc import Iterator

import numpy as np

from ebbwatch.models.calendar import FIRST_DAY_OF_MONTH, LAST_DAY, MONTH_OF_DAY
from ebbwatch.models.compiled import kernel, prefetch
from ebbwatch.models.events.kinds import IS_ACCOUNT, Kind
from ebbwatch.models.state.counting import is_counted
from ebbwatch.models.state.entries import MANY, USED
from ebbwatch.models.state.history import ENTRY, History
from ebbwatch.models.state.log import AHEAD
from ebbwatch.models.state.lrfmp import moves_money
from ebbwatch.models.state.shard import Shard


def monthly_histories(shard: Shard) -> Iterator[History]:
    """Those who have a profile, in blocks. Only each month's spend and its last day of usage can be relied on.

    Following each subscriber's chain costs a cache miss an event. So where subscribers have more events than
    months, the log is read straight through instead, and a month becomes one entry.
    """
    entries, listed = shard.log.kept, shard.listed()
    first, last = MONTH_OF_DAY[list(_span(entries))].tolist()
    shape = (last - first + 1, len(shard))
    if not 0 < shape[0] * shape[1] <= shard.kept_events:
        yield from map(shard.history, shard.blocks(listed))
        return
    spend, last_days = np.zeros(shape), np.zeros(shape, np.uint16)
    _add_up(entries, shard.owners, first, spend, last_days)
    has_ended = shard.ended[listed] > 0
    yield from map(shard.history, shard.blocks(listed[has_ended]))
    for rows in shard.blocks(listed[~has_ended]):
        starts, months = np.zeros(len(rows) + 1, np.int64), np.zeros(len(rows) * shape[0], ENTRY)
        _as_entries(rows, first, spend, last_days, starts, months)
        yield History(shard.service, starts, months[: starts[-1]], shard.months[rows], [()])


@kernel
def _span(entries: np.ndarray) -> tuple[int, int]:
    """The first and last days of events."""
    first, last = LAST_DAY, 0
    for at in range(len(entries)):
        if not IS_ACCOUNT[entries[at].kind]:
            first, last = min(first, entries[at].day), max(last, entries[at].day)
    return first, last


@kernel
def _add_up(
    entries: np.ndarray, owners: np.ndarray, first_month: int, spend: np.ndarray, last_days: np.ndarray
) -> None:
    for at in range(len(entries)):
        entry, coming = entries[at], entries[min(at + 2 * AHEAD, len(entries) - 1)]
        cell = (MONTH_OF_DAY[coming.day] - first_month) * spend.shape[1] + coming.row
        prefetch(last_days, cell)
        prefetch(spend, cell * moves_money(coming.kind))
        if not is_counted(owners, entry):
            continue
        month = MONTH_OF_DAY[entry.day] - first_month
        if entry.flags & USED:
            last_days[month, entry.row] = max(last_days[month, entry.row], entry.day)
        if moves_money(entry.kind) and not np.isnan(entry.money):
            spend[month, entry.row] += entry.money * entry.detail if entry.flags & MANY else entry.money


@kernel
def _as_entries(
    rows: np.ndarray, first_month: int, spend: np.ndarray, last_days: np.ndarray, starts: np.ndarray, out: np.ndarray
) -> None:
    count = 0
    for place in range(len(rows)):
        for month in range(len(spend)):
            money, day = spend[month, rows[place]], last_days[month, rows[place]]
            if money != 0 or day != 0:
                entry = out[count]
                entry.money, entry.used, entry.kind = money, day != 0, Kind.RECHARGE.value
                entry.day = day if day != 0 else FIRST_DAY_OF_MONTH[first_month + month]
                count += 1
        starts[place + 1] = count
