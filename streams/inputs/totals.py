"""Turns monthly totals into ordinary events: one for each kind that the file has, even where its total is 0.

Ids come from the month and the kind, so a newer export replaces them and doubles nothing.
"""

from datetime import date
from typing import NamedTuple

import numpy as np
import polars as pl

from ebbwatch.models.calendar import FIRST_DAY_OF_MONTH, MONTH_OF_DAY, day_of
from ebbwatch.models.events.causes import MAX_MONTHLY_RECHARGES
from ebbwatch.models.events.text import Text
from ebbwatch.streams.inputs.forms.table import Cells, Fault, text_in
from ebbwatch.streams.inputs.headers import TOTALS
from ebbwatch.streams.inputs.spelling.cells import text_of

NO_DAY = -2
_SHARED = ("subscriber_id", "direction")
_KINDS = Text.of(["call", "sms", "data", "recharge", "refund"])
_RECHARGE, _NO_RECHARGE = 3, 4  # a refund of nothing can replace recharges, and is no purchase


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
            Fault.BAD_RECHARGES: (recharges != recharges.round()) | (recharges > MAX_MONTHLY_RECHARGES),
        }
        self.causes = np.select(list(faults.values()), list(faults)).astype(np.uint8)
        self._amounts, self._quantities = values[-1], np.column_stack([*usage, np.maximum(recharges, amounts > 0)])
        self._kinds = np.unique([min(kind, _RECHARGE) for kind, field in enumerate(TOTALS) if field in cells])

    def events(self) -> Expanded:
        """Of the good rows. A month's recharges are one event: their count is its quantity, their mean its amount."""
        good = np.flatnonzero(self.causes == 0)
        rows, kinds = good.repeat(len(self._kinds)), np.tile(self._kinds, len(good))
        quantities = self._quantities[rows, kinds]
        are_recharges, shares = kinds == _RECHARGE, self._amounts[rows] / np.maximum(quantities, 1)
        cells: Cells = {
            name: cells.take(rows) for name, cells in self._cells.items() if name in _SHARED or name[0] == "#"
        }
        cells["time"] = text_of(pl.Series(self._day_in(self._months[rows])).cast(pl.Date).cast(pl.String))
        cells["kind"], cells["quantity"] = _KINDS.take(kinds), quantities
        cells["amount"] = np.where(are_recharges & (quantities > 0), shares, np.nan)
        cells["event_id"] = _ids(cells)
        cells["kind"] = _KINDS.take(np.where(are_recharges & (quantities == 0), _NO_RECHARGE, kinds))
        return Expanded(cells, rows)

    def _day_in(self, months: np.ndarray) -> np.ndarray:
        """A month's last day. A month that is not over gets today, but never the day that would close it."""
        first, last = FIRST_DAY_OF_MONTH[months], FIRST_DAY_OF_MONTH[months + 1] - 1
        return np.where(last < self._today, last, np.clip(self._today, first, last - 1)).astype(np.int32)


def _ids(cells: Cells) -> Text:
    """Such as `2024-03:recharge:1`."""
    month, kind = text_in(cells, "time").to_series().str.head(7), text_in(cells, "kind").to_series()
    ids = month + ":" + kind + ":1"
    if "direction" in cells:
        ids = (ids + ":in").zip_with(text_in(cells, "direction").to_series().str.to_lowercase() == "in", ids)
    return text_of(ids)
