"""One service's part of the report, as plain data. Its size does not grow with the base."""

from typing import Any

import polars as pl

from ebbwatch.models.calendar import date_of
from ebbwatch.models.engine.outputs import Outputs
from ebbwatch.models.events.kinds import Service
from ebbwatch.models.genres.counts import EVERYONE
from ebbwatch.models.genres.offers import offers_of
from ebbwatch.models.state.churn import NO_DAY
from ebbwatch.models.triggers.results import results_of
from ebbwatch.streams.results.findings import Findings
from ebbwatch.streams.results.report.charts import by_month, cohort_shares, colour_of, flows, rule_graph
from ebbwatch.streams.results.report.headline import headline_of, months_with_churn, part_month, warnings_of
from ebbwatch.streams.results.report.risk import risk_section
from ebbwatch.streams.results.report.stakes import Stakes

_CHANGES_AT_ONCE = 1 << 17
WORDS = {Service.VOD: ("Video on demand", "rental"), Service.PREPAID: ("Prepaid", "recharge")}


def section_of(findings: Findings, outputs: Outputs) -> dict[str, Any]:
    engine, service, stakes = findings.engine, findings.service, Stakes(findings)
    title, purchase = WORDS[service]
    as_of = engine.shard.as_of
    return {
        "service": service.value,
        "title": title,
        "purchase": purchase,
        "as_of": None if as_of == NO_DAY else str(date_of(as_of)),
        "part_month": part_month(as_of),
        "rules": engine.shard.rules,
        "warnings": list(warnings_of(findings)),
        "headline": headline_of(findings),
        "events": findings.events,
        "purchases": findings.profiles["frequency"].sum(),
        "statuses": findings.statuses,
        "total": stakes.total(),
        "groups": stakes.by_segment(),
        "attributes": stakes.by_attribute(),
        "months": by_month(findings.months),
        "movements": by_month(findings.months.slice(1)),
        "churn_rates": by_month(months_with_churn(findings).select("month", "churn_rate", "judged_churn_rate")),
        "cohorts": cohort_shares(findings.cohorts),
        "segments": _segments(findings, outputs) if engine.segment_model else None,
        "why_no_segments": findings.why_no_segments,
        "genres": _genres(findings),
        "campaigns": results_of(findings.engines),
        "risk": risk_section(findings),
        "remarks": findings.remarks,
    }


def _segments(findings: Findings, outputs: Outputs) -> dict[str, Any]:
    found, service = findings.segments, findings.service.value
    parts = (part for rows in outputs.segment_changes for part in rows.slices(_CHANGES_AT_ONCE))
    changes = [part.frame("service", "from", "to", "day").filter(service=service).drop("service") for part in parts]
    names = {segment["id"]: segment["name"] for segment in found["segments"]}
    return found | {
        "names": names,
        "colours": {id_: colour_of(id_) for id_ in names},
        "flows": flows(pl.concat(changes, how="vertical_relaxed").lazy(), names) if changes else None,
        "elbow": {
            "ks": [at["k"] for at in found["elbow"]],
            "costs": [at["sum_of_squares"] for at in found["elbow"]],
            "k": found["k"],
        },
    }


def _genres(findings: Findings) -> list[dict[str, Any]]:
    model = findings.engine.genre_model
    sizes = {EVERYONE: len(findings.profiles)} | {
        str(each["id"]): each["size"] for each in findings.segments["segments"]
    }
    present = findings.profiles.select("status", "segment", "suggested_genres")
    present = present.filter(~pl.col("status").is_in(["terminated", "switched"]))
    return [
        {"name": name, "colour": colour_of(None if group == EVERYONE else int(group))}
        | {"offers": offers_of(present, group)}
        | rule_graph(model.groups[group], model.top_genres, sizes[group])
        for group, name in findings.group_names.items()
    ]
