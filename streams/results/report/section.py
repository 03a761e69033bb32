"""One service's part of the report, as plain data. Its size does not grow with the base."""

from typing import Any

import polars as pl

from ebbwatch.models.calendar import date_of
from ebbwatch.models.engine.outputs import Outputs
from ebbwatch.models.events.kinds import Service
from ebbwatch.models.genres.counts import EVERYONE
from ebbwatch.models.segments.description import left_out_in_words
from ebbwatch.models.state.churn import NO_DAY
from ebbwatch.streams.results.findings import Findings
from ebbwatch.streams.results.report.charts import colour_of, flows, rule_graph, statuses_by_month
from ebbwatch.streams.results.report.risk import risk_section

WORDS = {Service.VOD: ("Video on demand", "rentals"), Service.PREPAID: ("Prepaid", "recharges")}
FEATURES = {
    "length": ("Days from the first purchase to the last", " days", 0),
    "recency": ("Days since the last purchase", " days", 0),
    "frequency": ("Number of purchases", "", 1),
    "monetary": ("Mean price of a purchase", "", 2),
    "periodicity": ("Deviation of the days between purchases", " days", 1),
}
"""Each one's meaning, unit and decimals."""


def section_of(findings: Findings, outputs: Outputs) -> dict[str, Any]:
    engine, service = findings.engine, findings.service
    title, purchase_word = WORDS[service]
    rules, as_of = engine.shard.rules, engine.shard.as_of
    return {
        "service": service.value,
        "title": title,
        "as_of": None if as_of == NO_DAY else str(date_of(as_of)),
        "alpha": rules.alpha,
        "max_beta": rules.max_beta,
        "subscribers": len(findings.profiles),
        "purchases": findings.profiles["frequency"].sum(),
        "purchase_word": purchase_word,
        "statuses": findings.statuses,
        "returns": _returns(_of_service(outputs.churn_alerts, service, "id", "type", "retracts")),
        "by_month": statuses_by_month([each.shard for each in findings.engines]),
        "segments": _segments(findings, outputs) if engine.segment_model else None,
        "why_no_segments": findings.why_no_segments,
        "genres": [
            {"name": name, "colour": colour_of(None if group == EVERYONE else int(group))}
            | rule_graph(engine.genre_model.groups[group], engine.genre_model.top_genres)
            for group, name in findings.group_names.items()
        ],
        "risk": risk_section(findings),
        "remarks": findings.remarks,
    }


def _segments(findings: Findings, outputs: Outputs) -> dict[str, Any]:
    found = findings.segments
    changes = _of_service(outputs.segment_changes, findings.service, "from", "to", "day")
    curve = found["elbow"]
    return found | {
        "segments": [segment | {"colour": colour_of(segment["id"])} for segment in found["segments"]],
        "features": [
            {"name": name, "title": name.title(), "statistics": found["statistics"][name]}
            | dict(zip(("meaning", "unit", "decimals"), FEATURES[name], strict=True))
            for name in found["features"]
        ],
        "left_out_text": left_out_in_words(found["left_out"]),
        "flows": flows(changes, {segment["id"]: segment["name"] for segment in found["segments"]}),
        "elbow": {
            "ks": [at["k"] for at in curve],
            "costs": [at["sum_of_squares"] for at in curve],
            "k": found["k"],
        },
    }


def _of_service(frames: list[pl.DataFrame], service: Service, *columns: str) -> pl.LazyFrame | None:
    own = [frame.lazy().filter(service=service.value).select(columns) for frame in frames]
    return pl.concat(own, how="vertical_relaxed") if own else None


def _returns(alerts: pl.LazyFrame | None) -> int:
    if alerts is None:
        return 0
    retracted = alerts.select(id="retracts").drop_nulls()
    return alerts.filter(type="reactivated").join(retracted, "id", "anti").select(pl.len()).collect().item()
