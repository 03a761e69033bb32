"""Erasures and unloads in the control topic. It knows a subscriber only by the hash of their id."""

import time
from collections.abc import Callable, Mapping
from typing import NamedTuple

import numpy as np

from ebbwatch.models.engine.engine import Engine
from ebbwatch.models.events.batch import Events
from ebbwatch.models.events.kinds import Service
from ebbwatch.models.events.text import Text
from ebbwatch.models.state.erasures import Erasures
from ebbwatch.streams.store import folders
from ebbwatch.streams.store.compacted_table import Key
from ebbwatch.streams.store.namespace import Namespace

ShardCount = Callable[[Namespace, Service], int]


def erasures_of(namespace: Namespace) -> dict[int, int]:
    """Unix times, by hash."""
    return {int(hashed, 16): second for hashed, second in namespace.control.values(folders.ERASURES).items()}


def unloaded(namespace: Namespace) -> set[int]:
    """The loads that have been taken back."""
    return set(map(int, namespace.control.values(folders.UNLOADED)))


class Withdrawals(NamedTuple):
    """All that no shard may hold. It is a copy, so a thread may apply it."""

    erasures: dict[int, int]
    loads: set[int]

    @staticmethod
    def of(namespace: Namespace) -> "Withdrawals":
        return Withdrawals(erasures_of(namespace), unloaded(namespace))

    def apply(self, engine: Engine) -> None:
        engine.forget(self.erasures)
        for load in sorted(self.loads - engine.shard.unloaded):
            engine.unload(load)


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


async def confirmation(namespace: Namespace, done: str, shards_behind: ShardCount, patience_seconds: float) -> str:
    """Waits until no shard is behind, and says whether that came about."""
    if not namespace.has_rules:
        return f"{namespace.name}: recorded. No worker has run yet, so there is no state to change."
    deadline = time.monotonic() + patience_seconds
    while (behind := sum(shards_behind(namespace, each) for each in Service)) and time.monotonic() < deadline:
        await namespace.progress.moved(timeout_seconds=0.2)
    if not behind:
        return f"{namespace.name}: {done}."
    return (
        f"{namespace.name}: recorded, but not {done} yet: no worker has confirmed it for {behind} shards in "
        f"{patience_seconds:g} s. If none is running, start one: it does this before anything else. "
        "If one is, see its log."
    )


def shards_yet_to_withdraw(namespace: Namespace, service: Service) -> int:
    """How many have yet to commit the last erasure or unload."""
    asked_at = namespace.control.changed_at(*folders.WITHDRAWALS)
    reports = namespace.progress.values(folders.shards(service)).values()
    return namespace.shards - sum(report.broadcast_offset >= asked_at for report in reports)


def unerased_shards(namespace: Namespace, service: Service) -> int:
    """How many have yet to commit the last erasure, or to trim their older records."""
    if (asked_at := namespace.control.changed_at(folders.ERASURES)) < 0 or not namespace.has_rules:
        return 0
    reports = namespace.progress.values(folders.shards(service)).values()
    done = sum(min(report.broadcast_offset, report.erasure.trimmed_offset) >= asked_at for report in reports)
    return namespace.shards - done


def erased_since(namespace: Namespace, offset: int) -> np.ndarray:
    """The hashes of those erased after an offset of the control topic."""
    return np.array([each for each in erasures_of(namespace) if namespace.control.offset_of(_key(each)) > offset], "u8")


def _key(hashed: int) -> Key[int]:
    return folders.ERASURES[f"{hashed:016x}"]
