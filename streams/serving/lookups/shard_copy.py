"""Keeps Redis's copy of one shard."""

import uuid
from typing import NamedTuple

import numpy as np
import polars as pl

from ebbwatch.models.engine.engine import Engine
from ebbwatch.models.events.text import Text
from ebbwatch.models.state.erasures import ERASURE
from ebbwatch.streams.results.profiles import profile_frame
from ebbwatch.streams.serving.lookups.backlog import Backlog
from ebbwatch.streams.serving.lookups.store import CALL_ROWS, Head, Parcel, RedisDown, Store, Verdict

_REFILL_ROWS = 3000  # the shard waits while they are read
_MOST_URGENT_ROWS = 20_000


class RedisUpdate(NamedTuple):
    """What was read at one commit. The hashes are erased before the profiles are written."""

    version: int
    erased: np.ndarray
    rows: np.ndarray
    profiles: pl.DataFrame | None

    def parcels(self) -> list[Parcel]:
        """At least one: a write of nothing still finds out whether Redis has lost anything."""
        gone, listed = self.erased, self.profiles
        if listed is not None and (absent := listed["status"] == "absent").any():  # such as an excluded line
            gone = np.append(gone, Text.from_series(listed["subscriber_id"].filter(absent)).hashes())
            listed = listed.filter(~absent)
        erasures = [Parcel.of_erasures(gone[at : at + CALL_ROWS].tolist()) for at in range(0, len(gone), CALL_ROWS)]
        frames = () if listed is None else listed.iter_slices(CALL_ROWS)
        return [*erasures, *map(Parcel.of_profiles, frames)] or [Parcel.of_erasures([])]


class ShardCopy:
    """It assumes nothing of Redis at first, or after a loss: every erasure and profile is sent again."""

    def __init__(self, store: Store, engine: Engine, shard: int, made: str) -> None:
        self._store, self._engine, self._shard, self._made = store, engine, shard, made
        self.backlog, self._size, self._events = Backlog(), 0, engine.shard.log.count
        self._start_over()

    def _start_over(self) -> None:
        self._writer, self._writes = uuid.uuid4().hex, 0
        self._refill, self._was_whole = True, False
        self._erasures = np.zeros(0, ERASURE)  # those that were taken from the engine
        self._unerased = np.zeros(0, np.uint64)

    def take(self, version: int) -> RedisUpdate:
        """Call it while the engine is committed and still."""
        engine, self._size = self._engine, len(self._engine.shard)
        if engine.erasures.records is not self._erasures:
            news = np.setdiff1d(engine.erasures.records, self._erasures)["hash"]
            self._erasures, self._unerased = engine.erasures.records, np.union1d(self._unerased, news)
            self._refill |= len(news) > 0 and len(self.backlog) > 0  # an erasure moves the later rows up
        if self._refill:
            self.backlog.fill(self._size)
        self._refill, urgent = False, self._queue_changes()
        rows = self.backlog.pop(urgent + _REFILL_ROWS)
        profiles = profile_frame(engine, rows, engine.scores.is_high(rows)) if len(rows) else None
        return RedisUpdate(version, self._unerased, rows, profiles)

    def _queue_changes(self) -> int:
        """Returns how many are urgent. Where a close or a model changed many, those with new events are."""
        events, changed = self._engine.shard.log.kept, self._engine.take_outdated(self._size)
        new, self._events = events[self._events :], len(events)
        self.backlog.push(changed, self._size)
        if len(changed) <= min(_REFILL_ROWS + len(new), _MOST_URGENT_ROWS):
            return len(changed)
        urgent = np.unique(new["row"][-_MOST_URGENT_ROWS:])
        self.backlog.push(urgent, self._size)
        return len(urgent)

    async def send(self, batch: RedisUpdate, parcels: list[Parcel]) -> Verdict:
        """After a failure the batch is read anew, so what is written late is not old."""
        try:
            for parcel in parcels:
                leaves_current = (self._was_whole or parcel is parcels[-1]) and not len(self.backlog)
                if (verdict := await self._write(batch.version, parcel, leaves_current)) != "written":
                    self._start_over()
                    return verdict
        except RedisDown:
            self.backlog.push(batch.rows, self._size)
            self._was_whole = False
            raise
        self._unerased, self._was_whole = batch.erased[:0], not len(self.backlog)
        return "written"

    async def _write(self, version: int, parcel: Parcel, leaves_current: bool) -> Verdict:
        follows = f"{self._writer}:{self._writes}" if self._writes else ""
        head = Head(self._made, self._shard, version, follows, f"{self._writer}:{self._writes + 1}")
        verdict: Verdict = "clearing"
        while verdict == "clearing":
            verdict = await self._store.write(self._engine.shard.service, head, parcel, leaves_current)
        self._writes += 1
        return verdict
