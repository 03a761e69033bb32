import numpy as np
import polars as pl
import pytest

from ebbwatch.models.engine.engine import Engine
from ebbwatch.models.engine.outputs import Outputs
from ebbwatch.models.events.kinds import Service
from ebbwatch.models.simulation.feed import Feed
from ebbwatch.models.simulation.scenario import Scenario
from ebbwatch.models.state.shard import Shard
from ebbwatch.streams.commands.run.learning import conclude
from ebbwatch.streams.commands.simulate.files import write_events
from ebbwatch.streams.inputs import open_inputs
from ebbwatch.streams.results.findings import Findings
from ebbwatch.streams.results.result_set import ResultSet
from ebbwatch.streams.results.write import write_results
from ebbwatch.streams.settings import Settings
from tests.support.campaign import Campaign
from tests.support.runs import Results

LAST_DAY = 20_000


@pytest.fixture(scope="module")
def batches(tmp_path_factory):
    path = tmp_path_factory.mktemp("events") / "rentals.csv"
    write_events(Feed(Service.VOD, Scenario(LAST_DAY, 500)).history(), path)
    with open_inputs(Settings(rentals=[path]), "UTC") as readers:
        return [chunk.events for chunk in readers[Service.VOD].chunks()]


def engines_of(batches, count):
    engines = [Engine(Shard(Service.VOD, Settings().rules)) for _ in range(count)]
    for events in batches:
        for number, engine in enumerate(engines):
            engine.add(events.take(np.flatnonzero(events.subscribers.hashes() % count == number)), 0)
    return engines


def written(folder, findings):
    folder.mkdir()
    write_results(folder, ResultSet([findings], Outputs.empty()))
    return Results(folder, "")


def test_several_shards_give_the_files_of_one(batches, tmp_path):
    whole = conclude(*engines_of(batches, 1), LAST_DAY, Settings())
    parts = engines_of(batches, 3) + engines_of([], 1)
    for engine in parts:
        engine.close(LAST_DAY)
        engine.use_segments(whole.engine.segment_model)
        engine.genre_model = whole.engine.genre_model
    one, several = written(tmp_path / "one", whole), written(tmp_path / "several", Findings(parts))
    assert several.table("profiles.csv").sort(pl.all()).equals(one.table("profiles.csv").sort(pl.all()))
    assert several.table("rules.csv").equals(one.table("rules.csv"))
    for name in "months.csv", "cohorts.csv":
        assert several.table(name).equals(one.table(name))
    assert several.segments == one.segments


def test_results_before_any_close_or_model_say_so(batches, tmp_path):
    results = written(tmp_path / "out", Findings(engines_of(batches, 2)))
    assert len(results.table("profiles.csv")) == 500
    assert results.segments["vod"]["reason"] == "none have been learned yet"
    assert "no day has closed yet" in (results.folder / "report.html").read_text("utf-8")


def test_a_namespace_without_events_gets_headers_and_a_page(tmp_path):
    write_results(tmp_path, ResultSet([], Outputs.empty()))
    assert "subscriber_id" in Results(tmp_path, "").table("profiles.csv").columns
    assert "no events" in (tmp_path / "report.html").read_text("utf-8")


def test_the_report_of_a_live_namespace_sets_a_campaign_beside_its_hold_out(tmp_path):
    campaign = Campaign(hold_out=0.5)
    for number in range(40):
        campaign.add(f"s{number}", "2024-03-10")
    contacted = [each["subscriber_id"] for each in campaign.close("2024-04-30").send() if not each["hold_out"]]
    for subscriber in contacted:
        campaign.add(subscriber, "2024-05-10").add(subscriber, "2024-05-10", kind="recharge", amount=5)
    results = written(tmp_path / "out", Findings([campaign.close("2024-06-05").engine]))
    page = (results.folder / "report.html").read_text("utf-8")
    assert f"100.0% <small>of {len(contacted)}</small>" in page
    assert f"0.0% <small>of {40 - len(contacted)}</small>" in page
    assert 'class="status better"' in page
