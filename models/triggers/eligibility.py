"""Judges a shard's candidates against the rules and the triggers already sent. It changes nothing."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from enum import IntEnum
from typing import NamedTuple

import numpy as np

from ebbwatch.models.arrays import is_among
from ebbwatch.models.calendar import SECONDS_A_DAY
from ebbwatch.models.state.churn import Status
from ebbwatch.models.triggers.activity import have_returned, is_first_use
from ebbwatch.models.triggers.arms import UNKNOWN_ARM
from ebbwatch.models.triggers.book import TriggerBook
from ebbwatch.models.triggers.matching import NO_RULE, Facts, first_rules
from ebbwatch.models.triggers.options import TriggerOptions
from ebbwatch.models.triggers.records import (
    NO_SILENCE,
    NO_WAVE,
    CancelCause,
    Occasion,
    expiry_of,
    id_hashes,
    pairs,
)
from ebbwatch.models.triggers.report import Review
from ebbwatch.models.triggers.view import ShardView

_LADDER = {Occasion.HIGH_RISK: 1, Occasion.SEGMENT_MOVE: 1, Occasion.AT_RISK: 2, Occasion.CHURNED: 3}
_STEPS = np.array([_LADDER.get(occasion, 0) for occasion in Occasion])


class Eligibility(IntEnum):
    """A candidate stays up to `WAITING`, and is refused from `EXPIRED` on."""

    READY = 0
    NEEDS_APPROVAL = 1
    WAITING = 2  # for its day to close, a cool-down, or a rule's time between repeats
    EXPIRED = 3
    NO_LONGER_TRUE = 4
    DISCARDED = 5
    NO_RULE_MATCHES = 6
    DO_NOT_CONTACT = 7
    SUPERSEDED = 8  # by this or a later step of the ladder
    RULE_FIRED_RECENTLY = 9
    IN_COOL_DOWN = 10


@dataclass(frozen=True)
class Policy:
    options: TriggerOptions
    listed: np.ndarray = field(default_factory=lambda: np.zeros(0, np.uint64))  # hashes not to contact, sorted
    discarded: tuple[int, ...] = ()  # the days of waves
    reviews: Mapping[int, Review] = field(default_factory=dict)  # by day


class Cases(NamedTuple):
    """Candidates, and what has been decided of each."""

    rows: np.ndarray
    records: np.ndarray
    rules: np.ndarray  # the place of the first that matches
    not_before: np.ndarray  # Unix times
    eligibility: np.ndarray

    def take(self, places: np.ndarray) -> "Cases":
        return Cases(*(column[places] for column in self))

    def that_are(self, eligibility: Eligibility) -> "Cases":
        return self.take(self.eligibility == eligibility)

    def without(self, places: np.ndarray) -> "Cases":
        return Cases(*(np.delete(column, places) for column in self))

    @property
    def expires_at(self) -> np.ndarray:
        return expiry_of(self.records)

    def sleepers(self) -> tuple[np.ndarray, np.ndarray]:
        """The subscribers whose every case is waiting, and until when."""
        waiting = self.take(~np.isin(self.rows, self.rows[self.eligibility != Eligibility.WAITING]))
        waiting = waiting.take(np.argsort(waiting.not_before))
        rows, earliest = np.unique(waiting.rows, return_index=True)
        return rows, waiting.not_before[earliest]


def judge(view: ShardView, book: TriggerBook, policy: Policy) -> Cases:
    """At most one case of a subscriber is ready: the one whose rule comes first. Their others wait behind it."""
    rows, records = book.candidates.of(book.candidates.awake_rows(book.now))
    if len(rows) == 0:
        return Cases(rows, records, rows, rows, rows)
    rules = first_rules(policy.options.triggers, Facts(view, rows, records))
    past = _Past(book, rows, records)
    rests_since = np.maximum(past.last_sent_at(), _sim_changed_at(view, rows))
    cooled_at = rests_since + policy.options.cool_down_days * SECONDS_A_DAY
    repeats_at = past.repeats_at(policy.options, rules)
    is_early = records["wave"] > max(view.shard.as_of, NO_WAVE)
    not_before, expires_at = np.max([cooled_at, repeats_at, records["moment"] * is_early], axis=0), expiry_of(records)
    approved, discarded = _reviewed(records, policy)
    tests = {
        Eligibility.NO_LONGER_TRUE: records["lapsed"] | ~_holds(view, rows, records),
        Eligibility.DISCARDED: discarded,
        Eligibility.NO_RULE_MATCHES: rules == NO_RULE,
        Eligibility.DO_NOT_CONTACT: is_among(id_hashes(view.shard, rows), policy.listed),
        Eligibility.SUPERSEDED: past.supersedes(),
        Eligibility.IN_COOL_DOWN: cooled_at > expires_at,
        Eligibility.RULE_FIRED_RECENTLY: repeats_at > expires_at,
        Eligibility.EXPIRED: expires_at < book.now,
        Eligibility.NEEDS_APPROVAL: ~approved,
        Eligibility.WAITING: is_early | (not_before > book.now),
    }
    eligibility = np.select(list(tests.values()), [int(each) for each in tests])
    ready = np.flatnonzero(eligibility == Eligibility.READY)
    ready = ready[np.argsort(rules[ready], kind="stable")]
    eligibility[np.delete(ready, np.unique(rows[ready], return_index=True)[1])] = Eligibility.WAITING
    return Cases(rows, records, rules, not_before, eligibility)


class _Past:
    """Each candidate, paired with every trigger that its subscriber has had."""

    def __init__(self, book: TriggerBook, rows: np.ndarray, records: np.ndarray) -> None:
        history = book.sent.own_history(rows)
        self._cases, places = pairs(history["row"], rows)
        self._sent, self._new = history[places], records[self._cases]
        self._arms, self._count = book.sent.arms, len(rows)

    def last_sent_at(self) -> np.ndarray:
        return self._most(self._sent["second"])

    def repeats_at(self, options: TriggerOptions, rules: np.ndarray) -> np.ndarray:
        """When each candidate's rule may fire again. A trigger stored without its rule counts by its type."""
        sent, rules, times = self._sent, rules[self._cases], np.zeros(len(self._sent), np.int64)
        same_type = (sent["arm"] == UNKNOWN_ARM) & (sent["type"] == self._new["type"])
        for place in np.unique(rules[rules != NO_RULE]):
            rule = options.triggers[place]
            fired = (rules == place) & (same_type | np.isin(sent["arm"], self._arms.keys_of(rule.label)))
            times[fired] = sent["second"][fired].astype(np.int64) + rule.repeat_after_days * SECONDS_A_DAY
        return self._most(times)

    def supersedes(self) -> np.ndarray:
        """Whether the same thing has had its trigger, or the same silence has had one from higher up the ladder."""
        sent, new = self._sent, self._new
        same_thing = (sent["type"] == new["type"]) & (sent["moment"] >= new["moment"])
        same_silence = (new["silent_after"] != NO_SILENCE) & (sent["silent_after"] >= new["silent_after"])
        higher = (_STEPS[sent["type"]] > _STEPS[new["type"]]) & (_STEPS[new["type"]] > 0)
        return self._most(same_thing | same_silence & higher & (sent["cause"] != CancelCause.RETRACTED)) > 0

    def _most(self, values: np.ndarray) -> np.ndarray:
        most = np.zeros(self._count, np.int64)
        np.maximum.at(most, self._cases, values.astype(np.int64))
        return most


