"""The jobs on files and frames."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any, Literal

import numpy as np
import pandas as pd

from ebbwatch.api.arguments import (
    Data,
    Day,
    Inputs,
    PathLike,
    day_from,
    listed,
    scratch_file,
    settings_from,
    table_from,
)
from ebbwatch.api.results import Clustering, Results, Training
from ebbwatch.models.clustering.attributes import Roles
from ebbwatch.streams.commands.cluster import cluster_table
from ebbwatch.streams.commands.run.job import risk_source, run_job
from ebbwatch.streams.commands.run.training import train_on_files
from ebbwatch.streams.results.training import require_a_model


def run(
    rentals: Inputs = None,
    usage: Inputs = None,
    *,
    as_of: Day | None = None,
    risk: bool = True,
    model: PathLike | None = None,
    **settings: Any,
) -> Results:
    """Turn rentals and prepaid usage into profiles, churn alerts, segments and risk, as `ebbwatch run` does.

    An input is a frame, a path or a list of them. `model` is a folder that `train` saved. Any setting,
    such as `alpha=3` or `column={"time": "date"}`, is a keyword.
    """
    merged = settings_from({"rentals": rentals, "usage": usage, **settings})
    source = risk_source(merged.rules, Path(model) if model else None, risk=risk)
    with scratch_file() as rejected:
        job = run_job(merged, None if as_of is None else day_from(as_of), source, rejected)
        return Results(job.results, rejected.read_bytes(), job.summary)


def train(
    rentals: Inputs = None, usage: Inputs = None, *, as_of: Day | None = None, stratify: bool = False, **settings: Any
) -> Training:
    """Fit each service's risk model and run the survival study, as `ebbwatch train` does on files."""
    merged = settings_from({"rentals": rentals, "usage": usage, **settings})
    with scratch_file() as rejected:
        trained = train_on_files(merged, None if as_of is None else day_from(as_of), rejected, stratify=stratify)
        require_a_model(trained)
        return Training(trained, rejected.read_bytes())


def cluster(
    table: Data | np.ndarray,
    k: int | None = None,
    *,
    method: Literal["kmeans", "diameter", "mip"] = "diameter",
    scale: Literal["robust", "minmax", "none"] = "robust",
    time_limit: float = 60,
    id_column: str | None = None,
    use: Sequence[str] = (),
    exclude: Sequence[str] = (),
    categorical: Sequence[str] = (),
    **settings: Any,
) -> Clustering:
    """Cluster the rows of any table, as `ebbwatch cluster` does. The labels keep a frame's index."""
    roles = Roles(id_column, listed(use), listed(exclude), listed(categorical))
    found = cluster_table(
        table_from(table), settings_from(settings), roles, k=k, method=method, scale=scale, time_limit=time_limit
    )
    return Clustering(found, table.index if isinstance(table, pd.DataFrame) else None)
