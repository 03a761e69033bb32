"""Keeps each subscriber's scores current, and finds who has just been flagged as high risk."""

from typing import TYPE_CHECKING

import numpy as np
import polars as pl

from ebbwatch.models.calendar import last_closed_month, last_day_of
from ebbwatch.models.engine.explained import Explained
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
        numbers = (pl.Series(name, self.of(name, rows), nan_to_null=True) for name in PUBLISHED)
        return [*numbers, pl.Series("high_risk", self.is_high(rows))]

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
        return self.explained(rows).frame()

    def explained(self, rows: np.ndarray) -> Explained:
        """For these subscribers as they stand."""
        shard, model, parts = self._shard, self.model, []
        if model is None:
            return Explained.scattered(shard.service, len(rows))
        for block in shard.blocks(np.arange(len(rows))):
            numbers = np.array([self.of(name, rows[block]) for name in PUBLISHED])
            reasons = model.reasons(shard.history(rows[block]), shard.rules, shard.as_of)
            parts.append((block, Explained(numbers, model.version, np.ones(len(block), bool), reasons)))
        return Explained.scattered(shard.service, len(rows), parts)

    def of_alerts(self, alerts: np.ndarray) -> Explained | None:
        """For churn alerts, each from what was known in its month.

        Only the last closed month and the open one get any, and only from a model that has learned
        from no later month. Call it before `refresh`: `churned` carries the last risk before.
        """
        shard, model = self._shard, self.model
        if model is None:
            return None
        closed = last_closed_month(shard.as_of)
        months = np.where(alerts["retracted"], -1, alerts["month"])
        parts = [
            (block, self._of_month(model, alerts.take(block), last_day_of(month)))
            for month in range(max(closed, last_closed_month(model.trained_through)), closed + 2)
            for block in shard.blocks((months == month).nonzero()[0])
        ]
        return Explained.scattered(shard.service, len(alerts), parts) if parts else None

    def _of_month(self, model: "RiskModel", alerts: np.ndarray, month_end: int) -> Explained:
        shard, day, rows = self._shard, min(month_end, self._shard.as_of), alerts["row"]
        whole = shard.history(rows)
        has_later = max(whole.entries["day"].max(initial=0), whole.ended.max()) > month_end
        history = whole.until(month_end) if has_later else whole
        found, reasons = model.explain(history, shard.rules, day)
        risk = found["risk"]
        if (churned := alerts["type"] == AlertType.CHURNED).any():
            # The stored risk will not do if it was made after the month, or has seen an event from after it.
            in_time = self.tracked.records["as_of"][rows] < month_end
            in_time &= np.diff(whole.starts) == np.diff(history.starts)
            risk[churned] = np.where(in_time, self.risk(rows), np.nan)[churned]
            if len(lacking := np.flatnonzero(churned & np.isnan(risk))):
                risk[lacking] = model.score(history.take(lacking).until(day - 1), shard.rules, day - 1)["risk"]
        numbers = np.array([rounded(name, found[name]) for name in PUBLISHED])
        return Explained(numbers, model.version, np.ones(len(rows), bool), reasons)
