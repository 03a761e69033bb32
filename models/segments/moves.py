"""Subscribers who changed segment, and segments' names as a column."""

from typing import NamedTuple

import numpy as np
import polars as pl


class Moves(NamedTuple):
    rows: np.ndarray
    before: np.ndarray
    after: np.ndarray
    days: np.ndarray
    cause: str  # who moved: "subscriber" or "model"
    first_number: int  # ends the id of the first change

    def take(self, part: slice) -> "Moves":
        rows, before, after, days = (column[part] for column in self[:4])
        return Moves(rows, before, after, days, self.cause, self.first_number + part.start)


def segment_labels(labels: dict[int, str], segments: np.ndarray) -> pl.Series:
    by_id = [labels.get(segment) for segment in range(-1, max(segments.max(initial=0), 0) + 1)]
    return pl.Series(by_id, dtype=pl.String)[(segments + 1).astype(np.uint32)]
