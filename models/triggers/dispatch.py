"""Turns the cases that may be sent into triggers."""

from collections import Counter

import numpy as np
import polars as pl

from ebbwatch.models.segments.model import NO_SEGMENT
from ebbwatch.models.segments.moves import group_labels, segment_labels
from ebbwatch.models.triggers.arms import Arm, is_held_out, variants_of
from ebbwatch.models.triggers.book import TriggerBook
from ebbwatch.models.triggers.eligibility import Cases
from ebbwatch.models.triggers.matching import Facts
from ebbwatch.models.triggers.options import NO_ACTION, TriggerOptions
from ebbwatch.models.triggers.records import (
    OCCASION_NAMES,
    SENT,
    Occasion,
    expiry_of,
    id_hashes,
    iso_times,
    recast,
)
from ebbwatch.models.triggers.view import ShardView

_NO_ATTRIBUTES = pl.Series("attributes", [{}], pl.Struct({}))


def send(view: ShardView, book: TriggerBook, cases: Cases, options: TriggerOptions) -> dict[Arm, int]:
    """Record each trigger, which starts its subscriber's cool-down, and add it to the book's messages.

    Returns how many each arm got.
    """
    if len(rows := cases.rows) == 0:
        return {}
    arms, places = _arms(cases, options, id_hashes(view.shard, rows))
    triggers = recast(cases.records, SENT)
    triggers["second"], triggers["open"] = int(book.now), True
    triggers["arm"] = np.array([arm.key for arm in arms])[places]
    triggers["hold_out"] = np.array([arm.action == NO_ACTION for arm in arms])[places]
    book.sent.arms.include(arms)
    book.sent.begin(rows, triggers)
    book.candidates.drop(rows, cases.records["type"])
    heading = {
        "id": book.sent.ids(rows, triggers["second"]),
        "type": OCCASION_NAMES.gather(triggers["type"]),
        "service": pl.repeat(view.shard.service.value, len(rows), eager=True),
        "subscriber_id": view.shard.ids(rows),
        "action": pl.Series([arm.action for arm in arms]).gather(places),
        "hold_out": triggers["hold_out"],
        "rule": pl.Series([arm.rule for arm in arms]).gather(places),
        "sent_at": iso_times(triggers["second"]),
    }
    facts = Facts(view, rows, cases.records)
    book.sent.messages.append(pl.DataFrame(heading).hstack([*_grounds(facts), *_subscriber(facts)]))
    return {arms[place]: count for place, count in Counter(places.tolist()).items()}


def _arms(cases: Cases, options: TriggerOptions, hashes: np.ndarray) -> tuple[list[Arm], np.ndarray]:
    """The arms of the rules that fire, and each case's place among them."""
    arms: list[Arm] = []
    places, held_out = np.zeros(len(hashes), np.int64), is_held_out(hashes, options.hold_out)
    for number in np.unique(cases.rules):
        rule, own = options.triggers[number], cases.rules == number
        places[own] = len(arms) + np.where(held_out[own], len(rule.weights), variants_of(hashes[own], rule))
        arms += [Arm(rule.label, action) for action in (*rule.weights, NO_ACTION)]
    return arms, places


def _grounds(facts: Facts) -> pl.DataFrame:
    """What happened, and the id of the output that told of it."""
    records, shard = facts.records, facts.view.shard
    is_alert, is_told = (pl.Series(records["type"] < first) for first in (Occasion.HIGH_RISK, Occasion.INACTIVE))
    names, months = OCCASION_NAMES.gather(records["type"]), pl.Series(records["month"].astype("M8[M]").astype(str))
    subject = pl.when(is_alert).then(names + ":" + months).otherwise(names.replace("segment_move", "segment"))
    parts = [pl.lit(shard.service.value), shard.ids(facts.rows), subject, pl.Series(records["number"])]
    return pl.select(
        rests_on=pl.when(is_told).then(pl.concat_str(parts, separator=":")),
        month=pl.when(is_alert).then(months),
        occurred_at=iso_times(records["moment"]),
        expires_at=iso_times(expiry_of(records)),
    )


def _subscriber(facts: Facts) -> pl.DataFrame:
    view, records = facts.view, facts.records
    names = model.names if (model := view.segment_model) else {}
    attributes = view.shard.attributes(facts.rows)
    before = np.where(records["type"] == Occasion.SEGMENT_MOVE, records["before"], NO_SEGMENT)
    return facts.profiles.select(
        "status",
        "zero_months",
        "recency",
        "days_silent",
        "spend",
        "value",
        "segment",
        "segment_name",
        group_labels(model, "action", view.segments(facts.rows), facts.profiles["length"]).alias("segment_action"),
        pl.Series("from_segment", before, pl.Int16).replace(NO_SEGMENT, None),
        segment_labels(names, before).alias("from_segment_name"),
        "risk",
        *view.scores.explain(facts.rows).drop("risk"),
        pl.col("suggested_genres").str.split("|").fill_null([]),
        attributes.to_struct("attributes") if attributes.width else _NO_ATTRIBUTES.new_from_index(0, len(records)),
    )
