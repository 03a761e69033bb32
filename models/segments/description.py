"""The paper's tables: who was left out, descriptive statistics, and each segment's size and means."""

from dataclasses import asdict
from typing import Any

import numpy as np
import polars as pl

from ebbwatch.models.segments.matrices import matrices_of
from ebbwatch.models.segments.model import PERIODICITY, SegmentModel

LEFT_OUT = {
    "no_purchases": "with no purchases",
    "length_0": "who bought on one day only",
    "monetary_0": "with Monetary 0",
}
_STATISTICS = ("min", "median", "mean", "max", "std")


def describe(model: SegmentModel, profiles: pl.DataFrame, lrfmp: np.ndarray) -> dict[str, Any]:
    """Plain data. `center` and the sums of squares are in scaled units; all else is in days and money.

    `lrfmp` has each profile's values as segments read them.
    """
    profiles = profiles.with_columns(periodicity=lrfmp[:, PERIODICITY])
    members = profiles.select("segment", "status", *model.features).drop_nulls("segment")
    leaving = pl.col("status").is_in(["at_risk", "churned"]).mean().alias("leaving")
    totals = members.group_by("segment").agg(pl.len(), leaving, pl.col(model.features).mean().round(6))
    by_id = totals.rows_by_key("segment", named=True, unique=True)
    return {
        "k": model.k,
        "model_version": model.version,
        "method": model.method,
        "features": model.features,
        "scale": {"kind": model.scaling, "low": model.scale.low, "high": model.scale.high},
        "segments": [
            {
                "id": segment.id,
                "name": segment.name,
                "size": own.get("len", 0),
                "center": segment.center,
                "signature": segment.signature,
                "action": segment.action,
                "means": {name: own.get(name) for name in model.features},
                "at_risk_or_churned": own.get("leaving"),
            }
            for segment in model.segments
            for own in [by_id.get(segment.id, {})]
        ],
        "one_time": asdict(model.one_time) | _one_time(profiles),
        "matrices": matrices_of(members),
        "segmented": len(members),
        "left_out": _left_out(profiles),
        "statistics": _statistics(members.select(model.features)),
        "elbow": [{"k": k, "sum_of_squares": cost * len(members)} for k, cost in model.elbow],
        "max_diameter": model.diameter if model.method == "diameter" else None,
        "notes": model.notes,
    }


def left_out_in_words(left_out: dict[str, int]) -> str:
    """
    >>> left_out_in_words({"no_purchases": 0, "length_0": 1200, "monetary_0": 3})
    '1,200 who bought on one day only, 3 with Monetary 0'
    """
    return ", ".join(f"{count:,} {LEFT_OUT[why]}" for why, count in left_out.items() if count) or "nobody"


def _one_time(profiles: pl.DataFrame) -> dict[str, float]:
    spend = pl.col("spend").sum().round(2)
    return profiles.lazy().filter(length=0).select(size=pl.len(), spend=spend).collect().row(0, named=True)


def _left_out(profiles: pl.DataFrame) -> dict[str, int]:
    """Each subscriber counts under the first reason that applies."""
    length = pl.col("length")
    return profiles.select(
        no_purchases=length.is_null().sum(),
        length_0=(length == 0).sum(),
        monetary_0=((length > 0) & (pl.col("monetary") == 0)).sum(),
    ).row(0, named=True)


def _statistics(values: pl.DataFrame) -> dict[str, dict[str, float | None]]:
    def figures(name: str) -> pl.Expr:
        column = pl.col(name).cast(pl.Float64)
        return pl.struct(**{figure: getattr(column, figure)().round(6) for figure in _STATISTICS}).alias(name)

    return values.select(map(figures, values.columns)).row(0, named=True)
