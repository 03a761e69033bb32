import polars as pl
import pytest
from polars.testing import assert_frame_equal

from ebbwatch.streams.commands.run.reading import read_shards
from ebbwatch.streams.settings import Settings
from tests.support.data import public_log


def intake(as_of=None, **options):
    [taken] = read_shards(Settings(**options), as_of).values()
    taken.shard.close(taken.as_of)
    return taken


def profiles(taken):
    return taken.shard.profiles().sort("subscriber_id")


def alerts(taken):
    found = taken.shard.alerts()
    ids = taken.shard.ids(found["row"])
    return sorted(zip(ids, found["type"].tolist(), found["month"].tolist(), strict=True))


def test_cdnow_as_published_gives_the_clean_files_result():
    published = intake(rentals=[public_log("CDNOW_master.txt")])
    clean = intake(rentals=[public_log("cdnow.csv")])
    assert_frame_equal(profiles(published), profiles(clean))


def test_every_row_of_online_retail_is_accounted_for():
    taken = intake(rentals=[public_log("onlineretail.csv.gz")])
    assert taken.reader.rejected == {"subscriber_id is missing": 135_080}
    lines = pl.read_csv(public_log("onlineretail.csv.gz"), infer_schema=False).drop_nulls("CustomerID")
    totals = lines["Quantity"].cast(pl.Float64) * lines["UnitPrice"].cast(pl.Float64)
    assert profiles(taken)["frequency"].sum() == (totals >= 0).sum()
    assert profiles(taken)["spend"].sum() == pytest.approx(totals.sum())
    assert "17850" in profiles(taken)["subscriber_id"]


def test_mathoverflow_summed_by_month_gives_the_alerts_of_its_events(tmp_path):
    log = public_log("mathoverflow.csv.gz")
    rows = pl.read_csv(log, infer_schema=False).with_columns(month=pl.col("time").str.head(7))
    sums = {
        name: (pl.col("kind") == kind).sum() for name, kind in (("calls", "call"), ("sms", "sms"), ("data", "data"))
    }
    rows.group_by("subscriber_id", "month").agg(**sums).write_csv(tmp_path / "monthly.csv")
    monthly = intake(usage=[tmp_path / "monthly.csv"])
    assert alerts(monthly) == alerts(intake(monthly.as_of, usage=[log]))
    assert len(alerts(monthly)) > 50_000
