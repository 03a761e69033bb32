"""Drops old usage ids: a subscriber's events of one month become one total of each kind."""

import numpy as np
import polars as pl

from ebbwatch.models.calendar import FIRST_DAY_OF_MONTH, MONTH_OF_DAY
from ebbwatch.models.compiled import kernel
from ebbwatch.models.events.kinds import IS_PURCHASE, IS_USAGE
from ebbwatch.models.state.entries import COUNTS, DEAD, LOGGED, MARKS, TOTAL, USED, VOID
from ebbwatch.models.state.history import MONTH_WORDS
from ebbwatch.models.state.log import Log
from ebbwatch.models.state.months import flip, has_bit, month_bit, month_bits, set_bit


def sealable(log: Log, old: int, settled: int, closed_month: int) -> np.ndarray:
    """A mask of the usage in closed months that lies wholly within the first `old` entries, and that no
    `unload` could change."""
    busy, rolled = np.zeros(len(log.chains) * MONTH_WORDS, np.uint64), np.zeros(log.count, bool)
    _find_sealable(log.kept, log.ranks, old, settled, closed_month, busy, rolled)
    return rolled


@kernel
def _find_sealable(
    entries: np.ndarray, ranks: np.ndarray, old: int, settled: int, closed: int, busy: np.ndarray, rolled: np.ndarray
) -> None:
    for at in range(len(entries)):
        entry = entries[at]
        if IS_USAGE[entry.kind] and not IS_PURCHASE[entry.kind] and entry.flags & (TOTAL | DEAD) == 0:
            may_come_back = entry.flags & (COUNTS | MARKS | VOID) == 0
            if at >= old or may_come_back or (len(ranks) > 0 and ranks[at].load > settled):
                set_bit(busy, month_bit(entry))
            rolled[at] = MONTH_OF_DAY[entry.day] <= closed and entry.flags & VOID == 0
    for at in range(old):
        rolled[at] = rolled[at] and not has_bit(busy, month_bit(entries[at]))
    for at in range(old, len(entries)):
        rolled[at] = False


def monthly_totals(entries: np.ndarray, is_former: np.ndarray) -> np.ndarray:
    """What a recycled id's former owner used is summed apart."""
    month, counts = MONTH_OF_DAY[entries["day"]], entries["flags"] & COUNTS != 0
    days = np.left_shift(1, entries["day"] - FIRST_DAY_OF_MONTH[month], dtype=np.int64)
    frame = pl.DataFrame({name: entries[name] for name in ("row", "kind", "day", "money", "detail")})
    money = pl.when("counts").then(pl.col("money").fill_nan(None))
    summed = (
        frame.with_columns(month=month, days=days, counts=counts, flags=entries["flags"] & USED, former=is_former)
        .group_by("row", "month", "kind", "flags", "former", maintain_order=True)
        .agg(
            pl.col("day").max(),
            (pl.col("detail").cast(pl.Float64) * pl.col("counts")).sum(),
            money=pl.when(money.count() > 0).then(money.sum()).otherwise(np.nan),
            id=pl.col("counts").sum().cast(pl.Int64) * 2**32 + pl.col("days").bitwise_or(),
        )
    )
    totals = np.zeros(len(summed), LOGGED)
    for name in ("id", "money", "detail", "row", "day", "kind", "flags"):
        totals[name] = summed[name].to_numpy()
    totals["flags"] |= TOTAL
    return totals


def sealed_months(entries: np.ndarray) -> np.ndarray:
    """A flat bitmap of the months that have totals; empty if none has."""
    totals = entries.compress(entries["flags"] & (TOTAL | COUNTS) == TOTAL | COUNTS)
    bitmap = np.zeros((int(totals["row"].max()) + 1 if len(totals) else 0) * MONTH_WORDS, np.uint64)
    flip(bitmap, np.unique(month_bits(totals)))
    return bitmap
