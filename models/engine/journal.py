"""An engine as stored bytes: one base, which is a whole snapshot, and then deltas.

A delta holds the steps that the shard took, which are taken again on restoring, and the marks that
changed. So a restore never depends on what a model would say now.
"""

from collections.abc import Iterator
from itertools import islice
from typing import Any

import numpy as np

from ebbwatch.models.arrays import pack, unpack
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

_EVENT_ARRAYS = 5


class Journal:
    def __init__(self, engine: Engine) -> None:
        self.engine, self.triggers = engine, engine.keep_triggers()
        self.checkpoint = Checkpoint()
        self._stored: dict[str, Any] = {}
        self._unscored = False

    def base(self) -> list[np.ndarray]:
        engine = self.engine
        meta, arrays = engine.shard.snapshot()
        for marks in engine.marks.values():
            marks.set(marks.in_use())
        self._stored = {}
        shard = engine.shard
        return self._entry({"service": shard.service, "rules": shard.rules.model_dump(), "base": meta}, arrays)

    def delta(self) -> list[np.ndarray]:
        """What changed since the last entry. Possible unless `engine.steps` is None."""
        steps = self.engine.steps
        assert steps is not None
        arrays = [array for step in steps if not isinstance(step, int) for array in step[0].to_arrays()]
        days = [["close", step] if isinstance(step, int) else ["add", step[1]] for step in steps]
        return self._entry({"steps": days}, arrays)

    def _entry(self, meta: dict[str, Any], arrays: list[np.ndarray]) -> list[np.ndarray]:
        engine, current = self.engine, self._rarely_changed()
        changed = {name: value for name, value in current.items() if value is not self._stored.get(name, ...)}
        erasures = changed.pop("erasures", np.zeros(0, ERASURE))
        meta |= {
            "models": {name: model and model.to_dict() for name, model in changed.items()},
            "marks": list(engine.marks),
            "counters": engine.counters,
            "unscored": engine.has_unscored,
            "notes": STORED_CHECKPOINT.dump_python(self.checkpoint, by_alias=True),
        }
        marked = [array for marks in engine.marks.values() for array in marks.take_changes()]
        engine.steps, self._stored = [], current
        return pack(meta, [erasures, *marked, *arrays])

    def _rarely_changed(self) -> dict[str, Any]:
        engine = self.engine
        models = {"segments": engine.segment_model, "genres": engine.genre_model, "risk": engine.scores.model}
        return models | {"erasures": engine.erasures.records}

    @staticmethod
    def restore(base: Any) -> "Journal":
        """Start from a base. Give each later entry to `apply`, and then call `resume`."""
        meta, arrays = unpack(base)
        own = arrays[1 + 2 * len(meta["marks"]) :]
        shard = Shard.restore(Service(meta["service"]), Rules(**meta["rules"]), meta["base"], own)
        return Journal(Engine(shard)).apply(base)

    def apply(self, entry: Any) -> "Journal":
        meta, (erasures, *arrays) = unpack(entry)
        engine, marked = self.engine, 2 * len(meta["marks"])
        _retake(engine.shard, meta.get("steps", []), iter(arrays[marked:]))
        engine.cover_new_rows()
        for place, name in enumerate(meta["marks"]):
            engine.marks[name].apply(*arrays[2 * place : 2 * place + 2])
        if len(erasures):
            engine.erasures.records = erasures.view(ERASURE).copy()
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


def _retake(shard: Shard, steps: list[list[Any]], arrays: Iterator[np.ndarray]) -> None:
    for kind, day in steps:
        if kind == "close":
            shard.close(day)
        else:
            shard.add(Events.from_arrays([list(islice(arrays, _EVENT_ARRAYS))]), day)
