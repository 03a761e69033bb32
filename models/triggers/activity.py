"""How a silence is told from a return."""

import numpy as np

from ebbwatch.models.calendar import LAST_DAY, SECONDS_A_DAY, start_of
from ebbwatch.models.events.kinds import IS_PURCHASE
from ebbwatch.models.state.shard import Shard
from ebbwatch.models.triggers.records import NO_SILENCE, Occasion

_LEAST_DAYS_OVERDUE, _GAPS_OVERDUE = 14, 3


def is_activity(events: np.ndarray) -> np.ndarray:
    """Any purchase or usage. A recharge is no usage to the churn definition, yet its payer has not left."""
    return events["used"] | IS_PURCHASE[events["kind"]]


def last_active_days(shard: Shard, rows: np.ndarray) -> np.ndarray:
    if not shard.rules.window_days:  # which would hide older purchases
        return np.maximum(shard.days_used(rows)[1], shard.last_purchase_days(rows))
    days = np.zeros(len(rows), np.int32)
    for block in shard.blocks(np.arange(len(rows))):
        history = shard.history(rows[block])
        np.maximum.at(days, block[history.owners()], history.entries["day"] * is_activity(history.entries))
    return days


def overdue_days(shard: Shard, rows: np.ndarray) -> np.ndarray:
    """The day on which each subscriber's silence becomes long for them: 14 days, and three of their mean gaps."""
    days = np.zeros(len(rows), np.int64)
    for block in shard.blocks(np.arange(len(rows))):
        history = shard.history(rows[block])
        active = is_activity(history.entries)
        owners, own_days = history.owners()[active], history.entries["day"][active]
        first, last = np.full(len(block), LAST_DAY), np.zeros(len(block), np.int64)
        np.minimum.at(first, owners, own_days)
        np.maximum.at(last, owners, own_days)
        gaps = np.bincount(owners, history.entries["count"][active], len(block)) - 1
        days[block] = last + np.maximum(_GAPS_OVERDUE * (last - first) // gaps.clip(1), _LEAST_DAYS_OVERDUE)
    return days.clip(max=LAST_DAY)


def have_returned(shard: Shard, rows: np.ndarray, silent_after: np.ndarray) -> np.ndarray:
    """Whether each subscriber has been active after the day on which their silence began, if there is one."""
    silent, returned = np.flatnonzero(silent_after != NO_SILENCE), np.zeros(len(rows), bool)
    returned[silent] = last_active_days(shard, rows[silent]) > silent_after[silent]
    return returned


def have_left(shard: Shard, rows: np.ndarray, records: np.ndarray) -> np.ndarray:
    """Whether the subscriber whom each record is about is gone, even if their id has a new owner."""
    silent_after = records["silent_after"]
    days = np.where(silent_after == NO_SILENCE, days_of(records["moment"], shard.rules.timezone), silent_after)
    return ~shard.is_present(rows) | (days < shard.owned_since(rows)) | (last_active_days(shard, rows) == 0)


def ends_silence(events: np.ndarray, silent_after: np.ndarray) -> np.ndarray:
    return (silent_after != NO_SILENCE) & (events["day"] > silent_after) & is_activity(events)


def is_first_use(shard: Shard, rows: np.ndarray, records: np.ndarray) -> np.ndarray:
    """Which records tell of a first use that still is the subscriber's first."""
    holds = records["type"] == Occasion.NEW
    holds[holds] = shard.days_used(rows[holds])[0] == days_of(records["moment"][holds], shard.rules.timezone)
    return holds


def days_of(seconds: np.ndarray, timezone: str) -> np.ndarray:
    if len(seconds) == 0:
        return seconds
    days = np.arange(seconds.min() // SECONDS_A_DAY - 1, seconds.max() // SECONDS_A_DAY + 2)
    return days[np.searchsorted([start_of(day, timezone) for day in days], seconds, "right") - 1]
