"""Turns the cases that may be sent into triggers."""

import numpy as np
import polars as pl

from ebbwatch.models.segments.model import NO_SEGMENT
from ebbwatch.models.segments.moves import segment_labels
from ebbwatch.models.triggers.book import TriggerBook
from ebbwatch.models.triggers.options import NO_ACTION, TriggerOptions
from ebbwatch.models.triggers.records import RECENT_SECONDS, Occasion, id_hashes
from ebbwatch.models.triggers.verdicts import Cases
from ebbwatch.models.triggers.view import ShardView

_OCCASION_NAMES = pl.Series([occasion.name.lower() for occasion in Occasion])
_SALT = np.uint64(0x686F6C642D6F7574)
_ROUNDS = ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB), (31, 1))


def is_held_out(hashes: np.ndarray, share: float) -> np.ndarray:
    """Shards and samples go by this hash, so it is mixed again. A larger share keeps all of a smaller.

    >>> int(is_held_out(np.arange(100_000, dtype=np.uint64), 0.1).sum().round(-3))
    10000
    """
    mixed = hashes ^ _SALT
    for shift, factor in _ROUNDS:
        mixed = (mixed ^ mixed >> np.uint64(shift)) * np.uint64(factor)
    return mixed >> np.uint64(32) < share * 2**32


def send(view: ShardView, book: TriggerBook, cases: Cases, options: TriggerOptions, now: float) -> None:
    """Start each subscriber's cool-down, and add their trigger to the engine's outputs."""
    if len(rows := cases.rows):
        held_out = is_held_out(id_hashes(view.shard, rows), options.hold_out)
        book.sent.begin(rows, cases.records, held_out, now)
        book.candidates.drop(rows)
        parts = [
            _heading(view, cases, options, book.sent.ids(rows), held_out),
            _grounds(view, cases),
            _subscriber(view, cases),
        ]
        book.sent.messages.append(pl.DataFrame([column for part in parts for column in part]))


def _heading(
    view: ShardView, cases: Cases, options: TriggerOptions, ids: pl.Series, held_out: np.ndarray
) -> pl.DataFrame:
    actions = pl.Series([rule.action for rule in options.triggers]).gather(cases.rules)
    return pl.select(
        id=ids,
        type=_OCCASION_NAMES.gather(cases.records["type"]),
        service=pl.lit(view.shard.service.value),
        subscriber_id=view.shard.ids(cases.rows),
        action=pl.when(pl.Series(held_out)).then(pl.lit(NO_ACTION)).otherwise(actions),
        hold_out=pl.Series(held_out),
        rule=pl.Series([rule.label for rule in options.triggers]).gather(cases.rules),
    )


def _grounds(view: ShardView, cases: Cases) -> pl.DataFrame:
    """What happened, and the id of the output that told of it."""
    records = cases.records
    is_alert = pl.Series(records["type"] < Occasion.HIGH_RISK)
    names, months = _OCCASION_NAMES.gather(records["type"]), pl.Series(records["month"].astype("M8[M]").astype(str))
    subject = pl.when(is_alert).then(names + ":" + months).otherwise(names.replace("segment_move", "segment"))
    parts = [pl.lit(view.shard.service.value), view.shard.ids(cases.rows), subject]
    moments = records["moment"].astype(np.int64)
    return pl.select(
        rests_on=pl.concat_str([*parts, pl.Series(records["number"])], separator=":"),
        month=pl.when(is_alert).then(months),
        occurred_at=_times(moments),
        expires_at=_times(moments + RECENT_SECONDS),
    )


def _subscriber(view: ShardView, cases: Cases) -> pl.DataFrame:
    model, records = view.segment_model, cases.records
    names, actions = (model.names, model.actions) if model else ({}, {})
    before = np.where(records["type"] == Occasion.SEGMENT_MOVE, records["before"], NO_SEGMENT)
    return view.profiles(cases.rows).select(
        "status",
        "zero_months",
        "recency",
        pl.Series("value", cases.value),
        "segment",
        "segment_name",
        segment_labels(actions, view.segments(cases.rows)).alias("segment_action"),
        pl.Series("from_segment", before, pl.Int16).replace(NO_SEGMENT, None),
        segment_labels(names, before).alias("from_segment_name"),
        pl.Series("risk", cases.risk, nan_to_null=True),
        *view.scores.explain(cases.rows).select("model_version", "reasons"),
        pl.col("suggested_genres").str.split("|").fill_null([]),
    )


def _times(seconds: np.ndarray) -> pl.Series:
    return pl.Series((seconds * 1000).astype("M8[ms]")).dt.to_string("%Y-%m-%dT%H:%M:%SZ")
