"""The two views with which Güney, Peker and Turhan (2020) read their segments: two values, split at their means."""

from typing import Any, NamedTuple

import polars as pl


class Matrix(NamedTuple):
    x: str
    y: str
    cells: dict[tuple[bool, bool], str]  # by whether x, and y, is above its mean


MATRICES = {
    "value": Matrix(
        "frequency",
        "monetary",
        {(True, True): "best", (False, True): "spender", (True, False): "frequent", (False, False): "uncertain"},
    ),
    "relationship": Matrix(
        "length",
        "recency",
        {(True, False): "close", (True, True): "potential", (False, False): "establishing", (False, True): "lost"},
    ),
}


def matrices_of(members: pl.DataFrame) -> dict[str, Any]:
    """`members` has each segmented subscriber's `segment` and values. Without prices there is no value matrix."""
    return {
        name: _filled(matrix, members.select("segment", x=matrix.x, y=matrix.y))
        for name, matrix in MATRICES.items()
        if matrix.y in members.columns and members[matrix.y].count()
    }


def _filled(matrix: Matrix, members: pl.DataFrame) -> dict[str, Any]:
    x_split, y_split = members.select(pl.col("x", "y").mean().round(6)).row(0)
    above = [pl.col("x").round(6) > x_split, (pl.col("y").round(6) > y_split).fill_null(False)]
    sizes = {(x, y): size for x, y, size in members.group_by(above).len().iter_rows()}
    means = members.group_by("segment").agg(pl.col("x", "y").mean().round(6)).fill_null(y_split).sort("segment")
    return {
        "x": matrix.x,
        "y": matrix.y,
        "x_split": x_split,
        "y_split": y_split,
        "cells": [
            {"name": name, "x_high": x, "y_high": y, "size": sizes.get((x, y), 0)}
            for (x, y), name in matrix.cells.items()
        ],
        "segments": [
            {"id": id_, "x": x, "y": y, "cell": matrix.cells[x > x_split, y > y_split]}
            for id_, x, y in means.iter_rows()
        ],
    }
