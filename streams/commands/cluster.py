"""Split the rows of any table into clusters."""

import json
import time
from pathlib import Path

from ebbwatch.models.clustering.attributes import Roles, attributes_of
from ebbwatch.models.clustering.budget import Budget
from ebbwatch.models.clustering.study import METHODS, Study, study
from ebbwatch.models.errors import InputError
from ebbwatch.streams.codecs.tables import write_csv
from ebbwatch.streams.inputs.any_table import read_table
from ebbwatch.streams.settings.inputs import Frame, Input, TableOptions

FILES = LABELS, PREDICTIVENESS, SUMMARY = "labels.csv", "predictiveness.csv", "summary.json"
SCALES = ("robust", "minmax", "none")
MAX_SECONDS = 1_000_000


def cluster_table(
    table: Input, options: TableOptions, roles: Roles, *, k: int | None, method: str, scale: str, time_limit: float
) -> Study:
    if not 0 <= time_limit <= MAX_SECONDS:
        raise InputError(f"--time-limit: give from 0 to {MAX_SECONDS:,} seconds")
    if k is not None and k < 1:
        raise InputError("--k: give 1 or more")
    if method not in METHODS or scale not in SCALES:
        raise InputError(f"a method is one of {', '.join(METHODS)}, and a scale one of {', '.join(SCALES)}")
    rows = read_table(table, options)
    deadline = time.monotonic() + time_limit
    budget = Budget(seconds_left=lambda: deadline - time.monotonic())
    try:
        return study(attributes_of(rows, roles), len(rows), method, k, scale, budget)
    except InputError as error:
        raise InputError(f"{table.name if isinstance(table, Frame) else table}: {error}") from None


def write_clusters(folder: Path, found: Study) -> None:
    write_csv(found.labels, folder / LABELS)
    write_csv(found.predictiveness, folder / PREDICTIVENESS)
    (folder / SUMMARY).write_text(json.dumps(found.summary, indent=2, ensure_ascii=False) + "\n", "utf-8")
