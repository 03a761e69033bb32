"""Subscribers who were erased, known only by the hash of their id."""

from collections.abc import Mapping

import numpy as np

from ebbwatch.models.events.batch import Events

ERASURE = np.dtype([("hash", "<u8"), ("second", "<i8")])


class Erasures:
    def __init__(self) -> None:
        self.records = np.zeros(0, ERASURE)  # sorted by hash

    def note(self, asked: Mapping[int, int]) -> np.ndarray:
        """Take in times of erasure by hash. Returns the hashes whose erasure is news."""
        known = dict(zip(self.records["hash"].tolist(), self.records["second"].tolist(), strict=True))
        news = {hashed: second for hashed, second in asked.items() if second > known.get(hashed, -1)}
        if news:
            self.records = np.array(sorted((known | news).items()), ERASURE)
        return np.array(list(news), np.uint64)

    def seconds(self, hashes: np.ndarray) -> np.ndarray:
        """When each of these subscribers was erased, or -1."""
        if len(self.records) == 0:
            return np.full(len(hashes), -1)
        nearest = self.records.take(self.records["hash"].searchsorted(hashes), mode="clip")
        return np.where(nearest["hash"] == hashes, nearest["second"], -1)

    def hides(self, events: Events) -> np.ndarray | None:
        """A mask of the events dated up to their subscriber's erasure. None if nobody was erased."""
        return events.records["second"] <= self.seconds(events.subscribers.hashes()) if len(self.records) else None
