"""Counts, for each month, the regular subscribers and those of them who were silent.

A regular used the service in each of the three months before, or in as many of them as the feed has.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import polars as pl

from ebbwatch.models.calendar import MONTH_OF_DAY
from ebbwatch.models.state.churn import used_in
from ebbwatch.models.state.shard import Shard

REGULAR_MONTHS = 3
USUAL_MONTHS = 6
EVERYONE = ""
"""The name of the group of all subscribers. The others are named like `region = north`."""

REGULARS, SILENT, STILL_SILENT = range(3)
"""The rows of a group's counts. The still silent have had no usage since, through the last month counted."""

RegularCounts = dict[str, np.ndarray]
"""By group: the three rows above, with a column for each month. Those of several shards add up."""

_MOST_SUBSCRIBERS = 50_000
_MOST_GROUPS = 300
_SMALLEST_GROUP = 3  # so that no name or address of one person becomes a group's name


@dataclass(frozen=True)
class Months:
    """The months to judge, and the month in which the feed began."""

    first: int
    last: int
    feed_start: int

    @property
    def counted(self) -> range:
        """With the months before, which show what is usual."""
        return range(self.first - USUAL_MONTHS, self.last + 1)


def first_month(counts_by_day: np.ndarray) -> int:
    """The first month that a feed covers for the most part. A few far older events do not start it."""
    so_far = counts_by_day.cumsum()
    return int(MONTH_OF_DAY[np.searchsorted(so_far, so_far[-1] / 200) + 15])


def regulars_of(shard: Shard, months: Months) -> RegularCounts:
    """Of a large shard, an even sample is enough to judge by."""
    rows = shard.listed()[:: len(shard) // _MOST_SUBSCRIBERS + 1]
    return count_regulars(shard.months[rows], shard.ended[rows], shard.attributes(rows), months)


def count_regulars(bitmaps: np.ndarray, ended: np.ndarray, attributes: pl.DataFrame, asked: Months) -> RegularCounts:
    """`ended` is the day on which each account ended, or 0: that silence needs no other explanation."""
    months = asked.counted
    used = {month: used_in(bitmaps, month) for month in range(months.start - REGULAR_MONTHS, months.stop)}
    last_open = np.where(ended > 0, MONTH_OF_DAY[ended] - 1, months.stop)
    marks, silent_since = np.zeros((3, len(months), len(bitmaps)), bool), np.ones(len(bitmaps), bool)
    for month in reversed(months):
        silent_since &= ~used[month]
        if before := [used[earlier] for earlier in range(max(month - REGULAR_MONTHS, asked.feed_start), month)]:
            regular = np.all(before, axis=0) & (month <= last_open)
            marks[:, month - months.start] = regular, regular & ~used[month], regular & silent_since
    return {EVERYONE: marks.sum(axis=2)} | {name: marks[:, :, rows].sum(axis=2) for name, rows in _groups(attributes)}


def _groups(attributes: pl.DataFrame) -> Iterator[tuple[str, np.ndarray]]:
    """The largest groups that share a value of an attribute, each with its rows."""
    if attributes.is_empty():
        return
    columns = (pl.select(variable=pl.lit(column.name), value=column).with_row_index("") for column in attributes)
    values = pl.concat(columns).drop_nulls()
    groups = values.group_by("variable", "value").agg("", pl.len()).filter(pl.col("len") >= _SMALLEST_GROUP)
    for name, value, rows, _ in groups.top_k(_MOST_GROUPS, by=["len", "variable", "value"]).iter_rows():
        yield f"{name} = {value}", np.array(rows)
