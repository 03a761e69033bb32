"""What today's forecasts add up to, and how the model compares with its baselines, in figures and in words."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import polars as pl

from ebbwatch.models.calendar import date_of
from ebbwatch.models.risk.flag_quality import Flagging, ratio
from ebbwatch.models.risk.flags import FEWEST, MOST, is_current
from ebbwatch.models.risk.scored import PUBLISHED
from ebbwatch.models.risk.succession import STALE
from ebbwatch.models.state.churn import Status
from ebbwatch.streams.results.findings import Findings

NO_FORECAST = "This model is from an earlier release, and gives no forecast of value. Train again to get one."
NOISE = 0.01


def outlook_of(findings: Findings) -> dict[str, Any] | None:
    """Precision and recall are what today's own risks imply, so they describe the people who are scored today."""
    revenue = pl.concat(engine.scores.revenue() for engine in findings.engines)
    columns = pl.col("status", "days_silent", "high_risk", *PUBLISHED)
    people = findings.profiles.select(columns, *revenue).drop_nulls("risk_90d")
    if people.is_empty():
        return None
    status = people["status"].replace_strict({each.name.lower(): each.value for each in Status}).to_numpy()
    current = people.filter(is_current(status, people["days_silent"].to_numpy()))
    flagged, silence, risk, at_risk = (
        current[name].to_numpy() for name in ("high_risk", "days_silent", "risk_90d", "value_at_risk")
    )
    totals = people.select(pl.col("value_90d", "value_365d", "revenue_30d", "revenue_at_risk").sum().round(2))
    return totals.row(0, named=True) | {
        "forecasts": len(people),
        "falling_silent": round(risk.sum()),
        "flags": Flagging(flagged, silence, at_risk / np.maximum(risk, 1e-6), risk).quality(risk),
        "recall_of_everyone": ratio(risk[flagged].sum(), people["risk_90d"].to_numpy().sum()),
        "misfit": _misfit(findings, flagged),
    }


def _misfit(findings: Findings, flagged: np.ndarray) -> str | None:
    """A stored model's thresholds suit the subscribers that it was trained on."""
    model, count = findings.engine.scores.model, flagged.sum()
    if not model or model.trained_through == findings.engine.shard.as_of or not len(flagged):
        return None
    if FEWEST / STALE <= count / len(flagged) <= MOST * STALE:
        return None
    amount = "many" if count > MOST * len(flagged) else "few"
    return f"That is unusually {amount}. If the base has changed since {date_of(model.trained_through)}, train again."


def outlook_in_words(findings: Findings) -> Iterator[str]:
    if not (today := outlook_of(findings)):
        risk, flagged = findings.profiles["risk"], findings.profiles["high_risk"]
        yield f"Risk: {risk.count():,} scored, and {flagged.sum():,} flagged. {NO_FORECAST}"
        return
    flags = today["flags"]["model"]
    yield (
        f"Risk: {today['forecasts']:,} scored. Of {today['flags']['current']:,} current subscribers, "
        f"about {today['falling_silent']:,} will have no usage in the next 90 days."
    )
    expected = (
        f", with an expected precision of {flags['precision']:.0%} and recall of {flags['recall']:.0%}"
        if flags["flagged"]
        else ""
    )
    yield f"High risk: {flags['flagged']:,} flagged{expected}. {today['misfit'] or ''}".strip()
    if today["revenue_30d"]:
        yield f"Revenue at risk: {today['revenue_at_risk']:,.0f} of the last 30 days' {today['revenue_30d']:,.0f}."


def compared(model: float | None, baseline: float | None) -> str:
    """For a figure in which more is better.

    >>> compared(0.78, 0.77), compared(0.8, 0.7), compared(0.6, 0.7)
    ('about as good as', 'better than', 'worse than')
    """
    if model is None or baseline is None:
        return "not comparable with"
    lead = round(model - baseline, 6)
    return "better than" if lead > NOISE else "worse than" if lead < -NOISE else "about as good as"
