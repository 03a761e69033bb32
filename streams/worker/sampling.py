"""What a shard sends the leader to learn from."""

import time
from typing import Any

import numpy as np

from ebbwatch.models.engine.engine import Engine
from ebbwatch.models.events.kinds import Service
from ebbwatch.models.genres.counts import count
from ebbwatch.models.state.churn import NO_DAY, Status
from ebbwatch.streams.settings import Settings
from ebbwatch.streams.store import folders
from ebbwatch.streams.store.namespace import Namespace

SAMPLE_SIZE = 20_000
"""Subscribers, over all shards. Those with the lowest hashes are a uniform sample, and a steady one."""

_MOST_A_SHARD = 10_000  # keeps the record well inside a default broker's limit
_PAUSED_SECONDS, _FLOWING_SECONDS = 2, 60


class Sampler:
    def __init__(self, namespace: Namespace, service: Service, number: int, engine: Engine, settings: Settings) -> None:
        self._key, self._engine, self._settings = f"{folders.samples(service)}/{number}", engine, settings
        self._size = min(SAMPLE_SIZE // namespace.shards, _MOST_A_SHARD)
        stored = namespace.progress.get(self._key, {})
        self._taken = (stored.get("offset"), stored.get("orders"))
        self._taken_at = 0.0

    def is_due(self, notes: dict[str, Any], paused: bool) -> bool:
        """At once after an order; after events, soon if they pause and now and then if they do not."""
        if self._engine.shard.as_of == NO_DAY or self._taken == (notes["offset"], notes["orders"]):
            return False
        interval = _PAUSED_SECONDS if paused else _FLOWING_SECONDS
        return self._taken[1] != notes["orders"] or time.monotonic() - self._taken_at > interval

    def take(self, notes: dict[str, Any]) -> dict[str, Any]:
        engine, shard = self._engine, self._engine.shard
        hashes = shard.subscribers.strings.hashes()
        rows = np.argpartition(hashes, self._size)[: self._size] if len(hashes) > self._size else np.arange(len(hashes))
        segments = engine.segments()
        rents = shard.service is Service.VOD
        sample = {
            "offset": notes["offset"],
            "orders": notes["orders"],
            "as_of": shard.as_of,
            "lrfmp": shard.lrfmp(rows).round(6).ravel().tolist(),
            "genres": count(shard.rented(), segments, engine.genre_model.tops, self._settings) if rents else {},
            "statuses": np.bincount(shard.standing()["status"], minlength=len(Status)).tolist(),
            "segments": np.bincount(segments[segments >= 0]).tolist(),
        }
        self._taken, self._taken_at = (notes["offset"], notes["orders"]), time.monotonic()
        return {self._key: sample}
