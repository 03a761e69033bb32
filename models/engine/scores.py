"""Keeps each subscriber's scores current, and finds who has just been flagged as high risk."""

from functools import reduce
from typing import TYPE_CHECKING

import numpy as np
import polars as pl

from ebbwatch.models.calendar import last_closed_month, last_day_of
from ebbwatch.models.engine.outputs import unscored
from ebbwatch.models.risk.scored import NUMBERS, PUBLISHED, rounded
from ebbwatch.models.state.churn import AlertType
from ebbwatch.models.state.shard import Shard
from ebbwatch.models.tracked_columns import TrackedColumns

if TYPE_CHECKING:
    from ebbwatch.models.risk.model import RiskModel

SCORE = np.dtype(
    [
        *((name, "<f4") for name in NUMBERS),
        ("as_of", "<u2"),
        ("scored", "?"),  # has a `risk`
        ("forecast", "?"),  # has the other numbers
        ("high", "?"),  # was flagged, and has stayed near the thresholds since: cannot be announced again
        ("eased", "?"),  # is `high`, but not flagged today
    ]
)


class Scores:
    def __init__(self, shard: Shard) -> None:
        self._shard = shard
        self.tracked = TrackedColumns(SCORE)
        self.model: RiskModel | None = None

    def of(self, name: str, rows: np.ndarray) -> np.ndarray:
        """One of `NUMBERS` for these subscribers; NaN for those without it."""
        records = self.tracked.records
        return np.where(
            records["scored" if name == "risk" else "forecast"][rows], rounded(name, records[name][rows]), np.nan
        )

    def risk(self, rows: np.ndarray) -> np.ndarray:
        return self.of("risk", rows)

    def is_high(self, rows: np.ndarray) -> np.ndarray:
        return self.tracked.records["high"][rows] & ~self.tracked.records["eased"][rows]

    def columns(self, rows: np.ndarray) -> list[pl.Series]:
        """For profiles."""
        return [*self._numbers(rows), pl.Series("high_risk", self.is_high(rows))]

    def revenue(self, rows: np.ndarray | None = None) -> pl.DataFrame:
        """What each subscriber spent in the last 30 days, and that times their `risk_90d`."""
        rows = self._shard.listed() if rows is None else rows
        spent = self.of("revenue_30d", rows)
        return pl.DataFrame(
            {"revenue_30d": spent, "revenue_at_risk": spent * self.of("risk_90d", rows)}, nan_to_null=True
        )

    def refresh(self, rows: np.ndarray) -> np.ndarray:
        """Score these subscribers again. Returns those who are newly flagged."""
        shard, model, records = self._shard, self.model, self.tracked.records
        is_scored = shard.is_present(rows) & (model is not None)
        stale, rows = rows[~is_scored & (records["scored"][rows] | records["forecast"][rows])], rows[is_scored]
        self.tracked.set(stale, scored=False, forecast=False, eased=True)
        if model is None or len(rows) == 0:
            return rows
        found = np.concatenate(
            [model.score(shard.history(block), shard.rules, shard.as_of) for block in shard.blocks(rows)]
        )
        was_high, flagged = records["high"][rows], found["high_risk"]
        self.tracked.set(
            rows,
            **{name: found[name] for name in NUMBERS},
            as_of=shard.as_of,
            scored=~np.isnan(found["risk"]),
            forecast=~np.isnan(found["risk_90d"]),
            high=flagged | was_high & found["near_high_risk"],
            eased=~flagged,
        )
        return rows[flagged & ~was_high]

    def explain(self, rows: np.ndarray) -> pl.DataFrame:
        """`SCORE_COLUMNS` for these subscribers as they stand."""
        shard, model = self._shard, self.model
        if model is None or len(rows) == 0:
            return unscored(len(rows))
        reasons = [model.reasons(shard.history(block), shard.rules, shard.as_of) for block in shard.blocks(rows)]
        return _scored(self._numbers(rows), model.version, pl.concat(reasons))

    def _numbers(self, rows: np.ndarray) -> list[pl.Series]:
        return [pl.Series(name, self.of(name, rows), nan_to_null=True) for name in PUBLISHED]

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
        found, reasons = model.explain(history, shard.rules, day)
        risk = found["risk"]
        if (churned := alerts["type"] == AlertType.CHURNED).any():
            # The stored risk will not do if it was made after the month, or has seen an event from after it.
            in_time = self.tracked.records["as_of"][rows] < month_end
            in_time &= np.diff(whole.starts) == np.diff(history.starts)
            risk[churned] = np.where(in_time, self.risk(rows), np.nan)[churned]
            if len(lacking := np.flatnonzero(churned & np.isnan(risk))):
                risk[lacking] = model.score(history.take(lacking).until(day - 1), shard.rules, day - 1)["risk"]
        numbers = [pl.Series(name, rounded(name, found[name]), nan_to_null=True) for name in PUBLISHED]
        return _scored(numbers, model.version, reasons)


def _scored(numbers: list[pl.Series], version: str, reasons: pl.Series) -> pl.DataFrame:
    return pl.DataFrame([*numbers, pl.Series("model_version", [version]).new_from_index(0, len(reasons)), reasons])
