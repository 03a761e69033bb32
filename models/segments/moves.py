"""Subscribers who changed segment, and segments' names as a column."""

from typing import Literal, NamedTuple

import numpy as np
import polars as pl

from ebbwatch.models.segments.model import SegmentModel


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


def group_labels(
    model: SegmentModel | None, label: Literal["name", "action"], segments: np.ndarray, lengths: pl.Series
) -> pl.Series:
    """Each subscriber's segment's name or action. Those with Length 0 get that of the one-time buyers."""
    if model is None:
        return segment_labels({}, segments)
    labels = {segment.id: getattr(segment, label) for segment in model.segments}
    labels[model.next_id] = getattr(model.one_time, label)
    return segment_labels(labels, np.where(lengths.eq_missing(0).to_numpy(), model.next_id, segments))
