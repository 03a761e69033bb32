"""What a shard stores of triggers, and how a silence is told from a return."""

from enum import IntEnum

import numpy as np

from ebbwatch.models.calendar import SECONDS_A_DAY
from ebbwatch.models.events.kinds import Kind
from ebbwatch.models.state.shard import Shard
from ebbwatch.models.tracked_columns import TrackedColumns

RECENT_SECONDS = 14 * SECONDS_A_DAY
NO_SILENCE = NO_WAVE = 0


class Occasion(IntEnum):
    """What a trigger is about. Those of churn alerts are `AlertType` plus one."""

    NONE = 0
    AT_RISK = 1
    CHURNED = 2
    REACTIVATED = 3
    HIGH_RISK = 4
    SEGMENT_MOVE = 5


CANDIDATE = np.dtype(
    [
        ("moment", "<u4"),  # Unix time of what happened
        ("number", "<u4"),  # ends the id of the output that told of it
        ("risk", "<f4"),  # as an alert gave it, since the churned have none of their own
        ("silent_after", "<u2"),  # a day: activity after it is a return
        ("wave", "<u2"),  # the day at whose end it happened, unless the subscriber's own event caused it
        ("month", "<i2"),  # of an alert
        ("before", "<i2"),  # the segments of a move
        ("after", "<i2"),
        ("type", "u1"),
        ("lapsed", "?"),  # is no longer true
    ]
)

SENT = np.dtype(
    [
        ("second", "<u4"),  # when the latest trigger was sent; it ends that trigger's id
        ("moment", "<u4"),
        ("silent_after", "<u2"),
        ("month", "<i2"),
        ("triggered", "<u2", 2),  # all of their triggers about a silence: contacted, and held out
        ("returned", "<u2", 2),
        ("type", "u1"),
        ("hold_out", "?"),
        ("open", "?"),  # not cancelled
    ]
)

INHERITED = np.dtype([("hash", "<u8"), ("sent", SENT)])


class TypedMarks(TrackedColumns):
    """Most subscribers have no such record, so a snapshot holds only those with a type."""

    def in_use(self) -> np.ndarray:
        return np.flatnonzero(self.records["type"])

    def put(self, rows: np.ndarray, records: np.ndarray) -> None:
        self.set(rows, **{name: records[name] for name in records.dtype.names or ()})


def id_hashes(shard: Shard, rows: np.ndarray) -> np.ndarray:
    return shard.subscribers.strings.take(rows).hashes()


def is_activity(events: np.ndarray) -> np.ndarray:
    """Any purchase or usage. A recharge is no usage to the churn definition, yet its payer has not left."""
    return events["used"] | (events["kind"] == Kind.RECHARGE)


def last_active_days(shard: Shard, rows: np.ndarray) -> np.ndarray:
    days = np.zeros(len(rows), np.int32)
    for block in shard.blocks(np.arange(len(rows))):
        history = shard.history(rows[block])
        np.maximum.at(days, block[history.owners()], history.entries["day"] * is_activity(history.entries))
    return days


def breaks_silence(records: np.ndarray, active_days: np.ndarray) -> np.ndarray:
    return (records["silent_after"] != NO_SILENCE) & (active_days > records["silent_after"])


def rests_on(records: np.ndarray, alerts: np.ndarray) -> np.ndarray:
    return (records["type"] == alerts["type"] + 1) & (records["month"] == alerts["month"])
