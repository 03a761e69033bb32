from collections import Counter
from datetime import date, timedelta

import numpy as np
import polars as pl
import pytest

from ebbwatch.models.errors import InputError
from ebbwatch.streams.commands.run.job import fitted_risk
from ebbwatch.streams.commands.run.reading import read_shards
from ebbwatch.streams.results.model_folder import write_models
from ebbwatch.streams.results.write import RESULT_FILES
from ebbwatch.streams.settings import Settings
from tests.support.data import public_log
from tests.support.runs import results_of

FEATURES = ["length", "recency", "frequency", "monetary", "periodicity"]
STATUSES = ["active", "idle", "at_risk", "churned", "outlier"]
ALERTS = ["at_risk", "churned", "reactivated"]


@pytest.fixture
def run(tmp_path):
    def run(rows, *options, header="subscriber_id,time,price"):
        (tmp_path / "rentals.csv").write_text("\n".join([header, *rows]) + "\n")
        return results_of(tmp_path / "out", "run", "--rentals", tmp_path / "rentals.csv", *options)

    return run


@pytest.fixture(scope="module")
def cdnow(tmp_path_factory):
    options = ["--rentals", public_log("cdnow.csv"), "--scale", "minmax", "--no-risk"]
    return results_of(tmp_path_factory.mktemp("cdnow"), "run", *options)


@pytest.fixture(scope="module")
def demo(tmp_path_factory):
    return results_of(tmp_path_factory.mktemp("demo"), "demo", "--subscribers", 1000)


def daily(days, count):
    return [f"s{n},{date(2024, 1, 1) + timedelta(day)},2" for day in days for n in range(count)]


@pytest.mark.parametrize(
    ("option", "log", "alpha", "statuses", "alerts"),
    [
        ("--rentals", "cdnow.csv", 2, [661, 1168, 229, 17128, 4384], [30183, 26576, 9448]),
        ("--rentals", "cdnow.csv", 3, [661, 1397, 224, 16904, 4384], [26576, 24269, 7365]),
        ("--rentals", "movietweetings.csv.gz", 2, [6177, 751, 2332, 7294, 0], [12811, 8530, 1236]),
        ("--usage", "mathoverflow.csv.gz", 2, [808, 254, 258, 14312, 4142], [24600, 21540, 7228]),
    ],
)
def test_public_logs_give_the_known_statuses_and_alerts(tmp_path, option, log, alpha, statuses, alerts):
    results = results_of(tmp_path, "run", option, public_log(log), "--alpha", alpha, "--no-risk")
    assert Counter(results.table("profiles.csv")["status"]) == Counter(dict(zip(STATUSES, statuses, strict=True)))
    found = Counter(alert["type"] for alert in results.lines("churn-alerts.jsonl"))
    assert found == dict(zip(ALERTS, alerts, strict=True))


def test_cdnow_gives_the_known_lrfmp_means_and_elbow(cdnow):
    values = cdnow.table("profiles.csv").select(FEATURES).cast(pl.Float64)
    assert values.mean().row(0) == pytest.approx([134.8720, 367.2216, 2.9554, 32.6154, 50.8343], abs=1e-4)
    found = cdnow.segments["vod"]
    assert (found["k"], found["segmented"], found["left_out"]["length_0"]) == (4, 11_516, 12_054)
    by_scikit_learn = [907, 615, 384, 312, 253]  # KMeans with 10 starts, and one gap read as the Periodicity
    assert [at["sum_of_squares"] for at in found["elbow"][:5]] == pytest.approx(by_scikit_learn, rel=0.05)


def test_each_profile_has_the_nearest_centre_of_segments_json(cdnow):
    found, members = cdnow.segments["vod"], cdnow.table("profiles.csv").drop_nulls("segment")
    days = pl.read_csv(public_log("cdnow.csv"), infer_schema=False).group_by("subscriber_id").agg(pl.n_unique("time"))
    has_one_gap = pl.col("subscriber_id").is_in(days.filter(time=2)["subscriber_id"].to_list())
    members = members.with_columns(periodicity=pl.when(has_one_gap).then("length").otherwise("periodicity"))
    low, high = np.array(found["scale"]["low"]), np.array(found["scale"]["high"])
    points = (members.select(found["features"]).cast(pl.Float64).to_numpy() - low) / (high - low)
    distances = np.square(points[:, None] - [segment["center"] for segment in found["segments"]]).sum(axis=2)
    assert distances.argmin(axis=1).tolist() == members["segment"].cast(int).to_list()
    assert np.bincount(distances.argmin(axis=1)).tolist() == [segment["size"] for segment in found["segments"]]
    assert distances.min(axis=1).sum() == pytest.approx(384, rel=0.005)


def test_segment_changes_fold_to_the_profiles(cdnow):
    changes, segments = cdnow.lines("segment-changes.jsonl"), {}
    for change in changes:
        assert segments.get(change["subscriber_id"]) == change["from"] != change["to"]
        segments[change["subscriber_id"]] = change["to"]
    members = cdnow.table("profiles.csv").drop_nulls("segment")
    assert segments == dict(members.select("subscriber_id", pl.col("segment").cast(int)).rows())
    assert {change["day"] for change in changes} == {"1998-03-31", "1998-04-30", "1998-05-31", "1998-06-30"}
    assert len({change["id"] for change in changes}) == len(changes)


