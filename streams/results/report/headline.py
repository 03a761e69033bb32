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
    months = months_with_churn(findings).tail(TREND_MONTHS + 1)
    if months.is_empty():
        return None
    last = months.row(-1, named=True)
    has_many_outliers = last["judged"] < (1 - MANY_OUTLIERS) * last["opening"]
    return last | {
        "earlier_months": len(months) - 1,
        "has_many_outliers": has_many_outliers,
        "trend": _trend(months["churned"], months["opening"]),
        "judged_trend": _trend(months["churned"], months["judged"]),
    }


def months_with_churn(findings: Findings) -> pl.DataFrame:
    """Leaves out a history's first alpha months, whose rate says nothing: no silence is long enough yet."""
    months = findings.months.with_columns(judged=pl.col("opening") - pl.col("outliers").shift(fill_value=0))
    return months.slice(findings.engine.shard.rules.alpha).drop_nulls("churn_rate")


def _trend(churned: pl.Series, bases: pl.Series) -> str | None:
    """The last month's rate against that of the others. A difference within two standard errors is no trend."""
    base, earlier_base = bases[-1], sum(bases[:-1])
    if not base or not earlier_base:
        return None
    earlier, pooled = sum(churned[:-1]) / earlier_base, min(sum(churned) / sum(bases), 1)
    change, error = churned[-1] / base - earlier, math.sqrt(pooled * (1 - pooled) * (1 / base + 1 / earlier_base))
    direction = "no clear change" if abs(change) <= 2 * error else "up" if change > 0 else "down"
    return f"{direction} from {earlier:.1%}"


def part_month(as_of: int) -> str | None:
    """Such as "1 day of September 2024", if the as-of day does not end its month."""
    day = date_of(as_of)
    if as_of == NO_DAY or date_of(as_of + 1).day == 1:
        return None
    return f"{day.day} day{'s' * (day.day > 1)} of {day:%B %Y}"


def warnings_of(findings: Findings) -> Iterator[str]:
    yield from findings.warnings
    if (last := headline_of(findings)) and last["has_many_outliers"]:
        yield (
            f"{last['opening'] - last['judged']:,} of the {last['opening']:,} in the base were outliers, too irregular "
            "to judge. No silence counts as their churn, so go by the rate among those judged."
        )
