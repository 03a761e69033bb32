"""The segments against scikit-learn, and over time, on public logs and on simulated bases."""

import json
from collections import defaultdict
from datetime import date
from functools import cache

import numpy as np
import polars as pl
import pytest
from sklearn.cluster import KMeans

from ebbwatch.models.calendar import day_of
from ebbwatch.models.clustering.kmeans import means_by_label
from ebbwatch.models.events.kinds import Service
from ebbwatch.models.segments.learner import learn
from ebbwatch.models.segments.model import SegmentModel, eligible
from ebbwatch.models.segments.options import SegmentOptions
from ebbwatch.models.simulation.feed import Feed
from ebbwatch.models.simulation.scenario import Scenario
from tests.support.data import public_log

LAST_DAY = day_of(date(2025, 12, 31))
PAPERS_FOUR = {"high consuming valuable", "less consuming", "less consuming loyal", "disloyal"}


class Log:
    """LRFMP on any day, with one row for each subscriber in the order of their ids."""

    def __init__(self, events):
        price = pl.col("price") if "price" in events.columns else pl.lit(None, pl.Float64)
        day = pl.col("time").cast(pl.Date).cast(pl.Int32)
        self.events = events.select("subscriber_id", day=day, price=price).sort("day")
        self.ids = self.events.select(pl.col("subscriber_id").unique().sort())
        self.first, self.last = self.events["day"].min(), self.events["day"].max()

    def lrfmp(self, as_of):
        day = pl.col("day")
        so_far = self.events.filter(day <= as_of).group_by("subscriber_id")
        values = so_far.agg(
            length=day.max() - day.min(),
            recency=as_of - day.max(),
            frequency=pl.len(),
            monetary=pl.col("price").mean(),
            periodicity=day.unique(maintain_order=True).diff().std().fill_null(day.max() - day.min()),
        )
        rows = self.ids.join(values, "subscriber_id", "left", maintain_order="left")
        return rows.drop("subscriber_id").cast(pl.Float64).to_numpy(order="c")


@cache
def simulated(drift=0.0, subscribers=5000, seed=0):
    feed = Feed(Service.VOD, Scenario(LAST_DAY, subscribers, seed=seed, drift=drift))
    return Log(pl.concat(feed.history())), feed.cohorts().sort("subscriber_id")["cohort"]


@cache
def log_named(name):
    if name in ("steady", "drifting"):
        return simulated(drift=float(name == "drifting"), subscribers=12_000)[0]
    log = pl.read_csv(public_log(name), try_parse_dates=True)
    return Log(log.with_columns(pl.from_epoch("time")) if log.schema["time"].is_integer() else log)


def excess_over_scikit_learn(model, lrfmp, segments):
    kept = eligible(lrfmp)
    points, places = model.points(lrfmp[kept]), np.searchsorted(list(model.names), segments[kept])
    ours = np.square(points - model.centers[places]).sum()
    assert ours >= np.square(points - means_by_label(points, places, model.k)[places]).sum() - 1e-9
    return ours / KMeans(model.k, n_init=10, random_state=0).fit(points).inertia_ - 1


def live(log, days, options):
    """What a leader and a shard do at each close, with the model passed through JSON as after a restart."""
    model, segments = None, np.full(len(log.ids), -1, np.int16)
    order = np.random.default_rng(0).permutation(len(segments))
    for day in days:
        lrfmp = log.lrfmp(day)
        sample = lrfmp[order[lrfmp[order, 2] > 0][:10_000]]
        model = SegmentModel.from_dict(json.loads(json.dumps(learn(sample, model, options).to_dict())))
        segments = model.assign(lrfmp, segments)
        yield day, lrfmp, model, segments


@pytest.mark.parametrize("scale", ["robust", "minmax"])
@pytest.mark.parametrize("name", ["cdnow.csv", "mathoverflow.csv.gz", "drifting"])
def test_the_sum_of_squares_stays_within_2_percent_of_scikit_learn(name, scale):
    log, options = log_named(name), SegmentOptions(scale=scale)
    days = np.linspace(log.first + 60, log.last, 15).astype(int).tolist()
    excess = [excess_over_scikit_learn(model, lrfmp, ids) for _, lrfmp, model, ids in live(log, days, options)]
    lrfmp = log.lrfmp(log.last)
    at_once = learn(lrfmp, None, options)
    excess.append(excess_over_scikit_learn(at_once, lrfmp, at_once.assign(lrfmp)))
    print(f"{name}, {scale}: at worst {max(excess[:-1]):.2%} online, {excess[-1]:.2%} at once")
    assert max(excess) < 0.02


def test_the_elbow_on_cdnow_is_at_four():
    log = log_named("cdnow.csv")
    assert learn(log.lrfmp(log.last), None, SegmentOptions(scale="minmax")).k == 4


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("scale", ["robust", "minmax"])
def test_the_papers_four_come_out_of_the_simulated_base(scale, seed):
    log, cohorts = simulated(seed=seed)
    lrfmp = log.lrfmp(LAST_DAY)
    model = learn(lrfmp, None, SegmentOptions(scale=scale))
    assert set(model.names.values()) == PAPERS_FOUR
    names = pl.Series(model.assign(lrfmp)).replace_strict(model.names, default=None)
    assert (names == cohorts).mean() > 0.85


def test_segments_keep_their_ids_and_names_through_updates_restarts_and_rescaling():
    log, _ = simulated(drift=0.5)
    models = [model for _, _, model, _ in live(log, range(LAST_DAY - 150, LAST_DAY, 15), SegmentOptions())]
    assert len({model.scale for model in models}) > 1
    assert all(model.names == models[0].names for model in models)


@pytest.mark.parametrize("name", ["steady", "cdnow.csv"])
def test_under_2_percent_of_changes_are_undone_within_a_week_with_no_purchase_between(name):
    log = log_named(name)
    moves, before = defaultdict(list), None
    for day, lrfmp, _, segments in live(log, range(log.last - 40, log.last), SegmentOptions()):
        for row in np.flatnonzero((segments != before) & (before >= 0)) if before is not None else []:
            moves[row].append((day, before[row], segments[row], lrfmp[row, 2]))
        before = segments
    undone = sum(
        later[0] - day <= 7 and later[2] == source and later[3] == purchases
        for own in moves.values()
        for place, (day, source, _, purchases) in enumerate(own)
        for later in own[place + 1 :]
    )
    changes = sum(map(len, moves.values()))
    print(f"{name}: {undone} of {changes} changes undone")
    assert changes > 30
    assert undone < 0.02 * changes
