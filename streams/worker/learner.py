"""Learns one service's segments and genre rules from the shards' samples, for all workers."""

import asyncio
import logging
import time

import numpy as np

from ebbwatch.models.errors import NotEnoughData
from ebbwatch.models.genres.counts import merge
from ebbwatch.models.genres.learner import learn_genres
from ebbwatch.models.genres.model import GenreModel
from ebbwatch.models.segments.learner import learn
from ebbwatch.models.segments.model import SegmentModel
from ebbwatch.models.state.lrfmp import FEATURES
from ebbwatch.streams.kafka.admin import committed_ends_of
from ebbwatch.streams.store import folders
from ebbwatch.streams.store.compacted_table import Changes, Key
from ebbwatch.streams.store.progress import is_read, last_broadcast
from ebbwatch.streams.store.records import LearnerProgress, ShardSample, StoredModel
from ebbwatch.streams.worker.leader_task import LeaderTask

log = logging.getLogger(__name__)

_LEAST_AGE_SECONDS = 60  # of a model, before a flow of events may replace it
_LOOK_SECONDS = 0.25  # at whether the flow has ended


class Learner(LeaderTask):
    _learned_at = _genres_tried_at = -1  # the offset of the last sample that was learned from
    _segmented: list[tuple[int, int, int]] | None = None  # tells those samples from others

    async def step(self) -> None:
        folder, key = folders.samples(self.service), folders.LEARNED[self.service]
        if (changed_at := self.progress.changed_at(folder)) == self._learned_at:
            return
        samples, broadcast = list(self.progress.values(folder).values()), last_broadcast(self.namespace, self.service)
        if sum(sample.broadcast_offset == broadcast for sample in samples) < self.namespace.shards:
            return
        models, why_not = Changes(), self.progress.get(key, LearnerProgress()).no_segments
        sampled = sorted((sample.offset, sample.as_of, len(sample.lrfmp)) for sample in samples)
        segments_key, genres_key = folders.segment_model(self.service), folders.genre_model(self.service)
        segments_wait = sampled != self._segmented and await self._is_too_soon(segments_key)
        if sampled != self._segmented and not segments_wait:
            self._segmented, stored = sampled, self.control.get(segments_key)
            models, why_not = await asyncio.to_thread(self._segments, samples, stored)
        genres_wait = not models and self._genres_are_settled and await self._is_too_soon(genres_key)
        if not models and not genres_wait and changed_at != self._genres_tried_at:
            models, self._genres_tried_at = self._genres(samples), changed_at
        if models or not (segments_wait or genres_wait):
            await self.post(models, {key: LearnerProgress(changed_at, why_not)})
            self._learned_at = changed_at

    async def _is_too_soon(self, model: Key[StoredModel]) -> bool:
        """Each model prompts new samples. While events flow, those would give another model, and so on without end."""
        if time.time() - self.control.written_at(model) > _LEAST_AGE_SECONDS:
            return False
        ends = await committed_ends_of(self.namespace.client, await self.namespace.input_partitions(self.service))
        if is_flowing := not is_read(self.namespace, self.service, ends):
            await asyncio.sleep(_LOOK_SECONDS)
        return is_flowing

    @property
    def _genres_are_settled(self) -> bool:
        """And mined for the present segments."""
        genres, segments, control = folders.genre_model(self.service), folders.segment_model(self.service), self.control
        return control.offset_of(genres) > control.offset_of(segments) and bool(control.get(genres, {}).get("settled"))

    def _segments(self, samples: list[ShardSample], stored: StoredModel | None) -> tuple[Changes, str | None]:
        lrfmp = np.concatenate([np.array(sample.lrfmp, float) for sample in samples]).reshape(-1, len(FEATURES))
        previous = SegmentModel.from_dict(stored) if stored else None
        try:
            model = learn(lrfmp, previous, self.settings, self.service)
        except NotEnoughData as reason:
            return {}, None if previous else str(reason)
        if model is previous:
            return {}, None
        log.info("%s: segment model %d, with %d segments", self.service, model.version, model.k)
        return {folders.segment_model(self.service): model.to_dict()}, None

    def _genres(self, samples: list[ShardSample]) -> Changes:
        stored = self.control.get(key := folders.genre_model(self.service))
        previous = GenreModel.from_dict(stored) if stored else GenreModel()
        model = learn_genres(merge(sample.genres for sample in samples), previous, self.settings)
        return {key: model.to_dict()} if model is not previous and (model.groups or stored) else {}
