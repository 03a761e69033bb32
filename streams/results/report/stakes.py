"""What is at stake in each group of subscribers: by segment, and by each attribute."""

from typing import Any

import polars as pl

from ebbwatch.streams.results.findings import Findings
from ebbwatch.streams.results.profiles import attributes_in
from ebbwatch.streams.results.report.charts import colour_of

MOST_ATTRIBUTES = 8
MOST_VALUES = 12

_RANK = ["revenue_at_risk", "high_risk", "at_risk", "size"]


class Stakes:
    """Without a risk model, `high_risk`, `revenue_30d` and `revenue_at_risk` sum to 0."""

    def __init__(self, findings: Findings) -> None:
        self._findings, revenue = findings, pl.concat(engine.scores.revenue() for engine in findings.engines)
        status = pl.col("status")
        self._table = findings.profiles.select(
            "high_risk",
            "spend",
            size=pl.lit(1),
            judged=~status.is_in(["outlier", "unused", "switched"]),
            at_risk=status == "at_risk",
            churned=status.is_in(["churned", "terminated"]),
        ).hstack(revenue)

    def total(self) -> dict[str, Any]:
        return self._table.sum().row(0, named=True)

    def by_segment(self) -> list[dict[str, Any]]:
        """Most at stake first. One-time buyers are a group too, and so are those in none, whose `value` is None."""
        found = self._findings.segments
        groups = {group["name"]: group for group in [*found["segments"], *filter(None, [found.get("one_time")])]}
        return [
            row | {"action": group.get("action"), "means": group.get("means"), "colour": colour_of(group.get("id"))}
            for row in self._by(self._findings.profiles["segment_name"]).to_dicts()
            for group in [groups.get(row["value"], {})]
        ]

    def by_attribute(self) -> list[dict[str, Any]]:
        """Leaves out an attribute whose values are mostly one subscriber's own, as e-mail addresses are."""
        profiles = self._findings.profiles
        tables = [(name, self._by(profiles[name])) for name in sorted(attributes_in(profiles))]
        shared = [(name, table) for name, table in tables if 1 < len(table) < 2 * (table["size"] > 1).sum()]
        return [
            {"name": name, "rows": table.head(MOST_VALUES).to_dicts(), "more": max(len(table) - MOST_VALUES, 0)}
            for name, table in sorted(shared, key=lambda named: len(named[1]) > MOST_VALUES)[:MOST_ATTRIBUTES]
        ]

    def _by(self, values: pl.Series) -> pl.DataFrame:
        groups = self._table.group_by(values.alias("value")).agg(pl.all().sum())
        return groups.sort([*_RANK, "value"], descending=[*[True] * len(_RANK), False])
