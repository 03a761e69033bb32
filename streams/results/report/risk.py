"""The risk part of a service's section, as plain data for `risk.html.j2`."""

from typing import Any

import polars as pl

from ebbwatch.models.calendar import date_of
from ebbwatch.streams.results.findings import Findings
from ebbwatch.streams.results.report.charts import colour_of

DESIGNS = {"blend": "Blend of the two", "boosted": "Gradient-boosted trees", "neural": "Neural network"}
FEWEST_EXPOSED = 10


def risk_section(findings: Findings, study: list[dict[str, Any]] | None = None) -> dict[str, Any] | None:
    """`study` is that of `train`. There is no section if there is neither a model nor a study."""
    model = findings.engine.scores.model
    if not model and not study:
        return None
    return {
        "model": model
        and {
            "version": model.version,
            "trained_through": str(date_of(model.trained_through)),
            "high_risk": model.high_risk,
            "now": _outlook(findings.profiles, model.high_risk),
            "test": model.evaluation,
            "designs": DESIGNS,
        },
        "study": [result | {"curves": _curves(result)} for result in study or []],
    }


def _outlook(profiles: pl.DataFrame, high_risk: float) -> dict[str, Any]:
    """Monthly spend is the mean since the first purchase, over at least one month."""
    days = (pl.col("length") + pl.col("recency")).clip(lower_bound=30)
    spend, risk = pl.col("monetary") * pl.col("frequency") * 30 / days, pl.col("risk")
    return (
        profiles.lazy()
        .drop_nulls("risk")
        .select(
            scored=pl.len(),
            high=(risk >= high_risk).sum(),
            expected=risk.sum(),
            revenue=spend.sum(),
            revenue_at_risk=(spend * risk).sum(),
        )
        .collect()
        .row(0, named=True)
    )


def _curves(result: dict[str, Any]) -> list[dict[str, Any]]:
    """Months in which only a handful were followed are left undrawn."""
    groups = [("everyone", "#1c2733", result["overall"])]
    groups += [(curve["name"], colour_of(curve["id"]), curve) for curve in result["by_segment"]]
    return [
        {
            "name": name,
            "colour": colour,
            "points": [
                (month, survival, hazard)
                for month, (exposed, survival, hazard) in enumerate(
                    zip(curve["exposed"], curve["survival"], curve["hazard"], strict=True), 1
                )
                if exposed >= FEWEST_EXPOSED
            ],
        }
        for name, colour, curve in groups
    ]
