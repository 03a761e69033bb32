"""An engine as stored bytes: one base, which is a whole snapshot, and then deltas.

A delta holds the steps that the shard took, which are taken again on restoring, and the tracked columns that
changed. So a restore never depends on what a model would say now.
"""

from typing import Any

import numpy as np

from ebbwatch.models.engine.checkpoint import STORED_CHECKPOINT, Checkpoint
from ebbwatch.models.engine.engine import Engine
from ebbwatch.models.events.batch import Events
from ebbwatch.models.events.kinds import Service
from ebbwatch.models.genres.model import GenreModel
from ebbwatch.models.risk.model import RiskModel
from ebbwatch.models.rules import Rules
from ebbwatch.models.segments.model import SegmentModel
from ebbwatch.models.state.erasures import ERASURE
from ebbwatch.models.state.shard import Shard
from ebbwatch.models.stored import Arrays, pack, prefixed, unpack
from ebbwatch.models.version_1 import journal_layout

_SHARD = ("subscribers.bytes", "subscribers.sizes", "log", "sums", "months", "retracted")


class Journal:
    def __init__(self, engine: Engine) -> None:
        self.engine, self.triggers = engine, engine.keep_triggers()
        self.checkpoint = Checkpoint()
        self._stored: dict[str, Any] = {}
        self._unscored = False

    def base(self) -> list[np.ndarray]:
        engine = self.engine
        meta, arrays = engine.shard.snapshot()
        for columns in engine.tracked.values():
            columns.set(columns.in_use())
        self._stored = {}
        shard = engine.shard
        named = prefixed("shard", dict(zip(_SHARD, arrays, strict=True)))
        return self._entry({"service": shard.service, "rules": shard.rules.model_dump(), "base": meta}, named)

    def delta(self) -> list[np.ndarray]:
        """What changed since the last entry. Possible unless `engine.steps` is None."""
        steps = self.engine.steps
        assert steps is not None
        arrays: dict[str, np.ndarray] = {}
        for number, step in enumerate(steps):
            arrays |= {} if isinstance(step, int) else prefixed(f"step{number}", step[0].to_arrays())
        days = [["close", step] if isinstance(step, int) else ["add", step[1]] for step in steps]
        return self._entry({"steps": days}, arrays)

    def _entry(self, meta: dict[str, Any], arrays: dict[str, np.ndarray]) -> list[np.ndarray]:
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
        engine.steps, self._stored = [], current
        return pack(meta, arrays | {"erasures": erasures})

    def _rarely_changed(self) -> dict[str, Any]:
        engine = self.engine
        models = {"segments": engine.segment_model, "genres": engine.genre_model, "risk": engine.scores.model}
        return models | {"erasures": engine.erasures.records}

    @staticmethod
    def restore(base: Any) -> "Journal":
        """Start from a base. Give each later entry to `apply`, and then call `resume`."""
        meta, arrays = unpack(base, journal_layout)
        own = [arrays.get(f"shard.{name}", np.zeros(0, np.uint8)) for name in _SHARD]
        shard = Shard.restore(Service(meta["service"]), Rules(**meta["rules"]), meta["base"], own)
        return Journal(Engine(shard)).apply(base)

    def apply(self, entry: Any) -> "Journal":
        engine, (meta, arrays) = self.engine, unpack(entry, journal_layout)
        _retake(engine.shard, meta.get("steps", []), arrays)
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
        self.engine.steps, self._stored = [], self._rarely_changed()
        self.triggers.reindex()
        if self._unscored:
            self.engine.outdate_scores()
        return self


def _retake(shard: Shard, steps: list[list[Any]], arrays: Arrays) -> None:
    for number, (kind, day) in enumerate(steps):
        if kind == "close":
            shard.close(day)
        else:
            shard.add(Events.from_arrays([arrays.under(f"step{number}")]), day)
