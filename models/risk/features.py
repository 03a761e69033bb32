"""What is known of subscribers on one day, as numbers. Training and live scoring share `_snapshot`."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from ebbwatch.models.calendar import FIRST_MONTH, LAST_DAY, MONTH_OF_DAY, last_closed_month
from ebbwatch.models.events.kinds import Service
from ebbwatch.models.risk.tally import CHANNELS, MEASURES, SPANS, TALLY, TOTAL_MONTHS, tally
from ebbwatch.models.rules import Rules
from ebbwatch.models.state.churn import Status, standing
from ebbwatch.models.state.history import MONTH_WORDS, History
from ebbwatch.models.state.lrfmp import FEATURES as LRFMP
from ebbwatch.models.state.lrfmp import lrfmp_from, lrfmp_of, sums_of, window_start

BLOCK_ROWS = 4_096
"""Subscribers are observed this many at a time, so that their numbers stay in the processor's cache."""

_LARGEST = 1e12
_CHANNELS = {
    Service.VOD: ("rental",),
    Service.PREPAID: ("call", "sms", "data", "other", "received", "recharge"),
}
_IN_PLAY = np.isin(np.arange(len(Status)), (Status.ACTIVE, Status.IDLE, Status.AT_RISK))


@dataclass(frozen=True)
class Snapshot:
    """Subscribers `rows` of a history, at the end of `day`."""

    day: int
    rows: np.ndarray
    names: tuple[str, ...]
    values: np.ndarray  # float32[feature, subscriber]; finite and never negative
    last_use: np.ndarray  # a day, which live can be after `day`
    final_month: np.ndarray  # the month whose close takes them to their threshold, if they stay silent

    def __getitem__(self, name: str) -> np.ndarray:
        return self.values[self.names.index(name)]

    def only(self, chosen: np.ndarray) -> "Snapshot":
        rows, last_use, final_month = self.rows[chosen], self.last_use[chosen], self.final_month[chosen]
        return Snapshot(self.day, rows, self.names, self.values.compress(chosen, axis=1), last_use, final_month)


def in_play(status: np.ndarray) -> np.ndarray:
    """Those who have a risk: active, idle or at risk."""
    return _IN_PLAY[status]


def months_before(months: np.ndarray, month: int) -> np.ndarray:
    earlier = np.packbits(np.arange(MONTH_WORDS * 64) < month - FIRST_MONTH, bitorder="little")
    return months & earlier.view(np.uint64)


def observe(history: History, rules: Rules, as_of: int, states: np.ndarray, rows: np.ndarray) -> Iterator[Snapshot]:
    """The present, block by block. Events after the as-of day count as if they were on it."""
    sums = sums_of(history, window_start(as_of, rules.window_days), LAST_DAY)
    for at in range(0, len(rows), BLOCK_ROWS):
        block = rows[at : at + BLOCK_ROWS]
        counts, lrfmp = tally(history, block, as_of, LAST_DAY), lrfmp_from(sums.take(block), as_of)
        yield _snapshot(history.service, rules, as_of, block, counts, states.take(block), lrfmp)


def recall(history: History, rules: Rules, day: int, rows: np.ndarray, used_so_far: np.ndarray) -> Snapshot:
    """The past: those of `rows` who were in play on `day`, from what was known then.

    `used_so_far` says who of `rows` had by then used the service in that day's month.
    """
    month = int(MONTH_OF_DAY[day])
    months = months_before(history.months[rows], month)
    word, bit = divmod(month - FIRST_MONTH, 64)
    months[used_so_far, word] |= np.uint64(1 << bit)
    states = standing(months, rules, day)
    playing = in_play(states["status"])
    rows, states = rows[playing], states[playing]
    lrfmp = lrfmp_of(history, day, rules.window_days)[rows]
    return _snapshot(history.service, rules, day, rows, tally(history, rows, day, day), states, lrfmp)


def feature_names(service: Service, rules: Rules) -> tuple[str, ...]:
    states = standing(np.zeros((0, MONTH_WORDS), np.uint64), rules, LAST_DAY)
    counts, lrfmp = np.zeros(0, TALLY), np.zeros((0, len(LRFMP)))
    return _snapshot(service, rules, LAST_DAY, np.arange(0), counts, states, lrfmp).names


