"""What a shard sends the leader to learn from."""

import math
import time

import numpy as np

from ebbwatch.models.engine.journal import Journal
from ebbwatch.models.events.kinds import Service
from ebbwatch.models.genres.counts import count
from ebbwatch.models.state.churn import NO_DAY, Status
from ebbwatch.streams.settings import Settings
from ebbwatch.streams.store import folders
from ebbwatch.streams.store.compacted_table import Changes
from ebbwatch.streams.store.namespace import Namespace
from ebbwatch.streams.store.records import ShardSample

SAMPLE_SIZE = 20_000
"""Subscribers, over all shards. Those with the lowest hashes are a uniform sample, and a steady one."""

_MOST_A_SHARD = 10_000  # keeps the record well inside a default broker's limit
_PAUSED_SECONDS, _FLOWING_SECONDS = 2, 300  # sampling and learning take a second or two, which alerts feel


class Sampler:
    def __init__(
        self, namespace: Namespace, service: Service, number: int, journal: Journal, settings: Settings
    ) -> None:
        self._key, self._settings = folders.samples(service)[number], settings
        self._engine, self._checkpoint = journal.engine, journal.checkpoint
        self._size = min(SAMPLE_SIZE // namespace.shards, _MOST_A_SHARD)
        stored = namespace.progress.get(self._key)
        self._offset, self._broadcast_offset = (stored.offset, stored.broadcast_offset) if stored else (-1, -1)
        self._taken_at = -math.inf

    def is_due(self, paused: bool) -> bool:
        """At once after a close or a new model. After events: soon if they pause, and else now and then."""
        if self._engine.shard.as_of == NO_DAY:
            return False
        if self._checkpoint.broadcast_offset != self._broadcast_offset:
            return True
        interval = _PAUSED_SECONDS if paused else _FLOWING_SECONDS
        return self._checkpoint.offset != self._offset and time.monotonic() - self._taken_at > interval

    def take(self) -> Changes:
        engine, shard = self._engine, self._engine.shard
        hashes = shard.subscribers.strings.hashes()
        rows = np.argpartition(hashes, self._size)[: self._size] if len(hashes) > self._size else np.arange(len(hashes))
        segments = engine.segments()
        rents = shard.service is Service.VOD
        self._offset, self._broadcast_offset = self._checkpoint.offset, self._checkpoint.broadcast_offset
        sample = ShardSample(
            self._offset,
            self._broadcast_offset,
            shard.as_of,
            lrfmp=shard.lrfmp_to_segment(rows).round(6).ravel().tolist(),
            genres=count(shard.rented(), segments, engine.genre_model.tops, self._settings) if rents else {},
            statuses=np.bincount(shard.standing()["status"], minlength=len(Status)).tolist(),
            segments=np.bincount(segments[segments >= 0]).tolist(),
        )
        self._taken_at = time.monotonic()
        return {self._key: sample}
