"""A batch of events, as columns."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from ebbwatch.models.events.text import Text

EVENT = np.dtype(
    [
        ("id", "<u8"),  # the hash of event_id; 0 where there is none
        ("money", "<f8"),  # NaN where there is none
        ("quantity", "<f4"),
        ("genres", "<i4"),  # an index into `Events.genre_lists`
        ("second", "<u4"),  # Unix time
        ("day", "<u2"),  # in the operator's time zone
        ("kind", "u1"),
        ("used", "?"),  # counts for the churn definition
    ]
)


@dataclass(frozen=True)
class Events:
    subscribers: Text
    records: np.ndarray
    genre_lists: Text  # each is genres separated by "|", as they were given

    def __len__(self) -> int:
        return len(self.records)

    def take(self, indices: np.ndarray) -> "Events":
        return Events(self.subscribers.take(indices), self.records.take(indices), self.genre_lists)

    def without_unused_genres(self) -> "Events":
        used = np.bincount(self.records["genres"], minlength=len(self.genre_lists)) > 0
        records = self.records.copy()
        records["genres"] = (used.cumsum() - 1)[records["genres"]]
        return Events(self.subscribers, records, self.genre_lists.take(used))

    def to_arrays(self) -> list[np.ndarray]:
        """Five arrays that `from_arrays` reads back."""
        columns = (self.subscribers, self.genre_lists)
        return [self.records, *(part for text in columns for part in (_sizes(text), text.joined()))]

    @staticmethod
    def from_arrays(batches: list[list[Any]]) -> "Events":
        """Join stored batches into one."""
        records, id_sizes, ids, list_sizes, lists = (np.concatenate(parts) for parts in zip(*batches, strict=True))
        events = records.view(EVENT)
        at, first_list = 0, 0
        for batch in batches:
            count = len(batch[0]) // EVENT.itemsize
            events["genres"][at : at + count] += first_list
            at, first_list = at + count, first_list + len(batch[3]) // 2
        return Events(
            Text.from_sizes(ids, id_sizes.view("<u2")), events, Text.from_sizes(lists, list_sizes.view("<u2"))
        )


def _sizes(text: Text) -> np.ndarray:
    return text.sizes().astype("<u2")
