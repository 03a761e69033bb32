"""The outputs, whose rows are the JSON objects of the topics and files."""

from typing import NamedTuple

import numpy as np
import polars as pl

from ebbwatch.models.calendar import MONTH_OF_DAY, date_of, month_name
from ebbwatch.models.engine.explained import UNEXPLAINED, Explained
from ebbwatch.models.engine.rows import Column, Joined, OutputRows, Picked, series_of
from ebbwatch.models.events.text import Text
from ebbwatch.models.segments.model import SegmentModel
from ebbwatch.models.segments.moves import Moves
from ebbwatch.models.state.churn import AlertType
from ebbwatch.models.state.shard import Shard

_MONTHS = tuple(month_name(month) for month in range(MONTH_OF_DAY[-1] + 1))
_TYPES = (*(kind.name.lower() for kind in AlertType), "retracted")
MONTH_NAMES = pl.Series(_MONTHS)


class Outputs(NamedTuple):
    """Rows in the order in which they arose. Each field is named as its topic and its file are."""

    churn_alerts: list[OutputRows]
    segment_changes: list[OutputRows]
    risk_alerts: list[OutputRows]
    retention_triggers: list[OutputRows]

    @staticmethod
    def empty() -> "Outputs":
        return Outputs([], [], [], [])


def churn_alerts(shard: Shard, alerts: np.ndarray, scores: Explained | None = None) -> OutputRows:
    service, ids, alpha = shard.service.value, shard.subscribers.strings, shard.rules.alpha

    def columns_of(part: slice) -> dict[str, Column]:
        own = alerts[part]
        subscribers, retracted = ids.take(own["row"]), own["retracted"]
        types, months = Picked(_TYPES, own["type"]), Picked(_MONTHS, own["month"])
        colon = _same(":")
        id_: Joined = [_same(f"{service}:"), subscribers, colon, types, colon, months, colon, own["revision"]]
        columns: dict[str, Column] = {
            "id": id_,
            "type": types,
            "service": _same(service),
            "subscriber_id": subscribers,
            "month": months,
            "zero_months": own["zero_months"],
            "alpha": Picked((alpha,), dtype=pl.Int16()),
            "beta": own["beta"],
            "retracts": _same(None),
        }
        if retracted.any():
            columns["id"] = [*id_, Picked(("", ":retracted"), retracted)]
            columns["type"] = Picked(_TYPES, np.where(retracted, len(AlertType), own["type"]))
            columns["retracts"] = series_of(id_, len(own)).set(pl.Series(~retracted), None)
        return columns | (UNEXPLAINED if scores is None else scores.columns(part))

    return OutputRows(range(len(alerts)), columns_of)


def segment_changes(shard: Shard, moves: Moves, old: SegmentModel, new: SegmentModel) -> OutputRows:
    service, ids = shard.service.value, shard.subscribers.strings
    olds, news = ((None, *range(model.next_id)) for model in (old, new))

    def columns_of(part: slice) -> dict[str, Column]:
        own = moves.take(part)
        before, after = own.before + 1, own.after + 1
        return _numbered(service, ids.take(own.rows), own.days, own.first_number, "segment") | {
            "from": Picked(olds, before, pl.Int16()),
            "to": Picked(news, after, pl.Int16()),
            "from_name": Picked((None, *map(old.names.get, range(old.next_id))), before),
            "to_name": Picked((None, *map(new.names.get, range(new.next_id))), after),
            "cause": _same(moves.cause),
            "model_version": Picked((new.version,), dtype=pl.Int32()),
        }

    return OutputRows(range(len(moves.rows)), columns_of)


def risk_alerts(shard: Shard, rows: np.ndarray, first_number: int, threshold: float, scores: Explained) -> OutputRows:
    service, ids, days = shard.service.value, shard.subscribers.strings.take(rows), np.full(len(rows), shard.as_of)

    def columns_of(part: slice) -> dict[str, Column]:
        columns = _numbered(service, ids.take(part), days[part], first_number + part.start, "high_risk")
        columns |= {"type": _same("high_risk"), "threshold": Picked((float(threshold),), dtype=pl.Float64())}
        return columns | scores.columns(part)

    return OutputRows(range(len(rows)), columns_of)


def _numbered(service: str, subscribers: Text, days: np.ndarray, first_number: int, topic: str) -> dict[str, Column]:
    first, last = int(days.min()), int(days.max())
    return {
        "id": [_same(f"{service}:"), subscribers, _same(f":{topic}:"), first_number + np.arange(len(days))],
        "service": _same(service),
        "subscriber_id": subscribers,
        "day": Picked(tuple(map(date_of, range(first, last + 1))), days - first, pl.Date()),
    }


def _same(text: str | None) -> Picked:
    return Picked((text,))
