"""What the API returns. Each table has the columns of the result file of its name."""

from collections.abc import Sequence
from functools import cache, cached_property
from pathlib import Path
from typing import Any, get_args

import pandas as pd
import polars as pl

from ebbwatch.api.arguments import PathLike
from ebbwatch.models.clustering.account import account
from ebbwatch.models.clustering.study import Study
from ebbwatch.models.engine.outputs import Outputs
from ebbwatch.models.errors import InputError
from ebbwatch.streams.commands.cluster import FILES, write_clusters
from ebbwatch.streams.inputs.rejects import COLUMNS
from ebbwatch.streams.results.folder import results_folder
from ebbwatch.streams.results.result_set import ResultSet, output_table
from ebbwatch.streams.results.training import TRAINING_FILES, Trained, write_training
from ebbwatch.streams.results.write import REJECTED, RESULT_FILES, FileFormat, write_results


def to_pandas(table: pl.DataFrame) -> pd.DataFrame:
    """A column of lists holds Python lists, as it does when pandas reads the JSON file."""
    frame = table.to_pandas()
    for column in table.select(pl.selectors.list()):
        frame[column.name] = pd.Series(column.to_list(), dtype=object)
    return frame


def output_frame(outputs: Outputs, field: str) -> pd.DataFrame:
    return to_pandas(output_table(outputs, field)) if getattr(outputs, field) else _no_outputs(field).copy()


@cache
def _no_outputs(field: str) -> pd.DataFrame:
    """Most steps of an `Engine` give none, and making a frame costs more than such a step."""
    return to_pandas(output_table(Outputs.empty(), field))


def rejected_rows(csv: bytes) -> pd.DataFrame:
    """`rejected.csv` as a frame. It is empty if there is no such file."""
    return (pl.read_csv(csv, schema=COLUMNS, ignore_errors=True) if csv else pl.DataFrame(schema=COLUMNS)).to_pandas()


class Results:
    """What `run` or an export found. Printing it gives the command's summary."""

    def __init__(self, found: ResultSet, rejected: bytes, summary: str) -> None:
        self._found, self._rejected, self._summary = found, rejected, summary

    def __repr__(self) -> str:
        return self._summary

    @cached_property
    def profiles(self) -> pd.DataFrame:
        return to_pandas(self._found.profiles())

    @cached_property
    def alerts(self) -> pd.DataFrame:
        """The churn alerts, history included."""
        return output_frame(self._found.outputs, "churn_alerts")

    @cached_property
    def risk_alerts(self) -> pd.DataFrame:
        return output_frame(self._found.outputs, "risk_alerts")

    @cached_property
    def segment_changes(self) -> pd.DataFrame:
        return output_frame(self._found.outputs, "segment_changes")

    @cached_property
    def triggers(self) -> pd.DataFrame:
        """With their cancellations. Only an export has any."""
        return to_pandas(self._found.triggers())

    @cached_property
    def segments(self) -> pd.DataFrame:
        """A row for each service and segment of `segments.json`."""
        by_service = self._found.segments()
        rows = [{"service": name} | each for name, found in by_service.items() for each in found["segments"]]
        return pd.DataFrame(rows, columns=None if rows else ["service", "id", "name", "size", "action"])

    @cached_property
    def rules(self) -> pd.DataFrame:
        return to_pandas(self._found.rules())

    @cached_property
    def months(self) -> pd.DataFrame:
        return to_pandas(self._found.months())

    @cached_property
    def cohorts(self) -> pd.DataFrame:
        return to_pandas(self._found.cohorts())

    @cached_property
    def rejected(self) -> pd.DataFrame:
        return rejected_rows(self._rejected)

    def save(self, out: PathLike, format: FileFormat = "csv") -> None:
        """Write the files of `ebbwatch run`, with the report, into the folder `out`."""
        if format not in get_args(FileFormat):
            raise InputError(f"format is csv or parquet, not {format!r}")
        with results_folder(Path(out), RESULT_FILES) as folder:
            write_results(folder, self._found, format)
            (folder / REJECTED).write_bytes(self._rejected)


class Training:
    """What `train` fitted. Printing it gives the command's summary."""

    def __init__(self, trained: Sequence[Trained], rejected: bytes) -> None:
        self._trained, self._rejected = trained, rejected

    def __repr__(self) -> str:
        return "\n".join(line for each in self._trained for line in each.summary())

    @property
    def metrics(self) -> dict[str, dict[str, Any]]:
        """By service, as in `metrics.json`."""
        return {each.findings.service.value: each.metrics() for each in self._trained}

    def save(self, out: PathLike) -> None:
        """Write the files of `ebbwatch train`. `run` and `Engine` take the folder as their `model`."""
        with results_folder(Path(out), TRAINING_FILES) as folder:
            write_training(folder, self._trained)
            (folder / REJECTED).write_bytes(self._rejected)


class Clustering:
    """What `cluster` found. Printing it gives the command's summary."""

    def __init__(self, found: Study, index: pd.Index | None) -> None:
        self._found = found
        self.labels: pd.DataFrame = to_pandas(found.labels)
        self.predictiveness: pd.DataFrame = to_pandas(found.predictiveness)
        self.summary: dict[str, Any] = found.summary
        if index is not None and len(index) == len(self.labels):
            self.labels.index = index

    def __repr__(self) -> str:
        return account(self.summary)

    def save(self, out: PathLike) -> None:
        """Write the files of `ebbwatch cluster`."""
        with results_folder(Path(out), FILES) as folder:
            write_clusters(folder, self._found)
