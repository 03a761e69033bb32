"""Clusters a table's attributes, and describes the result."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from ebbwatch.models.clustering.attributes import ClusterColumns, by_name
from ebbwatch.models.clustering.budget import Budget
from ebbwatch.models.clustering.choice import DIAMETER, SCATTER, Measure, choose_k
from ebbwatch.models.clustering.diameter import solve
from ebbwatch.models.clustering.elbow import ELBOW_KS
from ebbwatch.models.clustering.means import sum_of_squares
from ebbwatch.models.clustering.mip import require_small, solve_mip
from ebbwatch.models.clustering.partition import Labelling
from ebbwatch.models.clustering.predictiveness import DISTINGUISHING, predictiveness
from ebbwatch.models.clustering.scaling import Scale
from ebbwatch.models.clustering.space import Euclidean, Gower, Space
from ebbwatch.models.clustering.starts import compare_with_kmeans, solve_kmeans
from ebbwatch.models.errors import InputError

_LISTED_VALUES = 100
_ROWS_TO_CLIP = 100  # Fewer rows have no top 1%, and clipping would merge the two largest values.


class Method(NamedTuple):
    solve: Callable[[Space, int, Budget], Labelling]
    measure: Measure


METHODS = {
    "kmeans": Method(solve_kmeans, SCATTER),
    "diameter": Method(solve, DIAMETER),
    "mip": Method(solve_mip, DIAMETER),
}


@dataclass(frozen=True)
class Study:
    labels: pl.DataFrame
    predictiveness: pl.DataFrame
    summary: dict[str, Any]


def study(attributes: ClusterColumns, rows: int, method: str, k: int | None, scale: str, budget: Budget) -> Study:
    if k is not None and k > rows:
        raise InputError(f"--k {k} asks for more clusters than there are rows ({rows}). Lower it.")
    space, scaling = space_of(attributes.values, rows, scale)
    if method == "mip":
        require_small(space, k or ELBOW_KS[0])  # Before any time goes on choosing k.
    choice = None
    if k is None:
        k, choice = choose_k(space, METHODS[method].measure, budget)
    found = METHODS[method].solve(space, k, budget)
    scores = predictiveness(attributes.values, found.labels)
    summary = {
        "method": method,
        "k": k,
        "max_diameter": found.max_diameter,
        "lower_bound": found.lower_bound,
        "optimal": found.optimal,
        "gap": 0.0 if found.optimal else 1 - found.lower_bound / found.max_diameter,
        "sum_of_squares": sum_of_squares(space, space.labels_of_points(found.labels)),
        "rows": rows,
        "distinct_rows": len(space),
        "distance": space.name,
        "scale": scaling,
        "columns": {column.name: _kind(column) for column in attributes.values},
        "left_out": attributes.left_out,
        "k_choice": choice,
        "clusters": _clusters(found.labels, scores),
        "kmeans_comparison": compare_with_kmeans(space, k, found),
    }
    ids = [column.alias("id") if column.name == "cluster" else column for column in attributes.ids]
    return Study(pl.DataFrame([*ids, pl.Series("cluster", found.labels)]), scores, summary)


def space_of(values: pl.DataFrame, rows: int, scale: str) -> tuple[Space, dict[str, Any]]:
    """Euclidean for complete numbers. Otherwise Gower, which always divides a number by its range."""
    matrix = np.column_stack([_numbers(column) for column in by_name(values).values()] or [np.zeros(rows)])
    categorical = np.array([column.dtype == pl.String for column in values] or [False])
    mixed = categorical.any() or np.isnan(matrix).any()
    plain = mixed if scale == "none" else rows < _ROWS_TO_CLIP
    scaling: dict[str, Any] = {"kind": "minmax" if plain else scale}
    if scaling["kind"] != "none" and not categorical.all():
        numbers = matrix[:, ~categorical]
        bounds = Scale.fit(numbers, scaling["kind"])
        matrix[:, ~categorical] = np.where(np.isnan(numbers), np.nan, bounds.apply(numbers))
        names = [column.name for column in values if column.dtype != pl.String]
        scaling |= {"columns": names, "low": bounds.low[: len(names)], "high": bounds.high[: len(names)]}
    return Gower(matrix, categorical) if mixed else Euclidean(matrix), scaling


def _numbers(column: pl.Series) -> np.ndarray:
    codes = column.rank("dense") if column.dtype == pl.String else column.to_physical()
    return codes.cast(pl.Float64).to_numpy()


def _kind(column: pl.Series) -> str:
    return "category" if column.dtype == pl.String else "date" if column.dtype == pl.Date else "number"


def _clusters(labels: np.ndarray, scores: pl.DataFrame) -> list[dict[str, Any]]:
    strong = scores.filter(pl.col("predictiveness") > DISTINGUISHING)
    return [
        {
            "cluster": cluster,
            "size": size,
            "distinguished_by": strong.filter(cluster=cluster).drop("cluster").head(_LISTED_VALUES).to_dicts(),
        }
        for cluster, size in enumerate(np.bincount(labels).tolist())
    ]
