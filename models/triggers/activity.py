"""How a silence is told from a return."""

import numpy as np

from ebbwatch.models.calendar import LAST_DAY, SECONDS_A_DAY, start_of
from ebbwatch.models.events.kinds import Kind
from ebbwatch.models.state.shard import Shard
from ebbwatch.models.triggers.records import NO_SILENCE, Occasion


def is_activity(events: np.ndarray) -> np.ndarray:
    """Any purchase or usage. A recharge is no usage to the churn definition, yet its payer has not left."""
    return events["used"] | (events["kind"] == Kind.RECHARGE)


def last_active_days(shard: Shard, rows: np.ndarray) -> np.ndarray:
    days = np.zeros(len(rows), np.int32)
    for block in shard.blocks(np.arange(len(rows))):
        history = shard.history(rows[block])
        np.maximum.at(days, block[history.owners()], history.entries["day"] * is_activity(history.entries))
    return days


def have_returned(shard: Shard, rows: np.ndarray, silent_after: np.ndarray) -> np.ndarray:
    """Whether each subscriber has been active after the day on which their silence began, if there is one."""
    silent, returned = np.flatnonzero(silent_after != NO_SILENCE), np.zeros(len(rows), bool)
    returned[silent] = last_active_days(shard, rows[silent]) > silent_after[silent]
    return returned


def returners(shard: Shard, rows: np.ndarray, events: np.ndarray, silent_after: np.ndarray) -> np.ndarray:
    """The subscribers whose silence `events` end. The shard has the last word: it may have refused an event."""
    likely = (silent_after != NO_SILENCE) & (events["day"] > silent_after) & is_activity(events)
    if not likely.any():
        return rows[:0]
    rows, first = np.unique(rows[likely], return_index=True)
    return rows[have_returned(shard, rows, silent_after[likely][first])]


def is_first_use(shard: Shard, rows: np.ndarray, records: np.ndarray) -> np.ndarray:
    """Which records tell of a first use that still is the subscriber's first."""
    holds = records["type"] == Occasion.NEW
    if holds.any():
        history, first_days = shard.history(rows[holds]), np.full(holds.sum(), LAST_DAY)
        used = history.entries["used"]
        np.minimum.at(first_days, history.owners()[used], history.entries["day"][used])
        holds[holds] = first_days == days_of(records["moment"][holds], shard.rules.timezone)
    return holds


def days_of(seconds: np.ndarray, timezone: str) -> np.ndarray:
    days = np.arange(seconds.min() // SECONDS_A_DAY - 1, seconds.max() // SECONDS_A_DAY + 2)
    return days[np.searchsorted([start_of(day, timezone) for day in days], seconds, "right") - 1]
