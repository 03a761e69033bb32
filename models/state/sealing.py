"""Drops old usage ids: a subscriber's events of one month become one total of each kind."""

import numpy as np
import polars as pl

from ebbwatch.models.calendar import FIRST_DAY_OF_MONTH, FIRST_MONTH, MONTH_OF_DAY
from ebbwatch.models.events.kinds import IS_PURCHASE
from ebbwatch.models.state.fold import ROW_OF_BIT
from ebbwatch.models.state.history import MONTH_WORDS
from ebbwatch.models.state.log import LOGGED, TOTAL

USAGE_ID_DAYS = 35
"""A month's usage ids are kept for at least this many days after the last of its events arrived."""


def sealable(entries: np.ndarray, old: int, closed_month: int) -> np.ndarray:
    """The usage entries of closed months whose usage all lies within the first `old` entries."""
    usage = ~IS_PURCHASE[entries["kind"]] & (entries["flags"] & TOTAL == 0)
    bits = _month_bits(entries)
    busy = _bitmap(bits[old:][usage[old:]], int(entries["row"].max(initial=0)) + 1)
    quiet = busy[bits >> 6] >> (bits & 63).astype(np.uint64) & np.uint64(1) == 0
    return usage & quiet & (MONTH_OF_DAY[entries["day"]] <= closed_month)


def monthly_totals(entries: np.ndarray) -> np.ndarray:
    month = MONTH_OF_DAY[entries["day"]]
    days = np.left_shift(1, entries["day"] - FIRST_DAY_OF_MONTH[month], dtype=np.int64)
    frame = pl.DataFrame({name: entries[name] for name in ("row", "kind", "flags", "day", "money", "detail")})
    money = pl.col("money").fill_nan(None)
    summed = (
        frame.with_columns(month=month, days=days)
        .group_by("row", "month", "kind", "flags", maintain_order=True)
        .agg(
            pl.col("day").max(),
            pl.col("detail").cast(pl.Float64).sum(),
            money=pl.when(money.count() > 0).then(money.sum()).otherwise(np.nan),
            id=pl.len().cast(pl.Int64) * 2**32 + pl.col("days").bitwise_or(),
        )
    )
    totals = np.zeros(len(summed), LOGGED)
    for name in ("id", "money", "detail", "row", "day", "kind", "flags"):
        totals[name] = summed[name].to_numpy()
    totals["flags"] |= TOTAL
    return totals


def sealed_months(entries: np.ndarray) -> np.ndarray:
    """A flat bitmap of the months that have totals; empty if none has."""
    totals = entries.compress(entries["flags"] & TOTAL != 0)
    return _bitmap(_month_bits(totals), int(totals["row"].max()) + 1 if len(totals) else 0)


def _month_bits(entries: np.ndarray) -> np.ndarray:
    return entries["row"].astype(np.int64) << ROW_OF_BIT | MONTH_OF_DAY[entries["day"]] - FIRST_MONTH


def _bitmap(bits: np.ndarray, rows: int) -> np.ndarray:
    bitmap = np.zeros(rows * MONTH_WORDS, np.uint64)
    np.bitwise_or.at(bitmap, bits >> 6, np.uint64(1) << (bits & 63).astype(np.uint64))
    return bitmap
