"""What is known of subscribers on one day, as numbers. Training and live scoring share `_snapshot`."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import Any

import numpy as np

from ebbwatch.models.calendar import FIRST_MONTH, LAST_DAY, MONTH_OF_DAY, last_closed_month
from ebbwatch.models.compiled import inlined, kernel
from ebbwatch.models.events.kinds import Service
from ebbwatch.models.risk.tally import CHANNELS, MEASURES, SPANS, TOTAL_MONTHS, tally
from ebbwatch.models.rules import Rules
from ebbwatch.models.state.churn import Status, standing, used_in
from ebbwatch.models.state.history import MONTH_WORDS, History
from ebbwatch.models.state.lrfmp import FEATURES as LRFMP
from ebbwatch.models.state.lrfmp import lrfmp_from, lrfmp_of, sums_of, window_start

BLOCK_ROWS = 2_000
"""Subscribers are observed this many at a time, so that their numbers stay in the processor's cache."""

_COMMON = (
    *("beta", "zero_months", "months_to_threshold", "tenure_days", "days_since_use", "days_used", "months_used"),
    *("days_used_last_30", "days_used_last_120", *(f"recent_days_used_{span}" for span in SPANS)),
    *("days_used_a_month", "usual_gap", "gap_deviation", "last_gap", "longest_gap", "silence_over_usual_gap"),
    *("days_used_trend", "uses", "recent_uses"),
    *("monthly_spend", "purchase_days", "days_since_purchase", "usual_purchase_gap", "last_spend", "spend_last_30"),
    *("recent_purchases_30", "recent_purchases_270", "recent_spend_30", "recent_spend_90", "recent_spend_270"),
    *(*LRFMP, "events_trend", "money_trend"),
)
_OF_A_CHANNEL = ("share", *(f"{each}_{span}" for each in MEASURES for span in ("last_month", f"{TOTAL_MONTHS}_months")))
_CHANNELS = {Service.VOD: ("rental",), Service.PREPAID: ("call", "sms", "data", "other", "received", "recharge")}

FEATURE_NAMES = {
    service: (*_COMMON, *(f"{channel}_{name}" for channel in channels for name in _OF_A_CHANNEL))
    for service, channels in _CHANNELS.items()
}

_ROW = np.dtype([(name, "f4") for name in _COMMON])
_CHANNEL_NUMBERS = {service: np.array([*map(CHANNELS.index, channels)]) for service, channels in _CHANNELS.items()}
_LARGEST = 1e12
_IN_PLAY = np.isin(np.arange(len(Status)), (Status.ACTIVE, Status.IDLE, Status.AT_RISK))


@dataclass(frozen=True)
class Features:
    names: tuple[str, ...]
    values: np.ndarray  # float32[feature, row]; finite and never negative

    def __len__(self) -> int:
        return self.values.shape[1]

    def __getitem__(self, name: str) -> np.ndarray:
        return self.values[self._places[name]]

    def select(self, names: tuple[str, ...]) -> np.ndarray:
        return self.values if names == self.names else self.values.take([self._places[name] for name in names], axis=0)

    @cached_property
    def _places(self) -> dict[str, int]:
        return _places_of(self.names)


@lru_cache(maxsize=16)
def _places_of(names: tuple[str, ...]) -> dict[str, int]:
    return {name: place for place, name in enumerate(names)}


@dataclass(frozen=True)
class Snapshot(Features):
    """Subscribers `rows` of a history, at the end of `day`."""

    day: int
    rows: np.ndarray
    status: np.ndarray
    last_use: np.ndarray  # a day, which live can be after `day`
    final_month: np.ndarray  # the month whose close takes them to their threshold, if they stay silent

    def only(self, chosen: np.ndarray) -> "Snapshot":
        if chosen.all():
            return self
        columns = (self.rows, self.status, self.last_use, self.final_month)
        return Snapshot(self.names, self.values.compress(chosen, axis=1), self.day, *(each[chosen] for each in columns))

    def in_play(self) -> "Snapshot":
        return self.only(in_play(self.status))

    @property
    def has_ended(self) -> np.ndarray:
        """Terminated or switched."""
        return self.status >= Status.TERMINATED


