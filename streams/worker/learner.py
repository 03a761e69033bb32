"""Learns one service's segments and genre rules from the shards' samples, for all workers."""

import asyncio
import logging
from typing import Any

import numpy as np

from ebbwatch.models.errors import NotEnoughData
from ebbwatch.models.genres.counts import merge
from ebbwatch.models.genres.learner import learn_genres
from ebbwatch.models.genres.model import GenreModel
from ebbwatch.models.segments.learner import learn
from ebbwatch.models.segments.model import SegmentModel
from ebbwatch.models.state.lrfmp import FEATURES
from ebbwatch.streams.store import folders
from ebbwatch.streams.store.progress import last_order
from ebbwatch.streams.worker.leader_task import LeaderTask

log = logging.getLogger(__name__)


class Learner(LeaderTask):
    async def run(self) -> None:
        folder, key = folders.samples(self.service), f"{folders.LEARNED}/{self.service}"
        learned_at, learned_from = None, None
        while True:
            await self.progress.moved(timeout_seconds=1)
            if (changed_at := self.progress.changed_at(folder)) == learned_at:
                continue
            samples = list(self.progress.values(folder).values())
            if [sample["orders"] for sample in samples] != [
                last_order(self.namespace, self.service)
            ] * self.namespace.shards:
                continue
            orders, why_not = dict[str, Any](), self.progress.get(key, {}).get("no_segments")
            if learned_from != (learned_from := sorted((s["offset"], s["as_of"], len(s["lrfmp"])) for s in samples)):
                orders, why_not = await asyncio.to_thread(self._segments, samples, self._order("segments"))
            orders = orders or self._genres(samples, self._order("genres"))
            changes = {f"{folders.orders(self.service)}/{name}": model for name, model in orders.items()}
            await self.post(changes, {key: {"sample": changed_at, "no_segments": why_not}})
            learned_at = changed_at

    def _order(self, name: str) -> Any:
        return self.control.get(f"{folders.orders(self.service)}/{name}")

    def _segments(self, samples: list[dict[str, Any]], stored: Any) -> tuple[dict[str, Any], str | None]:
        lrfmp = np.concatenate([np.array(sample["lrfmp"], float) for sample in samples]).reshape(-1, len(FEATURES))
        previous = stored and SegmentModel.from_dict(stored)
        try:
            model = learn(lrfmp, previous, self.settings)
        except NotEnoughData as reason:
            return {}, None if previous else str(reason)
        if model is previous:
            return {}, None
        log.info("%s: segment model %d, with %d segments", self.service, model.version, model.k)
        return {"segments": model.to_dict()}, None

    def _genres(self, samples: list[dict[str, Any]], stored: Any) -> dict[str, Any]:
        previous = GenreModel.from_dict(stored) if stored else GenreModel()
        model = learn_genres(merge(sample["genres"] for sample in samples), previous, self.settings)
        return {"genres": model.to_dict()} if model is not previous and (model.groups or stored) else {}
