"""The predictiveness score: the share of the rows with some value of an attribute that one cluster holds."""

from typing import Any

import numpy as np
import polars as pl

from ebbwatch.models.clustering.attributes import by_name

DISTINGUISHING = 0.75
MISSING = "(missing)"
_BINS = 5
_UNBINNED_VALUES = 10
_SCHEMA = pl.Schema(
    {
        "cluster": pl.Int64,
        "attribute": pl.String,
        "value": pl.String,
        "rows": pl.Int64,
        "predictiveness": pl.Float64,
        "lift": pl.Float64,
    }
)


def predictiveness(attributes: pl.DataFrame, labels: np.ndarray) -> pl.DataFrame:
    """P(cluster | attribute has this value), for each value and each cluster that holds it.

    `rows` counts those with the value in the cluster, and `lift` is the score over the cluster's share of
    all rows. Within a cluster, the values that bring it most rows beyond its share come first.

    >>> table = pl.DataFrame({"plan": ["gold", "gold", "basic", "gold", "gold"]})
    >>> predictiveness(table, np.array([0, 0, 1, 0, 1])).select("cluster", "value", "predictiveness").rows()
    [(0, 'gold', 0.75), (1, 'basic', 1.0), (1, 'gold', 0.25)]
    """
    parts = (_scores(name, column, labels) for name, column in by_name(attributes).items())
    scores = pl.concat([pl.DataFrame(schema=_SCHEMA), *parts])
    surplus = pl.col("rows") * (1 - 1 / pl.col("lift"))
    return scores.sort("cluster", -surplus, "attribute", "value")


def _scores(name: str, column: pl.Series, labels: np.ndarray) -> pl.DataFrame:
    rows = pl.col("rows")
    score = rows / rows.sum().over("value")
    return (
        pl.DataFrame({"cluster": labels, "value": _values(column)})
        .group_by("cluster", "value")
        .len("rows")
        .with_columns(
            attribute=pl.lit(name),
            value=pl.col("value").fill_null(MISSING),
            predictiveness=score,
            lift=score * len(labels) / rows.sum().over("cluster"),
        )
        .select(_SCHEMA.names())
        .cast(_SCHEMA)
    )


def _values(column: pl.Series) -> pl.Series:
    """Numbers and dates fall into bins of about equal size, each named by the values that it spans."""
    if column.dtype == pl.String:
        return column
    ordered = column.drop_nulls().sort()
    starts = ordered.unique(maintain_order=True)
    if len(starts) > _UNBINNED_VALUES:
        # A bin ends with its quantile, so that a value which most rows share gets a bin to itself.
        ends = ordered.gather(np.arange(1, _BINS) * len(ordered) // _BINS - 1)
        places = {0, *ordered.search_sorted(ends, "right")} - {len(ordered)}
        starts = ordered.gather(sorted(places))
    ends = ordered.gather([*(ordered.search_sorted(starts[1:]) - 1), len(ordered) - 1])
    texts = _texts({*starts, *ends})
    spans = zip(starts, ends, strict=True)
    names = pl.Series([texts[low] if low == high else f"{texts[low]} to {texts[high]}" for low, high in spans])
    bins = starts.search_sorted(column.fill_null(starts[0]), "right") - 1
    return names.gather(bins).set(column.is_null(), None)


def _texts(edges: set[Any]) -> dict[Any, str]:
    """Rounds fractions as far as the edges stay distinct."""
    for digits in range(5, 18):
        texts = {edge: _text(edge, digits) for edge in edges}
        if len(set(texts.values())) == len(edges):
            break
    return texts


def _text(value: Any, digits: int) -> str:
    if not isinstance(value, float):
        return str(value)
    whole_digits = len(f"{abs(value):.0f}")
    return f"{value:.{max(digits, whole_digits)}g}"
