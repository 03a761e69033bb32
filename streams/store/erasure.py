"""Erasures in the control topic. It knows a subscriber only by the hash of their id."""

import time
from collections.abc import Mapping

import numpy as np

from ebbwatch.models.events.batch import Events
from ebbwatch.models.events.kinds import Service
from ebbwatch.models.events.text import Text
from ebbwatch.models.state.erasures import Erasures
from ebbwatch.streams.store import folders
from ebbwatch.streams.store.compacted_table import Key
from ebbwatch.streams.store.namespace import Namespace


def erasures_of(namespace: Namespace) -> dict[int, int]:
    """Unix times, by hash."""
    return {int(hashed, 16): second for hashed, second in namespace.control.values(folders.ERASURES).items()}


def erased_at(namespace: Namespace, hashed: int) -> int:
    """The Unix time of one subscriber's erasure, or -1."""
    return namespace.control.get(_key(hashed), -1)


class ErasureFilter:
    """Finds what predates its subscriber's erasure. It reads the erasures again only when they have changed."""

    def __init__(self, namespace: Namespace) -> None:
        self._namespace, self._erasures, self._read_at = namespace, Erasures(), -1

    def allowed(self, events: Events, rows: np.ndarray) -> np.ndarray:
        """Those of `rows` that may enter the routed topic, where they could outstay the last worker."""
        if len(self._current().records) == 0:
            return rows
        return rows[~self.hides(events.subscribers.take(rows), events.records["second"][rows])]

    def hides(self, subscribers: Text, seconds: np.ndarray) -> np.ndarray:
        return seconds <= self._current().seconds(subscribers.hashes())

    def _current(self) -> Erasures:
        if (changed_at := self._namespace.control.changed_at(folders.ERASURES)) != self._read_at:
            self._erasures.note(erasures_of(self._namespace))
            self._read_at = changed_at
        return self._erasures


def erasures_now(namespace: Namespace, subscribers: list[str]) -> dict[int, int]:
    """Each is later than any earlier erasure of its subscriber, or the shards would take it for old news."""
    now = int(time.time())
    return {hashed: max(now, erased_at(namespace, hashed) + 1) for hashed in Text.of(subscribers).hashes().tolist()}


async def post_erasures(namespace: Namespace, erasures: Mapping[int, int]) -> None:
    """Those that are later than those stored."""
    if news := {_key(hashed): second for hashed, second in erasures.items() if second > erased_at(namespace, hashed)}:
        await namespace.control.put(news)
        await namespace.control.sync()


def shards_behind(namespace: Namespace) -> int:
    """How many shards have yet to commit the last erasure."""
    asked_at = namespace.control.changed_at(folders.ERASURES)
    reports = [report for service in Service for report in namespace.progress.values(folders.shards(service)).values()]
    return len(Service) * namespace.shards - sum(report.broadcast_offset >= asked_at for report in reports)


def _key(hashed: int) -> Key[int]:
    return folders.ERASURES[f"{hashed:016x}"]
