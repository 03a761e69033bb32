"""A batch of events, as columns."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from ebbwatch.models.arrays import as_bytes
from ebbwatch.models.calendar import FIRST_DAY, LAST_DAY
from ebbwatch.models.compiled import kernel
from ebbwatch.models.errors import DamagedState
from ebbwatch.models.events.kinds import IS_USAGE
from ebbwatch.models.events.text import Text
from ebbwatch.models.stored import Arrays

EVENT = np.dtype(
    [
        ("id", "<u8"),  # the hash of event_id; 0 where there is none
        ("money", "<f8"),  # NaN where there is none
        ("quantity", "<f4"),
        ("genres", "<i4"),  # an index into `Events.genre_lists`; for an attribute, that is its name and value
        ("second", "<u4"),  # Unix time
        ("day", "<u2"),  # in the operator's time zone
        ("kind", "u1"),
        ("used", "?"),  # counts for the churn definition
    ]
)
VERSION = np.dtype([("revision", "<i8"), ("load", "<u4"), ("void", "?")])


@dataclass(frozen=True)
class Events:
    subscribers: Text
    records: np.ndarray
    genre_lists: Text  # each is genres separated by "|", as they were given
    versions: np.ndarray | None = None  # `VERSION` records, unless all would be 0

    def __len__(self) -> int:
        return len(self.records)

    def take(self, indices: np.ndarray) -> "Events":
        versions = None if self.versions is None else self.versions.take(indices)
        return Events(self.subscribers.take(indices), self.records.take(indices), self.genre_lists, versions)

    def compacted(self) -> "Events":
        """With ids in a buffer of their own, so that the fetch or chunk which they came in can go."""
        return replace(self, subscribers=Text.join([self.subscribers]))

    @property
    def loads(self) -> np.ndarray | None:
        return None if self.versions is None else self.versions["load"]

    def in_load(self, loads: int | np.ndarray) -> "Events":
        """The same events as part of a load, or each of its own. A later load has a higher number; 0 is none."""
        if not np.any(loads):
            return self
        versions = np.zeros(len(self), VERSION) if self.versions is None else self.versions.copy()
        versions["load"] = loads
        return replace(self, versions=versions)

    def without_unused_genres(self) -> "Events":
        used = np.bincount(self.records["genres"], minlength=len(self.genre_lists)) > 0
        records = self.records.copy()
        records["genres"] = (used.cumsum() - 1)[records["genres"]]
        return replace(self, records=records, genre_lists=self.genre_lists.take(used))

    def to_arrays(self) -> dict[str, np.ndarray]:
        texts = self.subscribers.to_arrays("subscribers") | self.genre_lists.to_arrays("genre_lists")
        return {"records": self.records, **texts} | ({} if self.versions is None else {"versions": self.versions})

    @staticmethod
    def from_arrays(arrays: Arrays) -> "Events":
        records = np.require(arrays.read("records", EVENT), requirements=["A", "O"])
        versions = arrays.read("versions", VERSION).copy() if "versions" in arrays else None
        subscribers, genre_lists = (Text.from_arrays(arrays, name) for name in ("subscribers", "genre_lists"))
        if len(subscribers) != len(records) or not _in_range(records, len(genre_lists)):
            raise DamagedState("a batch of events has values that no event can have")
        return Events(subscribers, records, genre_lists, versions)

    @staticmethod
    def join(parts: "Sequence[Events]") -> "Events":
        if len(parts) == 1:
            return parts[0]
        records = np.concatenate([as_bytes(part.records) for part in parts]).view(EVENT)
        versions = np.zeros(len(records), VERSION) if any(part.versions is not None for part in parts) else None
        at, first_list = 0, 0
        for part in parts:
            records["genres"][at : at + len(part)] += first_list
            if versions is not None and part.versions is not None:
                versions[at : at + len(part)] = part.versions
            at, first_list = at + len(part), first_list + len(part.genre_lists)
        subscribers, genre_lists = zip(*((part.subscribers, part.genre_lists) for part in parts), strict=True)
        return Events(Text.join(subscribers), records, Text.join(genre_lists), versions)


@kernel
def _in_range(records: np.ndarray, genre_lists: int) -> bool:
    """Kernels index by these fields, and check no bounds."""
    fine = True
    for at in range(len(records)):
        event = records[at]
        fine &= (0 <= event.genres < genre_lists) & (event.kind < len(IS_USAGE)) & (FIRST_DAY <= event.day <= LAST_DAY)
    return fine