def in_play(status: np.ndarray) -> np.ndarray:
    """Those who have a `risk`: active, idle or at risk."""
    return _IN_PLAY[status]


def months_before(months: np.ndarray, month: int) -> np.ndarray:
    earlier = np.packbits(np.arange(MONTH_WORDS * 64) < month - FIRST_MONTH, bitorder="little")
    return months & earlier.view(np.uint64)


def observe(history: History, rules: Rules, as_of: int, rows: np.ndarray) -> Iterator[Snapshot]:
    """The present, block by block. Events after the as-of day count as if they were on it."""
    states = _with_endings(standing(history.months, rules, as_of), history.ending)
    sums = sums_of(history, window_start(as_of, rules.window_days), LAST_DAY)
    for at in range(0, len(rows), BLOCK_ROWS):
        block = rows[at : at + BLOCK_ROWS]
        counts, lrfmp = tally(history, block, as_of, LAST_DAY), lrfmp_from(sums.take(block), as_of)
        yield _snapshot(history.service, rules, as_of, block, counts, states.take(block), lrfmp)


def recall(history: History, rules: Rules, day: int, rows: np.ndarray) -> Snapshot:
    """The past: subscribers as they stood on `day`, from what was known then."""
    month, counts = int(MONTH_OF_DAY[day]), tally(history, rows, day, day)
    months = months_before(history.months[rows], month)
    if last_closed_month(day) == month:
        used_so_far = used_in(history.months[rows], month)
    else:
        used_so_far = MONTH_OF_DAY[counts["last_use"].astype(int)] == month
    word, bit = divmod(month - FIRST_MONTH, 64)
    months[used_so_far, word] |= np.uint64(1 << bit)
    lrfmp = lrfmp_of(history, day, rules.window_days, rows)
    states = _with_endings(standing(months, rules, day), history.ending[rows] * (history.ended[rows] <= day))
    return _snapshot(history.service, rules, day, rows, counts, states, lrfmp)


def switch_days(history: History) -> np.ndarray:
    """The day on which each moved to another id, or a day after all others. Nothing is known of them from then on."""
    return np.where(history.ending == Status.SWITCHED, history.ended, LAST_DAY + 1)


def _with_endings(states: np.ndarray, endings: np.ndarray) -> np.ndarray:
    np.copyto(states["status"], endings, where=endings > 0)
    return states


def _snapshot(
    service: Service,
    rules: Rules,
    day: int,
    rows: np.ndarray,
    counts: np.ndarray,
    states: np.ndarray,
    lrfmp: np.ndarray,
) -> Snapshot:
    names, closed = FEATURE_NAMES[service], last_closed_month(day)
    last_use = counts["last_use"].astype(np.int32)
    last_month = np.maximum(states["last_month"], MONTH_OF_DAY[last_use]).astype(np.int32)
    final_month = last_month + rules.alpha + states["beta"]
    common, values = np.empty(len(rows), _ROW), np.empty((len(names), len(rows)), np.float32)
    common["beta"], common["zero_months"] = states["beta"], closed - last_month
    common["months_to_threshold"] = final_month - closed
    _derive(counts, lrfmp, int(day), _CHANNEL_NUMBERS[service], common, values[len(_COMMON) :])
    _copy_across(common.view(np.float32).reshape(-1, len(_COMMON)), values)
    return Snapshot(names, values, day, rows, states["status"], last_use, final_month)


@kernel
def _derive(
    tallies: np.ndarray, lrfmp: np.ndarray, day: int, channels: np.ndarray, common: np.ndarray, by_channel: np.ndarray
) -> None:
    for row in range(len(tallies)):
        out = common[row]
        _usage(tallies[row], day, out)
        _purchases(tallies[row], day, out)
        out.length, out.recency, out.frequency = lrfmp[row, 0], lrfmp[row, 1], lrfmp[row, 2]
        out.monetary, out.periodicity = lrfmp[row, 3], lrfmp[row, 4]
        _totals(tallies[row].totals, channels, out, by_channel, row)


