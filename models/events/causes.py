"""Why a record is rejected, and the limits behind some of the reasons."""

from collections import Counter
from enum import IntEnum

import numpy as np

from ebbwatch.models.calendar import FIRST_DAY, date_of

MAX_RECORD_BYTES = 256 * 1024
MAX_NESTING = 32
MAX_ID_BYTES = 256
MAX_GENRES = 1000
MAX_GENRES_BYTES = 16 * 1024
MAX_MONEY = 1e12
MAX_QUANTITY = 1e15
MAX_MONTHLY_RECHARGES = 1000
MAX_ATTRIBUTES = 50  # in one record
MAX_ATTRIBUTE_NAMES = 200  # in one shard
MAX_ATTRIBUTE_NAME_BYTES = 64
MAX_ATTRIBUTE_VALUE_BYTES = 256

OPEN_DAYS = 35
"""A load can be taken back, and a month's usage corrected, for this many days after the last of it arrived."""


class Cause(IntEnum):
    FINE = 0
    NO_VALUE = 1
    TOO_LARGE = 2
    NOT_JSON = 3
    NOT_AN_OBJECT = 4
    TOO_DEEP = 5
    NO_ID = 6
    BAD_ID = 7
    LONG_ID = 8
    NO_TIME = 9
    BAD_TIME = 10
    EARLY_TIME = 11
    FUTURE_TIME = 12
    BAD_EVENT_ID = 13
    BAD_MONEY = 14
    NEGATIVE_MONEY = 15  # only in dead letters from before refunds were read
    BAD_KIND = 16
    BAD_QUANTITY = 17
    BAD_DIRECTION = 18
    BAD_GENRES = 19
    BAD_EXPRESSION = 20
    NOT_AVRO = 21
    UNKNOWN_SCHEMA = 22
    UNREADABLE_BATCH = 23
    NO_KIND = 24
    BAD_REVISION = 26
    BAD_VOID = 27
    VOID_WITHOUT_ID = 28
    SEALED_MONTH = 29
    UNMATCHED_VOID = 30
    BAD_STATUS = 31
    BAD_SERVICE = 32
    BAD_ATTRIBUTES = 33
    TOO_MANY_ATTRIBUTES = 34

    @property
    def message(self) -> str:
        return _MESSAGES[self]


def counts_by_cause(causes: np.ndarray) -> Counter[str]:
    """By name, and without those that are fine."""
    counts = enumerate(np.bincount(causes).tolist())
    return Counter({Cause(code).name.lower(): count for code, count in counts if code and count})


_MESSAGES = {
    Cause.FINE: "",
    Cause.NO_VALUE: "the record's value is null or empty",
    Cause.TOO_LARGE: f"the record is larger than {MAX_RECORD_BYTES // 1024} KiB",
    Cause.NOT_JSON: "the record is not valid JSON in UTF-8",
    Cause.NOT_AN_OBJECT: "the record is not a JSON object",
    Cause.TOO_DEEP: f"the record is nested more than {MAX_NESTING} deep",
    Cause.NO_ID: "subscriber_id is missing",
    Cause.BAD_ID: "subscriber_id is neither text nor a whole number",
    Cause.LONG_ID: f"subscriber_id is longer than {MAX_ID_BYTES} bytes",
    Cause.NO_TIME: "time is missing",
    Cause.BAD_TIME: "time is unreadable: not an ISO 8601 date or date-time, nor Unix seconds or milliseconds",
    Cause.EARLY_TIME: f"time is before {date_of(FIRST_DAY)}",
    Cause.FUTURE_TIME: "time is in the future: more than a day ahead of the record's arrival",
    Cause.BAD_EVENT_ID: "event_id is neither text nor a number",
    Cause.BAD_MONEY: f"price or amount is not a number up to {MAX_MONEY:.0e}",
    Cause.NEGATIVE_MONEY: "price or amount is negative",
    Cause.BAD_KIND: "kind is unknown: not call, sms, data or recharge",
    Cause.BAD_QUANTITY: f"quantity is not a number from 0 to {MAX_QUANTITY:.0e}",
    Cause.BAD_DIRECTION: "direction is neither out nor in",
    Cause.BAD_GENRES: f"genres is not a list of up to {MAX_GENRES} names in {MAX_GENRES_BYTES // 1024} KiB",
    Cause.BAD_EXPRESSION: "an expression of the source fails on this record",
    Cause.NOT_AVRO: "the record does not match its Avro schema",
    Cause.UNKNOWN_SCHEMA: "the schema registry has no readable schema with the id of this record",
    Cause.UNREADABLE_BATCH: "the record batch inflates past 32 MiB, or cannot be inflated",
    Cause.NO_KIND: "an amount without kind or quantity may be a recharge or usage: set the source's kind",
    Cause.BAD_REVISION: "revision is neither a whole number from 0 up nor a time",
    Cause.BAD_VOID: "void is neither true nor false",
    Cause.VOID_WITHOUT_ID: "a void has no event_id",
    Cause.SEALED_MONTH: (
        f"the month is sealed: its usage can be added to or corrected for {OPEN_DAYS} days after the last of it arrived"
    ),
    Cause.UNMATCHED_VOID: "no event has the id of this void; if it is in a sealed month, it cannot be withdrawn",
    Cause.BAD_STATUS: "status is unknown: not activated, terminated or excluded",
    Cause.BAD_SERVICE: "service is neither vod nor prepaid",
    Cause.BAD_ATTRIBUTES: (
        f"attributes is not an object of up to {MAX_ATTRIBUTES} plain values of {MAX_ATTRIBUTE_VALUE_BYTES} bytes, "
        f"with one-line names of up to {MAX_ATTRIBUTE_NAME_BYTES}"
    ),
    Cause.TOO_MANY_ATTRIBUTES: f"an attribute has a new name, and {MAX_ATTRIBUTE_NAMES} names are in use",
}
