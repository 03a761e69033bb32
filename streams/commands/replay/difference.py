"""How two namespaces differ in the alerts that hold, in statuses and in segments."""

from collections.abc import Sequence
from typing import NamedTuple

import polars as pl

from ebbwatch.models.engine.engine import Engine
from ebbwatch.models.engine.outputs import churn_alerts
from ebbwatch.models.segments.model import SegmentModel
from ebbwatch.models.segments.moves import segment_labels
from ebbwatch.models.state.lrfmp import FEATURES

SUBSCRIBER = ["service", "subscriber_id"]
_ALERT = [*SUBSCRIBER, "month", "type"]


class Holdings(NamedTuple):
    """What one namespace says of one service."""

    alerts: pl.DataFrame
    subscribers: pl.DataFrame
    segment_model: SegmentModel | None

    @staticmethod
    def of(engine: Engine) -> "Holdings":
        shard, model = engine.shard, engine.segment_model
        segments = segment_labels(model.names if model else {}, engine.segments(shard.listed()))
        subscribers = shard.profiles().select(*SUBSCRIBER, *FEATURES, "status", segment=segments)
        return Holdings(churn_alerts(shard, shard.alerts()).frame(*_ALERT), subscribers, model)

    @staticmethod
    def joined(shards: Sequence["Holdings"]) -> "Holdings":
        alerts, subscribers, models = zip(*shards, strict=True)
        return Holdings(pl.concat(alerts), pl.concat(subscribers), models[-1])


class Difference(NamedTuple):
    """Each frame is named as its file is. `before` is the source, and `after` the replay."""

    alert_differences: pl.DataFrame  # with `change`: "gone" or "new"
    status_differences: pl.DataFrame
    segment_differences: pl.DataFrame
    on_a_border: int

    @staticmethod
    def between(before: Holdings, after: Holdings) -> "Difference":
        """Under one model, a subscriber on a border keeps the segment that they came from, and a replay has
        not seen them come. So equal values in different segments are counted apart, as no change."""
        alerts = pl.concat(
            one.join(other, on=_ALERT, how="anti").with_columns(change=pl.lit(change))
            for one, other, change in (
                (before.alerts, after.alerts, "gone"),
                (after.alerts, before.alerts, "new"),
            )
        )
        both = before.subscribers.join(after.subscribers, SUBSCRIBER, "full", coalesce=True, suffix="_after")
        same_values = pl.all_horizontal(
            pl.col(name).round(6).eq_missing(pl.col(f"{name}_after").round(6)) for name in FEATURES
        )
        is_noise = same_values & pl.lit(_are_same(before.segment_model, after.segment_model))
        return Difference(
            alerts.sort(_ALERT),
            _moves(both, "status"),
            _moves(both.filter(~is_noise), "segment"),
            len(_moves(both.filter(is_noise), "segment")),
        )


def _are_same(one: SegmentModel | None, other: SegmentModel | None) -> bool:
    return one is not None and other is not None and one.to_dict() == other.to_dict()


def _moves(both: pl.DataFrame, name: str) -> pl.DataFrame:
    moves = both.select(*SUBSCRIBER, before=name, after=f"{name}_after")
    return moves.filter(pl.col("before").ne_missing(pl.col("after"))).sort(SUBSCRIBER)
