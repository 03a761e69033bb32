"""Turns monthly totals into ordinary events.

Ids come from the month and the kind, so a newer export repeats them and doubles nothing.
"""

from collections.abc import Iterator
from datetime import date
from itertools import pairwise
from typing import NamedTuple

import numpy as np
import polars as pl

from ebbwatch.models.calendar import FIRST_DAY_OF_MONTH, MONTH_OF_DAY, day_of
from ebbwatch.models.events.text import Text
from ebbwatch.streams.inputs.forms.table import Cells, Fault, text_in
from ebbwatch.streams.inputs.headers import TOTALS
from ebbwatch.streams.inputs.spelling.cells import text_of

MAX_RECHARGES = 1000
EVENTS_AT_ONCE = 500_000
NO_DAY = -2
_SHARED = ("subscriber_id", "direction")
_KINDS = Text.of(["call", "sms", "data", "recharge", ""])  # the last is for a row of zeros
_RECHARGE = 3


class Expanded(NamedTuple):
    cells: Cells
    rows: np.ndarray  # the row that each event came from


class Totals:
    """Some rows of totals. `cells` holds their numbers as arrays, and `days` a day in each row's month."""

    def __init__(self, cells: Cells, days: np.ndarray, today: date) -> None:
        self._cells, self._months, self._today = cells, MONTH_OF_DAY[days.clip(0)], day_of(today)
        values = np.array([cells.get(field, np.full(len(days), np.nan)) for field in TOTALS])
        *usage, recharges, amounts = np.nan_to_num(values, posinf=-1)
        faults = {
            Fault.BAD_MONTH: days == NO_DAY,
            Fault.BAD_TOTAL: np.min([*usage, recharges, amounts], axis=0) < 0,
            Fault.BAD_RECHARGES: (recharges != recharges.round()) | (recharges > MAX_RECHARGES),
        }
        self.causes = np.select(list(faults.values()), list(faults)).astype(np.uint8)
        recharges, self._amounts = np.maximum(recharges, amounts > 0), values[-1]
        # Both have a column for each of `_KINDS`.
        self._quantities = np.column_stack([*usage, recharges, np.zeros(len(days))])
        counts = np.column_stack([*np.sign(usage), recharges, ~self._quantities.any(axis=1)])
        self._counts = np.where(self.causes[:, None] == 0, counts, 0).astype(np.int64)

    def parts(self) -> Iterator[tuple[slice, Expanded]]:
        """Runs of rows with their events, few enough at a time to keep memory bounded."""
        part_of_row = np.cumsum(self._counts.sum(axis=1)) // EVENTS_AT_ONCE
        bounds = [0, *(np.flatnonzero(np.diff(part_of_row)) + 1).tolist(), len(part_of_row)]
        for first, end in pairwise(bounds):
            yield slice(first, end), self._events(first, end)

    def _events(self, first: int, end: int) -> Expanded:
        counts = self._counts[first:end].ravel()
        rows, kinds = np.divmod(np.repeat(np.arange(len(counts)), counts), self._counts.shape[1])
        rows += first
        numbers = np.arange(len(rows)) - np.repeat(np.cumsum(counts) - counts, counts) + 1
        # Every recharge carries their count as its quantity, so that those of a newer export win.
        quantities = self._quantities[rows, kinds]
        shares = self._amounts[rows] / np.maximum(quantities, 1)
        cells: Cells = {
            name: cells.take(rows) for name, cells in self._cells.items() if name in _SHARED or name[0] == "#"
        }
        cells["time"] = text_of(pl.Series(self._day_in(self._months[rows])).cast(pl.Date).cast(pl.String))
        cells["kind"], cells["quantity"] = _KINDS.take(kinds), quantities
        cells["amount"] = np.where(kinds == _RECHARGE, shares, np.nan)
        cells["event_id"] = _ids(cells, numbers)
        return Expanded(cells, rows)

    def _day_in(self, months: np.ndarray) -> np.ndarray:
        """A month's last day. A month that is not over gets today, but never the day that would close it."""
        first, last = FIRST_DAY_OF_MONTH[months], FIRST_DAY_OF_MONTH[months + 1] - 1
        return np.where(last < self._today, last, np.clip(self._today, first, last - 1)).astype(np.int32)


def _ids(cells: Cells, numbers: np.ndarray) -> Text:
    """Such as `2024-03:recharge:2`."""
    month, kind = text_in(cells, "time").to_series().str.head(7), text_in(cells, "kind").to_series()
    ids = month + ":" + kind + ":" + pl.Series(numbers).cast(pl.String)
    if "direction" in cells:
        ids = (ids + ":in").zip_with(text_in(cells, "direction").to_series().str.to_lowercase() == "in", ids)
    return text_of(ids)
