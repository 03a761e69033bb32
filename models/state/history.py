"""What the learners see of subscribers: their counted events, in order, as columns."""

from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from ebbwatch.models.arrays import as_bytes
from ebbwatch.models.calendar import FIRST_MONTH, MONTH_OF_DAY
from ebbwatch.models.events.kinds import Service

MONTH_WORDS = 16

ENTRY = np.dtype(
    [
        ("money", "f8"),  # NaN where the event had none; negative for a refund
        ("quantity", "f4"),
        ("genres", "i4"),  # an index into `History.genre_lists`
        ("count", "u4"),  # events in this entry
        ("days", "u4"),  # bit d - 1 is set for each day d of the month that this entry covers
        ("day", "i4"),  # the last of those days
        ("kind", "u1"),
        ("used", "?"),  # counts for the churn definition: a rental, or outgoing usage above 0
    ],
    align=True,
)
"""One event; or, once a month's usage ids have been dropped, that month's total of one kind."""


class Rented(NamedTuple):
    """One element for each rental, in any order."""

    owner: np.ndarray  # the subscriber's place among the rows asked for
    genres: np.ndarray  # an index into `lists`, of any number type: a view of the log will do
    lists: list[tuple[str, ...]]


@dataclass(frozen=True)
class History:
    """Subscriber `i` owns `entries[starts[i]:starts[i + 1]]`, oldest first.

    `months[i]` is the bitmap of their months with usage: bit `m - FIRST_MONTH`, lowest word first.
    """

    service: Service
    starts: np.ndarray
    entries: np.ndarray
    months: np.ndarray
    genre_lists: list[tuple[str, ...]]
    ended: np.ndarray = field(default_factory=lambda: np.zeros(0))  # the day of a termination or switch, or 0
    ending: np.ndarray = field(default_factory=lambda: np.zeros(0))  # the `Status` that it gives, or 0

    def __post_init__(self) -> None:
        if len(self.ended) == 0:
            object.__setattr__(self, "ended", np.zeros(len(self), np.int32))
            object.__setattr__(self, "ending", np.zeros(len(self), np.uint8))

    def __len__(self) -> int:
        return len(self.months)

    def owners(self) -> np.ndarray:
        """The subscriber of each entry."""
        return np.repeat(np.arange(len(self), dtype=np.int32), np.diff(self.starts))

    def take(self, rows: np.ndarray) -> "History":
        sizes = np.diff(self.starts)[rows]
        starts = np.concatenate([[0], np.cumsum(sizes)])
        places = np.repeat(self.starts[rows] - starts[:-1], sizes) + np.arange(starts[-1])
        own = self.months[rows], self.genre_lists, self.ended[rows], self.ending[rows]
        return History(self.service, starts, self.entries.take(places), *own)

    def until(self, day: int) -> "History":
        """The same subscribers, as they were known at the end of `day`."""
        kept = self.entries["day"] <= day
        month = int(MONTH_OF_DAY[day])
        earlier = np.packbits(np.arange(MONTH_WORDS * 64) < month - FIRST_MONTH, bitorder="little")
        months = self.months & earlier.view(np.uint64)
        in_month = kept & self.entries["used"] & (MONTH_OF_DAY[self.entries["day"]] == month)
        word, bit = divmod(month - FIRST_MONTH, 64)
        months[self.owners()[in_month], word] |= np.uint64(1 << bit)
        starts = np.concatenate([[0], np.cumsum(kept)])[self.starts]
        endings = (column * (self.ended <= day) for column in (self.ended, self.ending))
        return History(self.service, starts, self.entries.compress(kept), months, self.genre_lists, *endings)

    @staticmethod
    def join(parts: "list[History]") -> "History":
        """Several shards' subscribers, one shard after another."""
        entries = np.concatenate([as_bytes(part.entries) for part in parts]).view(ENTRY)
        lists: list[tuple[str, ...]] = []
        at = 0
        for part in parts:
            entries["genres"][at : at + len(part.entries)] += len(lists)
            lists += part.genre_lists
            at += len(part.entries)
        sizes = np.concatenate([[0], *(np.diff(part.starts) for part in parts)])
        months, ended, ending = map(np.concatenate, zip(*((p.months, p.ended, p.ending) for p in parts), strict=True))
        return History(parts[0].service, np.cumsum(sizes), entries, months, lists, ended, ending)