@kernel
def _copy_across(by_row: np.ndarray, by_feature: np.ndarray) -> None:
    for feature in range(by_row.shape[1]):
        for row in range(len(by_row)):
            by_feature[feature, row] = _bounded(by_row[row, feature])


@inlined
def _bounded(value: float) -> float:
    """What is unknown or negative becomes 0."""
    return min(value, _LARGEST) if value > 0 else 0.0


@inlined
def _usage(counts: Any, day: int, out: Any) -> None:
    days, recent = counts.days, counts.recent_days
    tenure, silence = max(day - counts.first_use, 0) * (days > 0), max(day - counts.last_use, 0) * (days > 0)
    gaps = max(days - 1, 1)
    usual_gap = (counts.last_use - counts.first_use) / gaps
    out.tenure_days, out.days_since_use, out.days_used, out.months_used = tenure, silence, days, counts.months
    out.days_used_last_30, out.days_used_last_120 = counts.days_30, counts.days_120
    out.recent_days_used_7, out.recent_days_used_30 = recent[0], recent[1]
    out.recent_days_used_90, out.recent_days_used_270 = recent[2], recent[3]
    out.days_used_a_month = 30 * days / (tenure + 30)
    out.usual_gap, out.last_gap, out.longest_gap = usual_gap, counts.last_gap, counts.longest_gap
    out.gap_deviation = math.sqrt(max(counts.gap_squares / gaps - usual_gap * usual_gap, 0))
    out.silence_over_usual_gap = silence / (usual_gap if days > 1 else 30)
    out.days_used_trend = (3 * recent[1] + 1) / (recent[2] + 1)
    out.uses, out.recent_uses = counts.events, counts.recent_events


@inlined
def _purchases(counts: Any, day: int, out: Any) -> None:
    days = counts.purchase_days
    last = counts.last_purchase if days > 0 else counts.first_use
    weighted_days = -SPANS[3] * math.expm1(-(max(day - counts.first_use, 0) + 30) / SPANS[3])
    out.monthly_spend = 30 * counts.recent_spend[3] / weighted_days
    out.purchase_days, out.days_since_purchase, out.last_spend = days, (day - last) * (last > 0), counts.last_spend
    out.usual_purchase_gap = (counts.last_purchase - counts.first_purchase) / max(days - 1, 1)
    out.recent_purchases_30, out.recent_purchases_270 = counts.recent_purchases[1], counts.recent_purchases[3]
    out.recent_spend_30, out.recent_spend_270 = counts.recent_spend[1], counts.recent_spend[3]
    out.recent_spend_90, out.spend_last_30 = counts.recent_spend[2], counts.spend_30


@inlined
def _totals(totals: Any, channels: np.ndarray, out: Any, by_channel: np.ndarray, row: int) -> None:
    """By channel: its share of the events, and each measure over the last closed month and the last three."""
    events = money = last_events = last_money = 0.0
    for channel in channels:
        last_events, last_money = last_events + totals[0, channel, 0], last_money + totals[0, channel, 2]
        events, money = events + _together(totals, channel, 0), money + _together(totals, channel, 2)
    out.events_trend = (TOTAL_MONTHS * last_events + 1) / (events + 1)
    out.money_trend = (TOTAL_MONTHS * last_money + 1) / (money + 1)
    for place in range(len(channels)):
        channel, at = channels[place], place * len(_OF_A_CHANNEL)
        by_channel[at, row] = _together(totals, channel, 0) / max(events, 1)
        for measure in range(len(MEASURES)):
            by_channel[at + 1 + 2 * measure, row] = _bounded(totals[0, channel, measure])
            by_channel[at + 2 + 2 * measure, row] = _bounded(_together(totals, channel, measure))


@inlined
def _together(totals: Any, channel: int, measure: int) -> float:
    return totals[0, channel, measure] + totals[1, channel, measure] + totals[2, channel, measure]
