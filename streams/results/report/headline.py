"""The figures that open the report, and what puts them in doubt."""

import math
from collections.abc import Iterator
from typing import Any

import polars as pl

from ebbwatch.models.calendar import date_of
from ebbwatch.models.state.churn import NO_DAY
from ebbwatch.streams.results.findings import Findings

TREND_MONTHS = 3
MANY_OUTLIERS = 0.1


def headline_of(findings: Findings) -> dict[str, Any] | None:
    """The last closed month, beside the few before it. None until someone could have churned."""
    months = months_with_churn(findings)
    if months.is_empty():
        return None
    last, before = months.row(-1, named=True), months.head(-1).tail(TREND_MONTHS)
    earlier = before.select(pl.sum("churned", "opening")).row(0, named=True)
    return last | {
        "earlier_months": len(before),
        "earlier_rate": earlier["churned"] / earlier["opening"] if len(before) else None,
        "trend": _trend(last, earlier) if len(before) else None,
    }


def months_with_churn(findings: Findings) -> pl.DataFrame:
    """Leaves out a history's first alpha months, whose rate says nothing: no silence is long enough yet."""
    return findings.months.slice(findings.engine.shard.rules.alpha).drop_nulls("churn_rate")


def _trend(last: dict[str, int], earlier: dict[str, int]) -> str:
    """A difference within two standard errors is no trend."""
    pooled = min((last["churned"] + earlier["churned"]) / (last["opening"] + earlier["opening"]), 1)
    error = math.sqrt(pooled * (1 - pooled) * (1 / last["opening"] + 1 / earlier["opening"]))
    change = last["churned"] / last["opening"] - earlier["churned"] / earlier["opening"]
    return "no clear change from" if abs(change) <= 2 * error else "up from" if change > 0 else "down from"


def part_month(as_of: int) -> str | None:
    """Such as "1 day of September 2024", if the as-of day does not end its month."""
    day = date_of(as_of)
    if as_of == NO_DAY or date_of(as_of + 1).day == 1:
        return None
    return f"{day.day} day{'s' * (day.day > 1)} of {day:%B %Y}"


def warnings_of(findings: Findings) -> Iterator[str]:
    yield from findings.warnings
    months = months_with_churn(findings)
    if len(months) > 1 and (opening := months["opening"][-1]) * MANY_OUTLIERS < (outliers := months["outliers"][-2]):
        rate = f": without them it is {months['churned'][-1] / (opening - outliers):.1%}" if opening > outliers else ""
        yield (
            f"{outliers:,} of the {opening:,} in the base were outliers, too irregular to judge. "
            f"No silence counts as their churn, which lowers the rate{rate}."
        )
