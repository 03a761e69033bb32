"""The main job after reading: close the as-of day, and learn segments and genre rules."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np

from ebbwatch.models.calendar import last_closed_month, last_day_of
from ebbwatch.models.engine.engine import Engine
from ebbwatch.models.errors import NotEnoughData
from ebbwatch.models.genres.learner import settle_genres
from ebbwatch.models.movements import Movements
from ebbwatch.models.segments.learner import learn
from ebbwatch.models.segments.model import SegmentModel
from ebbwatch.models.segments.past import lrfmp_on
from ebbwatch.models.state.shard import Shard
from ebbwatch.streams.results.findings import Findings
from ebbwatch.streams.settings import Settings

FLOW_MONTHS = 3


def conclude(engine: Engine, as_of: int, settings: Settings) -> Findings:
    """One model places everyone at the last few month ends and on the as-of day, so that flows show."""
    shard, findings = engine.shard, Findings([engine])
    with ThreadPoolExecutor(1) as background:  # what it does reads only the log, which nothing here changes
        movements = background.submit(Movements, [shard], as_of)
        engine.close(as_of)
        try:
            model, segments = _learn_segments(shard, settings)
        except NotEnoughData as reason:
            findings.why_no_segments, model, segments = str(reason), None, engine.segments()
        genres = background.submit(settle_genres, [(shard.rented(), segments)], settings)
        if model:
            engine.segment_model, latest = model, last_closed_month(as_of - 1)
            days = [*map(last_day_of, range(latest + 1 - FLOW_MONTHS, latest + 1))]
            everyone = np.arange(len(shard), dtype=np.int32)
            for day, placed in zip([*days, as_of], [*lrfmp_on(shard, days, model.assign), segments], strict=True):
                engine.move(everyone, placed, np.broadcast_to(np.int32(day), len(shard)))
    engine.genre_model, findings.movements = genres.result(), movements.result()
    return findings


def _learn_segments(shard: Shard, settings: Settings) -> tuple[SegmentModel, np.ndarray]:
    """The model, and everyone's segment under it."""
    model = learn(shard.lrfmp_to_segment(), None, settings, shard.service)
    return model, np.concatenate([model.assign(shard.lrfmp_to_segment(rows)) for rows in shard.blocks()])
