"""Judges a shard's candidates against the rules, as things stand. It changes nothing."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from enum import IntEnum
from typing import NamedTuple

import numpy as np

from ebbwatch.models.calendar import SECONDS_A_DAY
from ebbwatch.models.segments.model import FREQUENCY, MONETARY, SegmentModel
from ebbwatch.models.state.churn import Status
from ebbwatch.models.triggers.book import TriggerBook
from ebbwatch.models.triggers.options import TriggerOptions, TriggerRule
from ebbwatch.models.triggers.records import RECENT_SECONDS, Occasion, id_hashes
from ebbwatch.models.triggers.view import ShardView

NO_RULE = np.iinfo(np.int16).max


class Verdict(IntEnum):
    """In order of precedence, after `SEND`."""

    SEND = 0
    TOO_OLD = 1
    NO_LONGER_TRUE = 2
    DISCARDED = 3
    NO_RULE_MATCHES = 4
    DO_NOT_CONTACT = 5
    IN_COOL_DOWN = 6


@dataclass(frozen=True)
class Policy:
    options: TriggerOptions
    listed: np.ndarray = field(default_factory=lambda: np.zeros(0, np.uint64))  # hashes not to contact, sorted
    discarded: Sequence[int] = ()  # waves


class Cases(NamedTuple):
    """Candidates, and what is known of their subscribers."""

    rows: np.ndarray
    records: np.ndarray
    risk: np.ndarray
    value: np.ndarray
    rules: np.ndarray  # the place of the first that matches
    verdicts: np.ndarray

    def take(self, places: np.ndarray) -> "Cases":
        return Cases(*(column[places] for column in self))

    @property
    def ready(self) -> "Cases":
        return self.take(self.verdicts == Verdict.SEND)


def judge(view: ShardView, book: TriggerBook, policy: Policy, now: float) -> Cases:
    """One case a subscriber: of their candidates that could be sent, the one whose rule comes first."""
    rows, records = book.candidates.all()
    risk = np.where(records["type"] == Occasion.CHURNED, records["risk"], view.scores.risk(rows)).round(6)
    lrfmp = view.shard.lrfmp(rows)
    value = np.nan_to_num(lrfmp[:, FREQUENCY] * lrfmp[:, MONETARY]).round(6)
    cases = Cases(rows, records, risk, value, np.full(len(rows), NO_RULE), np.zeros(len(rows), np.uint8))
    for place, rule in reversed(list(enumerate(policy.options.triggers))):
        cases.rules[_matches(rule, view, cases)] = place

    sent = book.sent.marks.records[rows]
    objections = {
        Verdict.TOO_OLD: records["moment"] < now - RECENT_SECONDS,
        Verdict.NO_LONGER_TRUE: records["lapsed"] | ~_holds(view, cases),
        Verdict.DISCARDED: np.isin(records["wave"], policy.discarded),
        Verdict.NO_RULE_MATCHES: cases.rules == NO_RULE,
        Verdict.DO_NOT_CONTACT: _among(id_hashes(view.shard, rows), policy.listed),
        # However short the cool-down, what happened before a trigger gets no second one.
        Verdict.IN_COOL_DOWN: (sent["second"] > now - policy.options.cool_down_days * SECONDS_A_DAY)
        | (records["moment"] <= np.maximum(sent["second"], sent["moment"])),
    }
    cases.verdicts[:] = np.select(list(objections.values()), [int(verdict) for verdict in objections])
    order = np.lexsort((cases.rules, cases.verdicts != Verdict.SEND, rows))
    return cases.take(order[np.unique(rows[order], return_index=True)[1]])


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


def _matches(rule: TriggerRule, view: ShardView, cases: Cases) -> np.ndarray:
    matches = np.isin(cases.records["type"], [Occasion[name.upper()] for name in rule.type])
    matches &= rule.service in (None, view.shard.service)
    for names, segments in (
        (rule.segment, view.segments(cases.rows)),
        (rule.from_segment, cases.records["before"]),
    ):
        if names:
            matches &= np.isin(segments, segments_named(names, view.segment_model))
    for low, values, high in (
        (rule.min_risk, cases.risk, rule.max_risk),
        (rule.min_value, cases.value, rule.max_value),
    ):
        if low is not None or high is not None:
            matches &= (values >= (low or 0)) & (values <= (np.inf if high is None else high))
    return matches


def _holds(view: ShardView, cases: Cases) -> np.ndarray:
    """An alert stays in the record when its subscriber moves on, so the present state decides."""
    standing, records = view.shard.standing(cases.rows), cases.records
    tests = {
        Occasion.AT_RISK: standing["status"] == Status.AT_RISK,
        Occasion.CHURNED: standing["status"] == Status.CHURNED,
        Occasion.REACTIVATED: standing["zero_months"] == 0,
        Occasion.HIGH_RISK: view.scores.is_high(cases.rows),  # type: ignore[attr-defined]
        Occasion.SEGMENT_MOVE: view.segments(cases.rows) == records["after"],
    }
    return np.select([records["type"] == occasion for occasion in tests], list(tests.values()), False)


def _among(hashes: np.ndarray, listed: np.ndarray) -> np.ndarray:
    if len(listed) == 0:
        return np.zeros(len(hashes), bool)
    return listed.take(listed.searchsorted(hashes), mode="clip") == hashes
