"""Writes every result file but `rejected.csv`, which whoever read the input writes."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Literal

import orjson
import polars as pl

from ebbwatch.models.engine.outputs import Outputs
from ebbwatch.streams.codecs.tables import write_csv
from ebbwatch.streams.memory import write_large
from ebbwatch.streams.results.report.page import write_report
from ebbwatch.streams.results.report.section import section_of
from ebbwatch.streams.results.result_set import ResultSet, output_table

FileFormat = Literal["csv", "parquet"]

TABLES: dict[str, Callable[[ResultSet], pl.DataFrame]] = {
    "profiles": ResultSet.profiles,
    "months": ResultSet.months,
    "cohorts": ResultSet.cohorts,
    "rules": ResultSet.rules,
}
OUTPUT_FILES = {"churn_alerts": "churn-alerts", "segment_changes": "segment-changes", "risk_alerts": "risk-alerts"}
"""For each field of `Outputs`, the name of its file and its topic."""
SEGMENTS, REJECTED, REPORT, TRIGGERS = "segments.json", "rejected.csv", "report.html", "retention-triggers"
_LINES_AT_ONCE = 1 << 14
RESULT_FILES = (
    *(f"{name}.{suffix}" for name in TABLES for suffix in ("csv", "parquet")),
    *(f"{name}.{suffix}" for name in (*OUTPUT_FILES.values(), TRIGGERS) for suffix in ("jsonl", "parquet")),
    *(SEGMENTS, REJECTED, REPORT),
)


def write_results(folder: Path, results: ResultSet, file_format: FileFormat = "csv") -> None:
    with ThreadPoolExecutor(2) as background:
        written = [
            background.submit(_write_output, results.outputs, field, folder / name, file_format)
            for field, name in OUTPUT_FILES.items()
        ]
        for name, table_of in TABLES.items():
            write = pl.DataFrame.write_parquet if file_format == "parquet" else write_csv
            written.append(background.submit(write, table_of(results), folder / f"{name}.{file_format}"))
        written.append(background.submit(_write_triggers, results, folder / TRIGGERS, file_format))
        (folder / SEGMENTS).write_bytes(orjson.dumps(results.segments(), option=orjson.OPT_INDENT_2) + b"\n")
        sections = [section_of(findings, results.outputs) for findings in results.services]
        write_report(folder / REPORT, sections, results.notice)
    for each in written:
        each.result()


def _write_triggers(results: ResultSet, stem: Path, file_format: FileFormat) -> None:
    if results.trigger_lines is None:
        return
    if file_format == "parquet":
        results.triggers().write_parquet(stem.with_suffix(".parquet"))
    else:
        stem.with_suffix(".jsonl").write_bytes(results.trigger_lines)


def _write_output(outputs: Outputs, field: str, stem: Path, file_format: FileFormat) -> None:
    if file_format == "parquet":
        output_table(outputs, field).write_parquet(stem.with_suffix(".parquet"))
        return
    parts = (part for rows in getattr(outputs, field) for part in rows.slices(_LINES_AT_ONCE))
    write_large(stem.with_suffix(".jsonl"), (part.json(b"\n").data for part in parts))
