"""Keeps each subscriber's risk current, and finds who has just crossed the high-risk threshold."""

from functools import reduce
from typing import TYPE_CHECKING

import numpy as np
import polars as pl

from ebbwatch.models.calendar import last_closed_month, last_day_of
from ebbwatch.models.engine.outputs import SCORE_COLUMNS, unscored
from ebbwatch.models.state.churn import AlertType
from ebbwatch.models.state.shard import Shard
from ebbwatch.models.tracked_columns import TrackedColumns

if TYPE_CHECKING:
    from ebbwatch.models.risk.model import RiskModel

SCORE = np.dtype([("risk", "<f4"), ("as_of", "<u2"), ("scored", "?"), ("high", "?")])
REARM = 0.6
"""A subscriber can cross again only once their risk has fallen below this share of the threshold."""


class Scores:
    def __init__(self, shard: Shard) -> None:
        self._shard = shard
        self.tracked = TrackedColumns(SCORE)
        self.model: RiskModel | None = None

    def risk(self, rows: np.ndarray) -> np.ndarray:
        records = self.tracked.records.take(rows)
        return np.where(records["scored"], records["risk"].astype(np.float64).round(6), np.nan)

    def refresh(self, rows: np.ndarray) -> np.ndarray:
        """Score these subscribers again. Returns those who crossed the threshold."""
        shard, model = self._shard, self.model
        if model is None or len(rows) == 0:
            self.tracked.set(rows[self.tracked.records["scored"][rows]], scored=False)
            return rows[:0]
        histories = (shard.history(block) for block in shard.blocks(rows))
        risk = np.concatenate([model.score(history, shard.rules, shard.as_of) for history in histories])
        was_high = self.tracked.records["high"][rows]
        high = risk >= np.where(was_high, REARM * model.high_risk, model.high_risk)
        self.tracked.set(rows, risk=np.nan_to_num(risk), as_of=shard.as_of, scored=~np.isnan(risk), high=high)
        return rows[high & ~was_high]

    def explain(self, rows: np.ndarray) -> pl.DataFrame:
        """`SCORE_COLUMNS` for these subscribers as they stand."""
        shard, model = self._shard, self.model
        if model is None or len(rows) == 0:
            return unscored(len(rows))
        reasons = [model.explain(shard.history(block), shard.rules, shard.as_of)[1] for block in shard.blocks(rows)]
        return _scored(self.risk(rows), model.version, pl.concat(reasons))

    def of_alerts(self, alerts: np.ndarray) -> pl.DataFrame | None:
        """`SCORE_COLUMNS` for churn alerts, each from what was known in its month.

        Only the last closed month and the open one get any, and only from a model that has learned
        from no later month. Call it before `refresh`: `churned` carries the last risk before.
        """
        shard, model = self._shard, self.model
        if model is None:
            return None
        closed = last_closed_month(shard.as_of)
        first = max(closed, last_closed_month(model.trained_through))
        recent = np.flatnonzero((alerts["month"] >= first) & ~alerts["retracted"])
        if len(recent) == 0:
            return None
        parts, places = [unscored(1)], np.zeros(len(alerts), np.int64)
        for month in (closed, closed + 1):
            for block in shard.blocks(recent[alerts["month"][recent] == month]):
                places[block] = sum(map(len, parts)) + np.arange(len(block))
                parts.append(self._of_month(model, alerts.take(block), last_day_of(month)))
        return parts[1] if len(parts[1]) == len(alerts) else reduce(pl.DataFrame.vstack, parts)[places]

    def _of_month(self, model: "RiskModel", alerts: np.ndarray, month_end: int) -> pl.DataFrame:
        shard, day, rows = self._shard, min(month_end, self._shard.as_of), alerts["row"]
        whole = shard.history(rows)
        history = whole.until(month_end)
        risk, reasons = model.explain(history, shard.rules, day)
        if (churned := alerts["type"] == AlertType.CHURNED).any():
            # The stored risk will not do if it was made after the month, or has seen an event from after it.
            in_time = self.tracked.records["as_of"][rows] < month_end
            in_time &= np.diff(whole.starts) == np.diff(history.starts)
            risk[churned] = np.where(in_time, self.risk(rows), np.nan)[churned]
            if len(lacking := np.flatnonzero(churned & np.isnan(risk))):
                risk[lacking] = model.score(history.take(lacking).until(day - 1), shard.rules, day - 1)
        return _scored(risk, model.version, reasons)


def _scored(risk: np.ndarray, version: str, reasons: pl.Series) -> pl.DataFrame:
    columns = [pl.Series(risk, nan_to_null=True), pl.Series([version]).new_from_index(0, len(risk)), reasons]
    return pl.DataFrame([column.alias(name) for name, column in zip(SCORE_COLUMNS, columns, strict=True)])
