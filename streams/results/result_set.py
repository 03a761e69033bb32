"""All that a run or an export found, as tables. The result files and the Python API both show these."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import polars as pl

from ebbwatch.models.engine.engine import Engine
from ebbwatch.models.engine.outputs import Outputs
from ebbwatch.models.events.kinds import Service
from ebbwatch.models.messages import column_types
from ebbwatch.models.rules import Rules
from ebbwatch.models.state.shard import Shard
from ebbwatch.streams.results.findings import Findings

_FRAME_ROWS = 1 << 16
_RULE_COLUMNS = pl.Schema(
    {
        **dict.fromkeys(("segment", "antecedent", "consequent"), pl.String()),
        **dict.fromkeys(("support", "confidence", "lift"), pl.Float64()),
        **dict.fromkeys(("segment_name", "service"), pl.String()),
    }
)


@dataclass(frozen=True)
class ResultSet:
    services: Sequence[Findings]
    outputs: Outputs  # of all services
    notice: str = ""  # stands under the report's title
    trigger_lines: bytes | None = None  # of a live namespace: its triggers and cancellations, as JSON lines

    def triggers(self) -> pl.DataFrame:
        """A cancellation leaves the columns of a trigger empty, and the other way round. Attributes are JSON text."""
        tables = [pl.DataFrame(schema=column_types("retention-triggers"))]
        if self.trigger_lines:
            table = pl.read_ndjson(self.trigger_lines, infer_schema_length=None)
            tables.append(table.with_columns(pl.selectors.struct().struct.json_encode()))
        return pl.concat(tables, how="diagonal_relaxed")

    def profiles(self) -> pl.DataFrame:
        return pl.concat([findings.profiles for findings in self._services_or_empty()], how="diagonal_relaxed")

    def months(self) -> pl.DataFrame:
        return pl.concat(findings.months for findings in self._services_or_empty())

    def cohorts(self) -> pl.DataFrame:
        return pl.concat(findings.cohorts for findings in self._services_or_empty())

    def segments(self) -> dict[str, dict[str, Any]]:
        return {findings.service.value: findings.segments for findings in self.services}

    def rules(self) -> pl.DataFrame:
        rows = [
            (group, "|".join(rule.antecedent), *rule[1:], findings.group_names[group], findings.service.value)
            for findings in self.services
            for group in findings.group_names
            for rule in findings.engine.genre_model.groups[group].rules
        ]
        return pl.DataFrame(rows, _RULE_COLUMNS, orient="row")

    def _services_or_empty(self) -> Sequence[Findings]:
        """A service without subscribers still gives each table its columns."""
        return self.services or [Findings([Engine(Shard(Service.VOD, Rules.model_validate({})))])]


def output_table(outputs: Outputs, field: str) -> pl.DataFrame:
    """One topic's records, with the same column types whether they came from an engine or from Kafka."""
    no_rows = pl.DataFrame(schema=column_types(field.replace("_", "-")))
    frames = [part.frame() for rows in getattr(outputs, field) for part in rows.slices(_FRAME_ROWS)]
    return pl.concat([*(frame.clear() for frame in frames[:1]), no_rows, *frames], how="diagonal_relaxed")
