"""What a shard stores of triggers. A field that older state lacks is zero, which must keep its meaning."""

from enum import IntEnum

import numpy as np
import polars as pl

from ebbwatch.models.calendar import SECONDS_A_DAY
from ebbwatch.models.state.shard import Shard
from ebbwatch.models.stored import Arrays, conformed
from ebbwatch.models.tracked_columns import TrackedColumns

RECENT_DAYS = 14
RECENT_SECONDS = RECENT_DAYS * SECONDS_A_DAY
NO_SILENCE = NO_WAVE = 0


class Occasion(IntEnum):
    """What a trigger is about. Those of churn alerts are `AlertType` plus one."""

    NONE = 0
    AT_RISK = 1
    CHURNED = 2
    REACTIVATED = 3
    HIGH_RISK = 4
    SEGMENT_MOVE = 5
    INACTIVE = 6
    NEW = 7


class CancelCause(IntEnum):
    NONE = 0
    RETURNED = 1
    RETRACTED = 2
    ERASED = 3
    DO_NOT_CONTACT = 4
    REPLACED = 5
    TERMINATED = 6
    SWITCHED = 7
    EXCLUDED = 8


OCCASION_NAMES = pl.Series([occasion.name.lower() for occasion in Occasion])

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
        ("revealed_at", "<u4"),  # Unix time at which a load or a correction brought the silence to light
    ]
)

SENT = np.dtype(
    [
        ("second", "<u4"),  # when it was sent; it ends the trigger's id
        ("moment", "<u4"),
        ("silent_after", "<u2"),
        ("month", "<i2"),
        ("triggered", "<u2", 2),  # the subscriber's triggers about a silence so far: contacted, and held out
        ("returned", "<u2", 2),
        ("type", "u1"),
        ("hold_out", "?"),
        ("open", "?"),  # not cancelled
        ("cause", "u1"),  # of its cancellation
        ("arm", "<u4"),  # the key of its rule and action in `Arms`
    ]
)

SENT_TO_ROW = np.dtype([("row", "<i4"), *SENT.descr])
SENT_TO_HASH = np.dtype([("hash", "<u8"), *SENT.descr])
CANDIDATE_OF_HASH = np.dtype([("hash", "<u8"), *CANDIDATE.descr])
"""These two are for another namespace, where the subscriber has another row."""


class SparseColumns(TrackedColumns):
    """Most subscribers have no such record, so a snapshot holds only those whose `marker` field is set."""

    def __init__(self, dtype: np.dtype, marker: str = "type") -> None:
        super().__init__(dtype)
        self._marker = marker

    def in_use(self) -> np.ndarray:
        return np.flatnonzero(self.records[self._marker])

    def put(self, rows: np.ndarray, records: np.ndarray) -> None:
        self.set(rows, **{name: records[name] for name in self.records.dtype.names or ()})


class TrackedLog(SparseColumns):
    """Records that are only ever added to. Their places have nothing to do with the subscribers' rows."""

    def cover(self, count: int) -> None:
        pass

    def append(self, records: np.ndarray) -> None:
        places = len(self.records) + np.arange(len(records))
        super().cover(len(self.records) + len(records))
        self.put(places, records)

    def keep(self, stays: np.ndarray) -> None:
        """Records that belong to a subscriber follow their row, or go with them."""
        if "row" in (self.records.dtype.names or ()):
            super().keep(stays[self.records["row"]])
            self.records["row"] = (np.cumsum(stays) - 1)[self.records["row"]]

    def apply(self, changes: Arrays) -> None:
        super().cover(max(len(self.records), changes.read("rows", np.int32).max(initial=-1) + 1))
        super().apply(changes)


def recast(records: np.ndarray, dtype: np.dtype, **more: np.ndarray) -> np.ndarray:
    """Records of another type, with the fields that both have, and `more`."""
    result = conformed(records, dtype).copy()
    for name, values in more.items():
        result[name] = values
    return result


def pairs(ordered: np.ndarray, wanted: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """A join: the places in `wanted` and in the sorted array of every two equal values.

    >>> [places.tolist() for places in pairs(np.array([3, 3, 5]), np.array([5, 4, 3]))]
    [[0, 2, 2], [2, 0, 1]]
    """
    first, end = ordered.searchsorted(wanted, "left"), ordered.searchsorted(wanted, "right")
    owners = np.repeat(np.arange(len(wanted)), end - first)
    return owners, first[owners] + np.arange(len(owners)) - owners.searchsorted(owners)


def id_hashes(shard: Shard, rows: np.ndarray) -> np.ndarray:
    return shard.subscribers.strings.take(rows).hashes()


def rests_on(records: np.ndarray, alerts: np.ndarray) -> np.ndarray:
    return (records["type"] == alerts["type"] + 1) & (records["month"] == alerts["month"])


def expiry_of(records: np.ndarray) -> np.ndarray:
    return records["moment"].astype(np.int64) + RECENT_SECONDS


def iso_times(seconds: np.ndarray) -> pl.Series:
    return pl.Series((seconds.astype(np.int64) * 1000).astype("M8[ms]")).dt.to_string("%Y-%m-%dT%H:%M:%SZ")