def _snapshot(
    service: Service,
    rules: Rules,
    day: int,
    rows: np.ndarray,
    counts: np.ndarray,
    states: np.ndarray,
    lrfmp: np.ndarray,
) -> Snapshot:
    last_use = counts["last_use"].astype(np.int32)
    last_month = np.maximum(states["last_month"], MONTH_OF_DAY[last_use]).astype(np.int32)
    final_month = last_month + rules.alpha + states["beta"]
    columns = {
        "beta": states["beta"],
        "zero_months": last_closed_month(day) - last_month,
        "months_to_threshold": final_month - last_closed_month(day),
        **_usage(counts, day),
        **_purchases(counts, day),
        **dict(zip(LRFMP, lrfmp.T, strict=True)),
        **_totals(counts, _CHANNELS[service]),
    }
    with np.errstate(over="ignore"):
        values = np.concatenate([*columns.values()], dtype=np.float32).reshape(len(columns), len(rows))
    np.fmin(np.fmax(values, 0, out=values), _LARGEST, out=values)  # what is unknown becomes 0
    return Snapshot(day, rows, tuple(columns), values, last_use, final_month)


def _usage(counts: np.ndarray, day: int) -> dict[str, np.ndarray]:
    days, recent = counts["days"], counts["recent_days"].T
    tenure = np.maximum(day - counts["first_use"], 0) * (days > 0)
    silence = np.maximum(day - counts["last_use"], 0) * (days > 0)
    gaps = np.maximum(days - 1, 1)
    usual_gap = (counts["last_use"] - counts["first_use"]) / gaps
    return {
        "tenure_days": tenure,
        "days_since_use": silence,
        "days_used": days,
        "months_used": counts["months"],
        "days_used_last_30": counts["days_30"],
        "days_used_last_120": counts["days_120"],
        **{f"recent_days_used_{span}": column for span, column in zip(SPANS, recent, strict=True)},
        "days_used_a_month": 30 * days / (tenure + 30),
        "usual_gap": usual_gap,
        "gap_deviation": np.sqrt(np.maximum(counts["gap_squares"] / gaps - usual_gap**2, 0)),
        "last_gap": counts["last_gap"],
        "longest_gap": counts["longest_gap"],
        "silence_over_usual_gap": silence / np.where(days > 1, usual_gap, 30),
        "days_used_trend": (3 * recent[1] + 1) / (recent[2] + 1),
        "uses": counts["events"],
        "recent_uses": counts["recent_events"],
    }


def _purchases(counts: np.ndarray, day: int) -> dict[str, np.ndarray]:
    days, spend = counts["purchase_days"], counts["recent_spend"].T
    last = np.where(days > 0, counts["last_purchase"], counts["first_use"])
    weighted_days = -SPANS[3] * np.expm1(-(np.maximum(day - counts["first_use"], 0) + 30) / SPANS[3])
    return {
        "monthly_spend": 30 * spend[3] / weighted_days,
        "purchase_days": days,
        "days_since_purchase": (day - last) * (last > 0),
        "usual_purchase_gap": (counts["last_purchase"] - counts["first_purchase"]) / np.maximum(days - 1, 1),
        "last_spend": counts["last_spend"],
        **{f"recent_purchases_{SPANS[at]}": counts["recent_purchases"][:, at] for at in (1, 3)},
        **{f"recent_spend_{SPANS[at]}": spend[at] for at in (1, 3)},
    }


def _totals(counts: np.ndarray, channels: tuple[str, ...]) -> dict[str, np.ndarray]:
    """By kind: the last closed month, the last three together, and the kind's share of the events."""
    totals = np.ascontiguousarray(counts["totals"].transpose(1, 2, 3, 0))
    last, together = totals[0], totals.sum(axis=0)
    events, money = together[:, 0].sum(axis=0), together[:, 2].sum(axis=0)
    columns = {
        "events_trend": (TOTAL_MONTHS * last[:, 0].sum(axis=0) + 1) / (events + 1),
        "money_trend": (TOTAL_MONTHS * last[:, 2].sum(axis=0) + 1) / (money + 1),
    }
    for channel in channels:
        at = CHANNELS.index(channel)
        columns[f"{channel}_share"] = together[at, 0] / np.maximum(events, 1)
        for index, measure in enumerate(MEASURES):
            columns[f"{channel}_{measure}_last_month"] = last[at, index]
            columns[f"{channel}_{measure}_{TOTAL_MONTHS}_months"] = together[at, index]
    return columns
