"""Which rule, if any, a candidate matches."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np
import polars as pl

from ebbwatch.models.segments.model import FREQUENCY, MONETARY, SegmentModel
from ebbwatch.models.sql import Expression
from ebbwatch.models.triggers.options import TriggerRule
from ebbwatch.models.triggers.records import CANDIDATE, Occasion
from ebbwatch.models.triggers.view import ShardView

NO_RULE = np.iinfo(np.int16).max
_ATTRIBUTE_PREFIX = "attributes."  # needed only for an attribute with the name of a column


class Facts:
    """What rules may ask about candidates. Each is worked out once, and only if it is asked for."""

    def __init__(self, view: ShardView, rows: np.ndarray, records: np.ndarray) -> None:
        self.view, self.rows, self.records = view, rows, records

    @cached_property
    def risk(self) -> np.ndarray:
        churned = self.records["type"] == Occasion.CHURNED
        return np.where(churned, self.records["risk"], self.view.scores.risk(self.rows)).round(6)

    @cached_property
    def value(self) -> np.ndarray:
        lrfmp = self.view.shard.lrfmp(self.rows)
        return np.nan_to_num(lrfmp[:, FREQUENCY] * lrfmp[:, MONETARY]).round(6)

    @property
    def at_stake(self) -> np.ndarray:
        """What a daily limit ranks by: the value at risk, and then the risk. Without a model, what they have spent."""
        if self.view.scores.model is None:
            return self.value
        value, risk = (np.nan_to_num(self.view.scores.of(name, self.rows)) for name in ("value_at_risk", "risk_90d"))
        return (value + risk * 1e-6).round(12)

    @cached_property
    def profiles(self) -> pl.DataFrame:
        """With `risk` and `value` as the trigger will give them."""
        own = [pl.Series("risk", self.risk, nan_to_null=True), pl.Series("value", self.value)]
        return self.view.profiles(self.rows).with_columns(own)

    def column(self, name: str) -> pl.Series:
        """A profile's column, or else an attribute. One that none of them has is null."""
        for known in (name, name.removeprefix(_ATTRIBUTE_PREFIX)):
            if known in self.profiles:
                return self.profiles[known]
        return pl.repeat(None, len(self.rows), dtype=pl.String, eager=True)


def first_rules(rules: Sequence[TriggerRule], facts: Facts) -> np.ndarray:
    """For each candidate, the place of the first rule that matches, or `NO_RULE`."""
    places = np.full(len(facts.rows), NO_RULE)
    for place, rule in enumerate(rules):
        fits = (places == NO_RULE) & _has_type(rule, facts)
        if fits.any():
            places[fits & _meets_conditions(rule, facts)] = place
    return places


def unknown_columns(rules: Sequence[TriggerRule], view: ShardView) -> set[str]:
    """The names in the rules' conditions that are neither a column nor anyone's attribute."""
    conditions = [rule.where for rule in rules if rule.where and rule.service in (None, view.shard.service)]
    names = {name.removeprefix(_ATTRIBUTE_PREFIX) for where in conditions for name in Expression(where).columns}
    if not names:
        return names
    columns = Facts(view, np.zeros(0, np.int64), np.zeros(0, CANDIDATE)).profiles.columns
    return names - {*columns, *view.shard.attribute_texts.names()}


def segments_named(names: Sequence[str], model: SegmentModel | None) -> list[int]:
    """By id or name, the operator's or the built-in. `disloyal` also covers `disloyal, longer away`."""
    wanted = {name.casefold() for name in names}
    ids = [int(name) for name in wanted if name.isascii() and name.isdigit() and len(name) < 5]
    return ids + [
        segment.id
        for segment in (model.segments if model else ())
        for name in (segment.name.casefold(), segment.built_in_name)
        if wanted & {name, name.partition(",")[0]}
    ]


def _has_type(rule: TriggerRule, facts: Facts) -> np.ndarray:
    records = facts.records
    fits = np.array([occasion.name.lower() in rule.type for occasion in Occasion])[records["type"]]
    if rule.days:
        fits &= (records["type"] != Occasion.INACTIVE) | (records["wave"] - records["silent_after"] == rule.days)
    return fits & (rule.service in (None, facts.view.shard.service))


def _meets_conditions(rule: TriggerRule, facts: Facts) -> np.ndarray:
    view, meets = facts.view, np.ones(len(facts.rows), bool)
    if rule.segment:
        meets &= np.isin(view.segments(facts.rows), segments_named(rule.segment, view.segment_model))
    if rule.from_segment:
        meets &= np.isin(facts.records["before"], segments_named(rule.from_segment, view.segment_model))
    for name, low, high in (("risk", rule.min_risk, rule.max_risk), ("value", rule.min_value, rule.max_value)):
        if low is not None or high is not None:
            values = getattr(facts, name)
            meets &= (values >= (low or 0)) & (values <= (np.inf if high is None else high))
    if rule.where:
        condition = Expression(rule.where)
        meets &= condition.holds({name: facts.column(name) for name in condition.columns}, len(meets))
    return meets
