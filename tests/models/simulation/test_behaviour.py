"""The simulated base is held to what it claims by scikit-learn and mlxtend, apart from the engine."""

import numpy as np
import polars as pl
import pytest
from mlxtend.frequent_patterns import apriori, association_rules
from sklearn.cluster import KMeans

from ebbwatch.models.events.kinds import Service
from ebbwatch.models.simulation.feed import Feed
from ebbwatch.models.simulation.scenario import Scenario

LAST_DAY = 20_000
DAY = pl.col("time").dt.epoch("d")
SIGNATURES = {
    "high consuming valuable": "↑↓↑↑↓",
    "less consuming": "↓↓↓↓↓",
    "less consuming loyal": "↑↓↓↓↑",
    "disloyal": "↓↑↓↓↓",
}


def events_with_cohorts(service, **scenario):
    feed = Feed(service, Scenario(LAST_DAY, subscribers=2000, **scenario))
    return pl.concat(feed.history()).join(feed.cohorts(), "subscriber_id")


@pytest.mark.parametrize(("months", "seed"), [(12, 1), (24, 0), (36, 2)])
def test_k_means_with_the_elbow_finds_the_four_kinds_with_their_signatures(months, seed):
    profiles = (
        events_with_cohorts(Service.VOD, months=months, seed=seed)
        .group_by("subscriber_id", "cohort", maintain_order=True)
        .agg(
            L=DAY.max() - DAY.min(),
            R=LAST_DAY - DAY.max(),
            F=pl.len(),
            M=pl.col("price").mean(),
            P=DAY.unique().sort().diff().std().fill_null(0),
        )
        .filter(pl.col("L") > 0)
    )
    points = profiles.select(*"LRFMP").to_numpy()
    points = (points - points.min(axis=0)) / np.ptp(points, axis=0)
    fits = [KMeans(k, n_init=3, random_state=0).fit(points) for k in range(2, 9)]
    curve = np.array([fit.inertia_ for fit in fits])
    elbow = fits[np.argmax(np.linspace(curve[0], curve[-1], len(curve)) - curve)]

    found = {}
    for label, center in enumerate(elbow.cluster_centers_):
        commonest = profiles["cohort"].filter(elbow.labels_ == label).mode().item()
        found[commonest] = "".join(np.where(center > points.mean(axis=0), "↑", "↓"))
    assert elbow.n_clusters == 4
    assert found == SIGNATURES


@pytest.mark.filterwarnings("ignore:invalid value encountered in divide")  # mlxtend, at a support of 1
def test_each_kind_has_favourite_genres_of_its_own_that_yield_rules():
    rented = events_with_cohorts(Service.VOD).explode("genres")
    favourites = set()
    for _, group in rented.group_by("cohort"):
        top = group["genres"].value_counts(sort=True)["genres"].head(5).to_list()
        baskets = group.group_by("subscriber_id").agg(pl.col("genres").eq(g).any().alias(g) for g in top)
        itemsets = apriori(baskets.select(top).to_pandas(), min_support=0.001)
        assert association_rules(itemsets, min_threshold=0.9)["lift"].max() > 1
        favourites.add(top[0])
    assert len(favourites) == 4


def test_prepaid_users_fade_or_stop_dead_and_some_come_back():
    events = events_with_cohorts(Service.PREPAID)
    assert set(events["kind"]) == {"call", "sms", "data", "recharge"}
    assert 0.05 < (events["direction"] == "in").mean() < 0.3

    heavy = (
        events.filter(cohort="heavy")
        .group_by("subscriber_id")
        .agg(
            silence=LAST_DAY - DAY.max(),
            longest_gap=DAY.sort().diff().max(),
            first_month=DAY.lt(DAY.min() + 30).sum(),
            last_month=DAY.gt(DAY.max() - 30).sum(),
        )
    )
    gone = heavy.filter(pl.col("silence") > 90)
    final_pace = gone["last_month"] / gone["first_month"]
    assert (final_pace < 0.5).sum() >= 5
    assert (final_pace > 0.8).sum() >= 5
    assert (heavy["longest_gap"] > 90).sum() >= 5
