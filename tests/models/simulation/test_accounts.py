import orjson
import polars as pl
import pytest

from ebbwatch.models.events.kinds import Service
from ebbwatch.models.simulation.feed import Feed
from ebbwatch.models.simulation.records import json_values
from ebbwatch.models.simulation.scenario import Scenario


@pytest.fixture(scope="module", params=Service)
def feed(request):
    return Feed(request.param, Scenario(20_000, subscribers=1500, accounts=True))


def test_the_records_hold_every_fate(feed):
    records = feed.accounts()
    lives = records.drop_nulls("status").group_by("subscriber_id").agg(pl.col("status").str.join(" "))
    assert records["time"].is_sorted()
    assert set(lives["status"]) == {"activated", "excluded", "activated terminated", "activated terminated activated"}
    assert set(records["previous_id"].drop_nulls()) < set(records["subscriber_id"])
    assert records["previous_id"].count() > 10
    assert records.filter(pl.col("status").is_null())["tariff"].count() > 10


def test_an_id_is_used_only_while_its_account_is_open(feed):
    records = feed.accounts().drop_nulls("status")
    switched = records.drop_nulls("previous_id").select("time", subscriber_id="previous_id", status=pl.lit("switched"))
    statuses = pl.concat([records.select(switched.columns), switched]).sort("time")
    events = pl.concat(feed.history()).join_asof(statuses, on="time", by="subscriber_id", check_sortedness=False)
    assert set(events["status"]) == {"activated", "excluded"}


def test_on_a_topic_the_attributes_are_one_object(feed):
    record = orjson.loads(json_values(feed.accounts())[0])
    assert [*record] == ["subscriber_id", "time", "service", "status", "previous_id", "attributes"]
    assert [*record["attributes"]] == ["region", "tariff", "language", "consent"]
