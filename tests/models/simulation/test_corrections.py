from dataclasses import replace

import polars as pl
import pytest
from polars.testing import assert_frame_equal

from ebbwatch.models.events.kinds import Service
from ebbwatch.models.simulation.feed import Feed
from ebbwatch.models.simulation.scenario import Scenario

PLAIN = Scenario(20_000, subscribers=300, months=6)


@pytest.mark.parametrize(("service", "money"), [(Service.VOD, "price"), (Service.PREPAID, "amount")])
def test_the_latest_revisions_are_the_plain_events(service, money):
    plain = pl.concat(Feed(service, PLAIN).history())
    rows = pl.concat(Feed(service, replace(PLAIN, corrections=0.1)).history())
    voids, refunds = rows.filter("void"), rows.filter(pl.col("event_id").str.starts_with("refund"))
    events = rows.filter(pl.col("void").is_null(), ~pl.col("event_id").str.starts_with("refund"))
    latest = events.unique("event_id", keep="last", maintain_order=True)

    assert rows["time"].is_sorted()
    assert_frame_equal(latest.select(plain.columns).with_columns(pl.col(money).abs()), plain)
    assert len(events) - len(plain) == pytest.approx(len(plain) / 30, rel=0.4)
    assert voids[money].null_count() == len(voids) == pytest.approx(len(plain) / 30, rel=0.4)
    assert refunds[money].max() < 0
    assert (latest[money] < 0).any() == (service is Service.PREPAID)  # debits


def test_a_shorter_history_is_the_start_of_a_longer_one():
    feed, until = Feed(Service.PREPAID, replace(PLAIN, corrections=0.1, accounts=True)), 19_950 * 86_400
    whole = pl.concat(feed.history())
    assert_frame_equal(pl.concat(feed.history(until)), whole.filter(pl.col("time").dt.epoch("s") < until))
