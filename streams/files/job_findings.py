"""The main job after reading: close the as-of day, then learn and apply segments and genre rules."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np

from models.calendar import last_closed_month, last_day_of
from models.engine.engine import Engine
from models.errors import NotEnoughData
from models.genres.learner import settle_genres
from models.segments.learner import learn
from models.segments.past import lrfmp_on
from streams.results.findings import Findings
from streams.settings import Settings

FLOW_MONTHS = 3


def conclude(engine: Engine, as_of: int, settings: Settings) -> Findings:
    """One model places everyone at the last few month ends and on the as-of day, so that flows show."""
    shard, findings = engine.shard, Findings([engine])
    latest = last_closed_month(as_of - 1)
    month_ends = [last_day_of(month) for month in range(latest + 1 - FLOW_MONTHS, latest + 1)]
    with ThreadPoolExecutor(1) as background:  # what it does reads only the log, which nothing here changes
        earlier = background.submit(lrfmp_on, shard, month_ends)
        engine.close(as_of)
        lrfmp, rows = shard.lrfmp(), np.arange(len(shard))
        try:
            engine.segment_model = learn(lrfmp, None, settings)
        except NotEnoughData as reason:
            findings.why_no_segments = str(reason)
        model = engine.segment_model
        segments = model.assign(lrfmp) if model else engine.segments()
        genres = background.submit(settle_genres, [(shard.rented(), segments)], settings)
        if model:
            for day, values in zip(month_ends, earlier.result(), strict=True):
                engine.move(rows, model.assign(values), np.full(len(rows), day))
            engine.move(rows, segments, np.full(len(rows), as_of))
    engine.genre_model = genres.result()
    return findings