def test_movietweetings_gives_the_known_rules(tmp_path):
    results = results_of(tmp_path, "run", "--rentals", public_log("movietweetings.csv.gz"), "--no-risk")
    rules = results.table("rules.csv").filter(segment="all")
    assert len(rules) == 16
    assert rules.row(0)[1:3] == ("Adventure|Comedy|Drama|Thriller", "Action")
    assert list(map(float, rules.row(0)[3:6])) == pytest.approx([0.209617, 0.950945, 1.662472], abs=1e-6)
    assert "monetary" not in results.segments["vod"]["features"]


def test_the_summary_counts_duplicates_rejects_and_later_events(run):
    rows = [
        "a,2024-01-05,2,x",
        "a,2024-01-05,2,x",
        "a,2024-01-09,1e13,y",
        "a,2024-03-01,2,z",
        "b,2024-01-07,2,",
    ]
    results = run(rows, "--as-of", "2024-01-31", header="subscriber_id,time,price,event_id")
    for words in "as of 2024-01-31", "2 events counted", "1 duplicate", "1 row, where price", "1 later event":
        assert words in results.summary
    assert "No segments: it takes 10" in results.summary
    assert "No risk model: a risk model needs" in results.summary
    assert results.table("profiles.csv")["frequency"].to_list() == ["1", "1"]
    assert results.table("rejected.csv")["line"].to_list() == ["4"]
    written = {name for name in RESULT_FILES if "parquet" not in name} - {"retention-triggers.jsonl"}  # only by export
    assert {path.name for path in results.folder.iterdir()} == written


def test_a_stray_date_is_named_and_never_sets_the_as_of_day(run):
    results = run(["late,2025-06-01,2", *daily(range(30), 40)])
    assert "as of 2024-01-30" in results.summary
    assert "stray date, long after all the rest: 2025-06-01 (1)" in results.summary
    assert len(results.table("profiles.csv")) == 40


def test_a_hole_is_named(run):
    summary = run(daily([*range(10), *range(12, 20)], 120)).summary
    assert "120 events a day from 2024-01-11 to 2024-01-12" in summary


@pytest.mark.parametrize(("days", "is_a_warning"), [(14, False), (15, True)])
def test_an_old_hole_is_a_warning_only_if_it_is_long(run, days, is_a_warning):
    summary = run(daily([*range(30), *range(30 + days, 80)], 120), "--no-risk").summary
    assert "120 events a day from 2024-01-31 to" in summary
    assert ("may pass for churn" in summary) == is_a_warning


def test_a_long_silence_before_the_as_of_day_is_named(run):
    assert "no events from 2024-01-03" in run(daily(range(2), 3), "--as-of", "2024-06-30").summary


def test_an_as_of_day_before_every_event_gives_empty_results(run):
    results = run(daily(range(3), 20), "--as-of", "2020-01-01")
    assert "60 later events" in results.summary
    assert results.table("profiles.csv").is_empty()
    assert results.segments["vod"]["k"] == 0


def test_a_window_that_leaves_out_everyone_gives_no_segments(run):
    results = run(daily(range(3), 20), "--as-of", "2024-12-31", "--window-days", "5")
    assert set(results.table("profiles.csv")["frequency"]) == {"0"}


def test_a_failed_run_leaves_the_earlier_results(run, tmp_path):
    before = (run(daily(range(3), 20)).folder / "profiles.csv").read_bytes()
    with pytest.raises(InputError, match="rejected"):
        run(["a,never,2"])
    assert (tmp_path / "out" / "profiles.csv").read_bytes() == before


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ([], "nothing to read"),
        (["--as-of", "1900-01-01"], "--as-of"),
        (["--model", "m", "--no-risk"], "only one"),
    ],
)
def test_bad_usage_gets_one_line(tmp_path, options, words):
    with pytest.raises(InputError, match=words):
        results_of(tmp_path / "out", "run", *options)


def test_the_demo_shows_the_papers_segments_rules_and_risk(demo):
    names = {segment["name"] for segment in demo.segments["vod"]["segments"]}
    assert names == {"high consuming valuable", "less consuming", "less consuming loyal", "disloyal"}
    assert demo.table("rules.csv")["segment"].n_unique() == 5
    profiles = demo.table("profiles.csv")
    assert set(profiles["service"]) == {"vod", "prepaid"}
    assert (profiles["risk"].is_not_null() == profiles["status"].is_in(STATUSES[:3])).all()


def test_names_from_the_settings_file_and_the_diameter_method_reach_the_results(demo, tmp_path):
    (tmp_path / "own.toml").write_text('[segment_names]\n"0" = "Stars"\n[segment_actions]\nStars = "Call."\n')
    options = [
        "--config",
        tmp_path / "own.toml",
        "--segment-method",
        "diameter",
        "--segments",
        3,
        "--no-risk",
    ]
    results = results_of(tmp_path / "out", "run", "--rentals", demo.folder / "events" / "rentals.csv", *options)
    found = results.segments["vod"]
    assert (found["k"], found["segments"][0]["name"], found["segments"][0]["action"]) == (3, "Stars", "Call.")
    assert found["max_diameter"] > 0


def test_a_stored_model_scores_as_a_fitted_one_and_only_its_own_service(demo, tmp_path):
    rentals, usage, accounts = (demo.folder / "events" / f"{name}.csv" for name in ("rentals", "usage", "accounts"))
    inputs = read_shards(Settings(rentals=[rentals], accounts=[accounts]), None)
    write_models(tmp_path, map(fitted_risk, inputs.values()))
    files = "--rentals", rentals, "--usage", usage, "--accounts", accounts
    results = results_of(tmp_path / "out", "run", *files, "--model", tmp_path)
    assert "holds none for prepaid" in results.summary
    assert results.table("profiles.csv").filter(service="vod").equals(demo.table("profiles.csv").filter(service="vod"))