def _sim_changed_at(view: ShardView, rows: np.ndarray) -> np.ndarray:
    """A Unix time, or 0. The previous id is in another shard, and may have had a trigger until that moment."""
    changes, seconds = view.shard.sim_changes, np.zeros(len(rows), np.int64)
    owners, places = pairs(changes["row"], rows)
    np.maximum.at(seconds, owners, changes["second"][places])
    return seconds


def _reviewed(records: np.ndarray, policy: Policy) -> tuple[np.ndarray, np.ndarray]:
    """Which candidates have, or need no, approval of their own; and which were discarded."""
    approved = records["revealed_at"] == 0
    discarded = approved & np.isin(records["wave"], policy.discarded)
    for day in policy.reviews.keys() & set(records["wave"][~approved].tolist()):
        review = policy.reviews[day]
        covered = (records["wave"] == day) & (records["revealed_at"] > 0) & (records["revealed_at"] <= review.through)
        (approved if review.approved else discarded)[covered] = True
    return approved, discarded


def _holds(view: ShardView, rows: np.ndarray, records: np.ndarray) -> np.ndarray:
    """An alert stays in the record when its subscriber moves on, so the present state decides."""
    standing = view.shard.standing(rows)
    tests = {
        Occasion.AT_RISK: standing["status"] == Status.AT_RISK,
        Occasion.CHURNED: standing["status"] == Status.CHURNED,
        Occasion.REACTIVATED: standing["zero_months"] == 0,
        Occasion.HIGH_RISK: view.scores.is_high(rows),
        Occasion.SEGMENT_MOVE: view.segments(rows) == records["after"],
        Occasion.INACTIVE: np.True_,
        Occasion.NEW: is_first_use(view.shard, rows, records),
    }
    holds = np.select([records["type"] == occasion for occasion in tests], list(tests.values()), False)
    return holds & view.shard.is_present(rows) & ~have_returned(view.shard, rows, records["silent_after"])
