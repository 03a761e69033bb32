"""Takes a few made-up events through the core before the worker joins.

Kernels are then compiled or loaded, and no real event, rebalance or request has to wait for that.
"""

import gc

import numpy as np

from ebbwatch.models.calendar import FIRST_DAY
from ebbwatch.models.engine.engine import Engine
from ebbwatch.models.engine.journal import Journal
from ebbwatch.models.events.check import check
from ebbwatch.models.events.kinds import Service
from ebbwatch.models.events.text import Text
from ebbwatch.models.genres.learner import settle_genres
from ebbwatch.models.genres.options import GenreOptions
from ebbwatch.models.rules import Rules
from ebbwatch.models.segments.learner import learn
from ebbwatch.models.segments.options import SegmentOptions
from ebbwatch.models.state.shard import Shard
from ebbwatch.streams.codecs.json_records import scan


def warm_up(rules: Rules) -> None:
    records = Text.of(
        f'{{"subscriber_id": {n % 70}, "time": "1990-{1 + n * n % 11:02d}-15", "price": {n}, "genres": ["a"]}}'
        for n in range(300)
    )
    engine = Engine(Shard(Service.VOD, rules.model_copy(update={"window_days": None})))
    engine.add(check(Service.VOD, scan(records, Service.VOD).columns, rules.timezone, 1e9).events, today=0)
    engine.close(FIRST_DAY + 400)
    for _ in range(2):  # the second time is an update, which brings in River
        engine.use_segments(
            learn(engine.shard.lrfmp(), engine.segment_model, SegmentOptions.model_construct(segments=2))
        )
    settle_genres([(engine.shard.rented(), engine.segments())], GenreOptions.model_construct())
    engine.shard.history()
    Journal.restore(np.concatenate(Journal(engine).base())).resume()
    gc.freeze()  # the libraries' objects stay for good, and a full collection over them would delay alerts
    gc.set_threshold(2_000, 10)  # a command searches for cycles far more rarely, but here one may hold a whole shard
