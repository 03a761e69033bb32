import json
import sys

import numpy as np
import polars as pl
import pytest
from scipy.spatial.distance import pdist
from sklearn.datasets import load_iris

from benchmarks.clustering import profiles
from ebbwatch.streams.cli.main import main


@pytest.fixture
def cluster(tmp_path, monkeypatch, capsys):
    """Runs the command on a table, and returns its exit status and what it printed."""
    monkeypatch.chdir(tmp_path)

    def run(table, options=""):
        (tmp_path / "table.csv").write_text(table if isinstance(table, str) else table.write_csv())
        monkeypatch.setattr(sys, "argv", f"ebbwatch cluster table.csv --out out {options}".split())
        with pytest.raises(SystemExit) as stop:
            main()
        return stop.value.code, "".join(capsys.readouterr())

    return run


def results():
    with open("out/summary.json") as summary:
        return pl.read_csv("out/labels.csv", infer_schema=False), json.load(summary)


def diameter(points, labels):
    return max(pdist(points[(labels == label).to_numpy()]).max(initial=0) for label in labels.unique())


def test_iris_gets_its_known_optimum_and_labels_in_row_order(cluster):
    points = load_iris().data
    status, printed = cluster(pl.DataFrame(points), "--k 3 --method diameter --scale none")
    labels, summary = results()
    assert status == 0 and "2.58457, proven" in printed
    assert summary["optimal"] and summary["lower_bound"] == summary["max_diameter"]
    assert diameter(points, labels["cluster"]) == pytest.approx(summary["max_diameter"])


@pytest.mark.parametrize("method", ["kmeans", "diameter", "mip"])
def test_every_method_splits_a_mixed_table_and_keeps_ids_as_text(cluster, method):
    table = "account,age,plan,noise\n007,20,a,1\n7,22,a,90\n=1+1,,b,5\n12345678901234567890,61,b,70\n9,60,b,3\n"
    assert cluster(table, f"--k 2 --method {method} --id-column account --exclude noise --scale minmax")[0] == 0
    labels, summary = results()
    assert labels["account"].to_list() == ["007", "7", "'=1+1", "12345678901234567890", "9"]
    assert labels["cluster"].to_list() == ["1", "1", "0", "0", "0"]
    assert summary["columns"] == {"age": "number", "plan": "category"}
    assert summary["max_diameter"] == pytest.approx(1 / 41)


def test_numbers_named_as_ids_and_codes_keep_their_digits(cluster):
    cluster("key,plan,x\n1001,1,NA\n1002,1,2\n1003,9,8\n1004,9,9\n", "--k 2 --id-column key --categorical plan")
    labels, summary = results()
    assert labels["key"].to_list() == ["1001", "1002", "1003", "1004"]
    assert {"1", "9"} <= {value["value"] for one in summary["clusters"] for value in one["distinguished_by"]}


def test_profiles_are_clustered_on_lrfmp_and_the_rest_is_named(cluster):
    table = profiles(300).with_columns(service=pl.lit("vod"), risk=pl.col("length") / 730)
    _, printed = cluster(table)
    labels, summary = results()
    assert list(summary["columns"]) == ["length", "recency", "frequency", "monetary", "periodicity"]
    assert labels.columns == ["subscriber_id", "service", "cluster"]
    assert "LRFMP): risk" in printed and f"Chose k = {summary['k']}" in printed


def test_two_hundred_thousand_profiles_are_proven(cluster):
    cluster(profiles(200_000), "--k 4 --time-limit 500")
    labels, summary = results()
    assert summary["optimal"] and len(labels) == 200_000 and labels["cluster"].n_unique() == 4


def test_at_the_time_limit_there_is_a_valid_partition_with_its_bound(cluster):
    points = np.random.default_rng(0).random((1500, 12))
    status, printed = cluster(pl.DataFrame(points), "--k 9 --scale none --time-limit 0.3")
    labels, summary = results()
    assert status == 0 and "not proven" in printed and not summary["optimal"]
    assert 0 < summary["lower_bound"] < summary["max_diameter"]
    assert diameter(points, labels["cluster"]) == pytest.approx(summary["max_diameter"])


@pytest.mark.parametrize(
    ("table", "options", "message"),
    [
        ("x,y\n", "--k 2", "no rows"),
        ("x,y\n1,2\n", "--k 2", "more clusters than there are rows"),
        ("x,y\n1,2\n", "--id-column z", "table.csv: there is no column 'z'"),
        ("x,y\n1,2\n", "--time-limit nan", "--time-limit"),
        (profiles(2000), "--method mip", "--method diameter"),
        (profiles(2000), "--k 1000", "from 1 to 256"),
    ],
)
def test_bad_input_gets_one_line_and_writes_nothing(cluster, tmp_path, table, options, message):
    status, printed = cluster(table, options)
    assert status == 2 and message in printed and printed.count("\n") == 1
    assert not (tmp_path / "out").exists()


def test_headers_that_look_like_patterns_are_only_names(cluster):
    table = "^who$,^a.*$,*,age\nann,x,1,20\nbo,x,2,21\ncy,y,8,60\ndi,y,9,61\n"
    assert cluster(table, "--k 2 --id-column ^who$")[0] == 0
    labels, summary = results()
    assert summary["columns"] == {"^a.*$": "category", "*": "number", "age": "number"}
    assert labels.columns == ["^who$", "cluster"] and labels.to_series().to_list() == ["ann", "bo", "cy", "di"]


def test_a_code_that_begins_with_a_date_is_a_category(cluster):
    rows = "2024-01-01-A,2024-01-01 10:00\n2024-01-01-B,2024-03-01T11:00:00Z\n"
    assert cluster("campaign,joined\n" + rows * 3, "--k 2")[0] == 0
    assert results()[1]["columns"] == {"campaign": "category", "joined": "date"}
