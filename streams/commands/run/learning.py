"""The main job after reading: close the as-of day, and meanwhile learn segments and genre rules."""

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
    shard, findings, latest = engine.shard, Findings([engine]), last_closed_month(as_of - 1)
    days = [*map(last_day_of, range(latest + 1 - FLOW_MONTHS, latest + 1)), as_of]
    with ThreadPoolExecutor(1) as background:  # what it does reads only the log, which nothing here changes
        learning = background.submit(_segments_on, shard, days, settings)
        movements = background.submit(Movements, [shard], as_of)
        engine.close(as_of)
        try:
            engine.segment_model, by_day = learning.result()
        except NotEnoughData as reason:
            findings.why_no_segments, by_day = str(reason), {}
        segments = by_day.get(as_of, engine.segments())
        genres = background.submit(settle_genres, [(shard.rented(), segments)], settings)
        for day, placed in by_day.items():
            engine.move(np.arange(len(shard)), placed, np.full(len(shard), day))
    engine.genre_model, findings.movements = genres.result(), movements.result()
    return findings


def _segments_on(shard: Shard, days: list[int], settings: Settings) -> tuple[SegmentModel, dict[int, np.ndarray]]:
    """The model of the last day, and everyone's segment under it on each."""
    values = lrfmp_on(shard, days)
    model = learn(values[-1], None, settings, shard.service)
    return model, dict(zip(days, map(model.assign, values), strict=True))
