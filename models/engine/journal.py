"""An engine as stored bytes: one base, which is a whole snapshot, and then deltas.

A delta holds what the shard's log has gained, and the tracked columns that changed. So a restore never
depends on what a model would say now.
"""

from typing import Any

import numpy as np

from ebbwatch.models.arrays import Allocator, InMemory
from ebbwatch.models.engine.checkpoint import STORED_CHECKPOINT, Checkpoint
from ebbwatch.models.engine.engine import Engine
from ebbwatch.models.events.kinds import Service
from ebbwatch.models.genres.model import GenreModel
from ebbwatch.models.risk.model import RiskModel
from ebbwatch.models.rules import Rules
from ebbwatch.models.segments.model import SegmentModel
from ebbwatch.models.state.erasures import ERASURE
from ebbwatch.models.state.shard import Shard
from ebbwatch.models.state.storing import Extent, restore_part, store_part
from ebbwatch.models.state.upgrading import restore_version_1
from ebbwatch.models.stored import pack, prefixed, unpack
from ebbwatch.models.version_1 import journal_layout


class Journal:
    def __init__(self, engine: Engine) -> None:
        self.engine, self.triggers = engine, engine.keep_triggers()
        self.checkpoint = Checkpoint()
        self._stored: dict[str, Any] = {}
        self._extent = Extent()
        self._unscored = self._is_version_1 = False

    @property
    def needs_base(self) -> bool:
        """Whether no delta can follow what is stored: nothing is, or the shard has written its log anew."""
        return self._extent.log is not self.engine.shard.log

    def base(self) -> list[np.ndarray]:
        for columns in self.engine.tracked.values():
            columns.set(columns.in_use())
        self._stored, self._extent, shard = {}, Extent(), self.engine.shard
        return self._entry({"service": shard.service, "rules": shard.rules.model_dump()})

    def delta(self) -> list[np.ndarray]:
        """What changed since the last entry."""
        assert not self.needs_base
        return self._entry({})

    def _entry(self, meta: dict[str, Any]) -> list[np.ndarray]:
        meta["shard"], arrays = store_part(self.engine.shard, self._extent)
        arrays = prefixed("shard", arrays)
        engine, current = self.engine, self._rarely_changed()
        changed = {name: value for name, value in current.items() if value is not self._stored.get(name, ...)}
        erasures = changed.pop("erasures", np.zeros(0, ERASURE))
        meta |= {
            "models": {name: model and model.to_dict() for name, model in changed.items()},
            "counters": engine.counters,
            "unscored": engine.has_unscored,
            "notes": STORED_CHECKPOINT.dump_python(self.checkpoint, by_alias=True),
        }
        for name, columns in engine.tracked.items():
            arrays |= prefixed(f"tracked.{name}", columns.take_changes())
        self._stored, self._extent = current, Extent.of(engine.shard)
        return pack(meta, arrays | {"erasures": erasures})

    def _rarely_changed(self) -> dict[str, Any]:
        engine = self.engine
        models = {"segments": engine.segment_model, "genres": engine.genre_model, "risk": engine.scores.model}
        return models | {"erasures": engine.erasures.records}

    @staticmethod
    def restore(base: Any, allocator: Allocator = InMemory) -> "Journal":
        """Start from a base. Give each later entry to `apply`, and then call `resume`."""
        meta, _ = unpack(base, journal_layout)
        return Journal(Engine(Shard(Service(meta["service"]), Rules(**meta["rules"]), allocator))).apply(base)

    def apply(self, entry: Any) -> "Journal":
        engine, (meta, arrays) = self.engine, unpack(entry, journal_layout)
        self._is_version_1 = "shard" not in meta
        if self._is_version_1:
            restore_version_1(engine.shard, meta, arrays)
        else:
            restore_part(engine.shard, meta["shard"], arrays.under("shard"))
        engine.cover_new_rows()
        for name, columns in engine.tracked.items():
            columns.apply(arrays.under(f"tracked.{name}"))
        if len(erasures := arrays.read("erasures", ERASURE)):
            engine.erasures.records = erasures.copy()
        models = meta["models"]
        if "segments" in models:
            engine.segment_model = models["segments"] and SegmentModel.from_dict(models["segments"])
        if "genres" in models:
            engine.genre_model = GenreModel.from_dict(models["genres"])
        if "risk" in models:
            engine.scores.model = models["risk"] and RiskModel.from_dict(models["risk"])
        engine.counters, self._unscored = meta["counters"], meta["unscored"]
        self.checkpoint = STORED_CHECKPOINT.validate_python(meta["notes"])
        return self

    def resume(self) -> "Journal":
        if not self._is_version_1:
            self.engine.shard.fold_stored()
            self._stored, self._extent = self._rarely_changed(), Extent.of(self.engine.shard)
        self.triggers.reindex()
        if self._unscored:
            self.engine.outdate_scores()
        return self
