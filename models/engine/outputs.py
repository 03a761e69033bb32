"""The outputs, as frames whose rows are the JSON objects of the topics and files.

They are built from whole columns and not by expressions, whose planning would cost a small batch a millisecond.
"""

from functools import lru_cache
from typing import NamedTuple

import numpy as np
import polars as pl

from ebbwatch.models.calendar import MONTH_OF_DAY, month_name
from ebbwatch.models.risk.scored import PUBLISHED
from ebbwatch.models.segments.model import SegmentModel
from ebbwatch.models.segments.moves import Moves, segment_labels
from ebbwatch.models.state.churn import AlertType
from ebbwatch.models.state.shard import Shard

MONTH_NAMES = pl.Series([month_name(month) for month in range(MONTH_OF_DAY[-1] + 1)])
TYPE_NAMES = pl.Series([kind.name.lower() for kind in AlertType])
SCORE_COLUMNS = pl.Schema(
    {**dict.fromkeys(PUBLISHED, pl.Float64()), "model_version": pl.String(), "reasons": pl.List(pl.String)}
)
_FRAME_ROWS = 1 << 16
_UNSCORED = pl.DataFrame([(*[None] * len(PUBLISHED), None, [])], SCORE_COLUMNS, orient="row").get_columns()
_SUBJECTS = pl.Series([f":{kind}:{month}:" for month in MONTH_NAMES for kind in TYPE_NAMES.to_list()])


class Outputs(NamedTuple):
    """Frames in the order in which they arose. Each field is named as its topic and its file are."""

    churn_alerts: list[pl.DataFrame]
    segment_changes: list[pl.DataFrame]
    risk_alerts: list[pl.DataFrame]
    retention_triggers: list[pl.DataFrame]

    @staticmethod
    def empty() -> "Outputs":
        return Outputs([], [], [], [])


def slices(count: int) -> list[slice]:
    """A first close may give millions of outputs. Frames of one size share their constant columns."""
    return [slice(first, first + _FRAME_ROWS) for first in range(0, count, _FRAME_ROWS)]


def churn_alerts(shard: Shard, alerts: np.ndarray, scores: pl.DataFrame | None = None) -> pl.DataFrame:
    """`scores` has `SCORE_COLUMNS`, a row an alert."""
    count, subscribers = len(alerts), shard.ids(alerts["row"])
    types, months = _picked(TYPE_NAMES, alerts["type"]), _picked(MONTH_NAMES, alerts["month"])
    subjects = _picked(_SUBJECTS, alerts["month"] * len(TYPE_NAMES) + alerts["type"])
    ids, retracts = _ids(shard, subscribers, subjects, alerts["revision"]), _same(None, count)
    if alerts["retracted"].any():
        holds = pl.Series(~alerts["retracted"])
        retracts, types = retracts.zip_with(holds, ids), types.zip_with(holds, _same("retracted", count))
        ids = ids.zip_with(holds, ids + _same(":retracted", 1))
    columns = {
        "id": ids,
        "type": types,
        "service": _same(shard.service.value, count),
        "subscriber_id": subscribers,
        "month": months,
        "zero_months": alerts["zero_months"],
        "alpha": np.full(count, shard.rules.alpha, np.int16),
        "beta": alerts["beta"],
        "retracts": retracts,
    }
    return pl.DataFrame(columns).hstack((unscored(count) if scores is None else scores).get_columns())


@lru_cache(maxsize=8)
def unscored(count: int) -> pl.DataFrame:
    return pl.DataFrame([column.new_from_index(0, count) for column in _UNSCORED])


def segment_changes(shard: Shard, moves: Moves, old: SegmentModel, new: SegmentModel) -> pl.DataFrame:
    count = len(moves.rows)
    columns = {
        "from": _picked(pl.Series([None, *range(old.next_id)], dtype=pl.Int16), moves.before + 1),
        "to": _picked(pl.Series([None, *range(new.next_id)], dtype=pl.Int16), moves.after + 1),
        "from_name": segment_labels(old.names, moves.before),
        "to_name": segment_labels(new.names, moves.after),
        "cause": _same(moves.cause, count),
        "model_version": np.full(count, new.version, np.int32),
    }
    return pl.DataFrame(_numbered(shard, moves.rows, moves.days, moves.first_number, "segment") | columns)


def risk_alerts(
    shard: Shard, rows: np.ndarray, first_number: int, threshold: float, scores: pl.DataFrame
) -> pl.DataFrame:
    columns = _numbered(shard, rows, np.full(len(rows), shard.as_of), first_number, "high_risk")
    columns |= {"type": _same("high_risk", len(rows)), "threshold": pl.Series(np.full(len(rows), threshold))}
    return pl.DataFrame(columns).hstack(scores)


def _numbered(shard: Shard, rows: np.ndarray, days: np.ndarray, first_number: int, topic: str) -> dict[str, pl.Series]:
    subscribers = shard.ids(rows)
    return {
        "id": _ids(shard, subscribers, _same(f":{topic}:", 1), np.arange(first_number, first_number + len(rows))),
        "service": _same(shard.service.value, len(rows)),
        "subscriber_id": subscribers,
        "day": pl.Series(days.astype(np.int32)).cast(pl.Date),
    }


def _ids(shard: Shard, subscribers: pl.Series, subjects: pl.Series, numbers: np.ndarray) -> pl.Series:
    return _same(f"{shard.service.value}:", 1) + subscribers + (subjects + pl.Series(numbers).cast(pl.String))


@lru_cache(maxsize=16)
def _same(text: str | None, count: int) -> pl.Series:
    return pl.Series([text], dtype=pl.String).new_from_index(0, count)


def _picked(values: pl.Series, places: np.ndarray) -> pl.Series:
    return values[places.astype(np.uint32)]
