from dataclasses import replace
from datetime import date
from itertools import pairwise

import numpy as np
import orjson
import polars as pl
import pytest
from polars.testing import assert_frame_equal

from ebbwatch.models.calendar import SECONDS_A_DAY, date_of, day_of
from ebbwatch.models.events.fields import FIELDS
from ebbwatch.models.events.kinds import Service
from ebbwatch.models.simulation.feed import CHUNK_ROWS, Feed
from ebbwatch.models.simulation.records import json_values, with_iso_times
from ebbwatch.models.simulation.scenario import Scenario

BASE = Scenario(day_of(date(2024, 12, 31)), subscribers=3000)
END = (BASE.last_day + 1) * SECONDS_A_DAY
DAY = pl.col("time").dt.epoch("d")

each_service = pytest.mark.parametrize("service", Service)


def history(service, until=None, **changes):
    return pl.concat(Feed(service, replace(BASE, **changes)).history(until))


@pytest.mark.parametrize(
    ("last", "months", "first"),
    [("2024-12-31", 12, "2024-01-01"), ("2024-06-14", 3, "2024-03-15"), ("2024-03-30", 1, "2024-02-29")],
)
def test_a_history_spans_calendar_months(last, months, first):
    assert str(date_of(Scenario(day_of(date.fromisoformat(last)), months=months).first_day)) == first


@each_service
def test_the_seed_decides_the_events(service):
    assert_frame_equal(history(service), history(service))
    assert not history(service).equals(history(service, seed=1))


@each_service
def test_a_history_is_in_time_order_with_every_field_and_no_repeated_id(service):
    events = history(service)
    assert set(FIELDS[service]) - set(events.columns) == {"revision", "void"}  # which come with corrections
    assert events["time"].is_sorted()
    assert events["event_id"].is_unique().all()


@each_service
@pytest.mark.parametrize("subscribers", [1, 2, 3000])
def test_every_subscriber_appears_however_small_the_base(service, subscribers):
    assert history(service, subscribers=subscribers, months=1)["subscriber_id"].n_unique() == subscribers


@each_service
def test_every_day_has_a_good_part_of_the_usual_volume(service):
    daily = history(service).group_by(DAY).len().sort("time")
    assert daily["time"].to_list() == list(range(BASE.first_day, BASE.last_day + 1))
    assert daily["len"].min() > daily["len"].median() / 2


@each_service
def test_a_history_can_be_scaled_to_a_number_of_events_and_comes_in_bounded_chunks(service):
    sizes = [len(chunk) for chunk in Feed(service, replace(BASE, events=500_000)).history()]
    assert sum(sizes) == pytest.approx(500_000, rel=0.02)
    assert max(sizes) <= CHUNK_ROWS + BASE.subscribers


def test_a_history_that_runs_on_past_its_last_day_keeps_its_earlier_events():
    events, longer = history(Service.VOD), history(Service.VOD, END + 10 * SECONDS_A_DAY)
    assert_frame_equal(longer.head(len(events)), events)
    assert longer.select(DAY.max()).item() == BASE.last_day + 10


def test_drift_moves_what_a_cohort_pays_and_how_often():
    def last_quarter(drift):
        valuable = Feed(Service.VOD, BASE).cohorts().filter(cohort="high consuming valuable")
        return history(Service.VOD, drift=drift).filter(DAY.gt(BASE.last_day - 90)).join(valuable, "subscriber_id")

    steady, drifted = last_quarter(0), last_quarter(1)
    assert drifted["price"].mean() < 0.7 * steady["price"].mean()
    assert len(drifted) < 0.7 * len(steady)


@each_service
def test_adjoining_spans_of_the_live_feed_keep_the_rate_and_share_no_id(service):
    feed = Feed(service, BASE)
    edges = END + np.array([0, 0.001, 0.002, 0.37, 1.5, 10])
    live = pl.concat(feed.live(since, until, 70) for since, until in pairwise(edges))
    past = history(service)
    assert len(live) == 700
    assert live.schema == past.schema
    assert live["time"].dt.epoch("s").is_between(END, END + 10, closed="left").all()
    assert pl.concat([past, live])["event_id"].is_unique().all()
    recent = past.filter(DAY.gt(BASE.last_day - 90))["subscriber_id"]
    assert live["subscriber_id"].is_in(recent.implode()).mean() > 0.95


def test_iso_times_are_those_that_a_formatter_gives():
    events = history(Service.VOD)
    assert with_iso_times(events)["time"].equals(events["time"].dt.to_string("%Y-%m-%dT%H:%M:%SZ"))


def test_a_rental_is_about_150_bytes_of_json():
    events = history(Service.VOD).tail(1000)
    values = json_values(events)
    assert [orjson.loads(value) for value in values] == with_iso_times(events).to_dicts()
    assert np.mean([len(value) for value in values]) == pytest.approx(150, abs=6)
