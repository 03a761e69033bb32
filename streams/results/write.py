"""Writes every result file but `rejected.csv`, which whoever read the input writes."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import orjson
import polars as pl

from ebbwatch.models.engine.engine import Engine
from ebbwatch.models.engine.outputs import Outputs
from ebbwatch.models.events.kinds import Service
from ebbwatch.models.rules import Rules
from ebbwatch.models.state.shard import Shard
from ebbwatch.streams.codecs.tables import write_csv
from ebbwatch.streams.results.findings import Findings
from ebbwatch.streams.results.report.page import write_report
from ebbwatch.streams.results.report.section import section_of

OUTPUT_FILES = {
    "churn_alerts": "churn-alerts.jsonl",
    "segment_changes": "segment-changes.jsonl",
    "risk_alerts": "risk-alerts.jsonl",
}
REJECTED, REPORT = "rejected.csv", "report.html"
RESULT_FILES = ("profiles.csv", *OUTPUT_FILES.values(), "segments.json", "rules.csv", REJECTED, REPORT)

_RULE_COLUMNS = pl.Schema(
    {
        **dict.fromkeys(("segment", "antecedent", "consequent"), pl.String()),
        **dict.fromkeys(("support", "confidence", "lift"), pl.Float64()),
        **dict.fromkeys(("segment_name", "service"), pl.String()),
    }
)


def write_results(folder: Path, services: Sequence[Findings], outputs: Outputs, notice: str = "") -> None:
    """`outputs` holds those of all services. `notice` stands under the report's title."""
    with ThreadPoolExecutor(1) as background:
        written = [
            background.submit(_write_lines, getattr(outputs, name), folder / file)
            for name, file in OUTPUT_FILES.items()
        ]
        _write_profiles(services, folder / "profiles.csv")
        segments = {findings.service.value: findings.segments for findings in services}
        (folder / "segments.json").write_bytes(orjson.dumps(segments, option=orjson.OPT_INDENT_2) + b"\n")
        write_csv(_rules(services), folder / "rules.csv")
        write_report(folder / REPORT, [section_of(findings, outputs) for findings in services], notice)
    for each in written:
        each.result()


def _write_lines(frames: Sequence[pl.DataFrame], path: Path) -> None:
    with path.open("wb") as file:
        for frame in frames:
            frame.write_ndjson(file)


def _write_profiles(services: Sequence[Findings], path: Path) -> None:
    frames = [findings.profiles for findings in services] or [
        Engine(Shard(Service.VOD, Rules.model_validate({}))).profiles()
    ]
    write_csv(pl.concat(frames), path)


def _rules(services: Sequence[Findings]) -> pl.DataFrame:
    rows = [
        (group, "|".join(rule.antecedent), *rule[1:], findings.group_names[group], findings.service.value)
        for findings in services
        for group in findings.group_names
        for rule in findings.engine.genre_model.groups[group].rules
    ]
    return pl.DataFrame(rows, _RULE_COLUMNS, orient="row")
