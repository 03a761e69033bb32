"""The records of a shard's log."""

import numpy as np

LOGGED = np.dtype(
    [
        ("id", "<u8"),  # for a month's total: its count of events << 32 | its mask of days
        ("money", "<f8"),  # for an attribute, the number of its text
        ("detail", "<f4"),  # the quantity; for a rental, the number of its list of genres
        ("previous", "<u4"),  # the place of the subscriber's entry before this one, plus one
        ("row", "<u4"),
        ("day", "<u2"),
        ("kind", "u1"),
        ("flags", "u1"),
    ]
)

# Flags that say what an entry is. They are stored.
USED = 1  # usage by the churn definition
TOTAL = 2  # stands for a sealed month's usage of one kind
VOID = 4
MANY = 8  # stands for `detail` equal recharges, from a row of monthly totals
STORED_FLAGS = USED | TOTAL | VOID | MANY

# Flags that follow from the other entries with the same id. A restore works them out again.
COUNTS = 16
MARKS = 32  # makes its day and month used. A repeat with another date does, though it does not count.
DEAD = 64  # can never count again, whichever load is taken back

RANK = np.dtype(
    [
        ("revision", "<i8"),
        ("load", "<u4"),
        ("older", "<u4"),  # the place of the next older entry with this subscriber and id, plus one
    ]
)
"""One for each entry, in a log that has met a load, a correction or an account record."""

CHAIN = np.dtype(
    [
        ("newest", "<u4"),  # the place of the subscriber's latest event, plus one
        ("length", "<u4"),
        ("counted", "<u4"),
        ("first_used", "<u2"),  # a day; 0 for never
        ("last_used", "<u2"),
    ]
)
"""One for each subscriber. Their account records form a chain of their own."""
