import numpy as np
import polars as pl
import pytest

from ebbwatch.models.clustering.account import account
from ebbwatch.models.clustering.attributes import Roles, attributes_of
from ebbwatch.models.clustering.budget import Budget
from ebbwatch.models.clustering.predictiveness import predictiveness
from ebbwatch.models.clustering.study import METHODS, study
from ebbwatch.models.errors import InputError

ROWS = range(20)
NUMBERS = [float(row) for row in ROWS]


def studied(columns, method="diameter", k=2, scale="none"):
    table = pl.DataFrame(columns)
    return study(attributes_of(table, Roles()), len(table), method, k, scale, Budget())


def blobs(count, size):
    return np.random.default_rng(0).normal(size=(count * size, count)) + 40 * np.eye(count).repeat(size, axis=0)


@pytest.mark.parametrize("name", ["id", "ID", "customer_id", "CustomerID", "customerId", "msisdn", ""])
def test_a_column_named_as_an_id_is_kept_as_text_and_not_clustered_on(name):
    ids = [f"{row:03}" for row in ROWS]
    found = attributes_of(pl.DataFrame({"paid": NUMBERS, name: ids}), Roles())
    assert found.values.columns == ["paid"] and found.ids.to_series().to_list() == ids


def test_columns_are_typed_by_what_they_hold():
    table = pl.DataFrame(
        {
            "name": [f"person {row}" for row in ROWS],
            "age": [31.0, None, float("nan"), 40.0] * 5,
            "country": ["NA", "TR"] * 10,
            "region_id": ["1", "9"] * 10,
            "plan": [1.0, 2.0] * 10,
            "joined": [f"2024-01-{row + 1:02}" for row in ROWS],
            "empty": [None] * 20,
        }
    )
    found = attributes_of(table, Roles(categorical=["plan"]))
    assert found.values.dtypes == [pl.Float64, pl.String, pl.String, pl.String, pl.Date]
    assert found.values["age"].to_list()[:4] == [31, None, None, 40]
    assert found.values["plan"].to_list()[:2] == ["1", "2"]
    assert found.ids.columns == ["name"] and list(found.left_out) == ["name", "empty"]


def test_what_the_user_says_overrides_every_guess():
    table = pl.DataFrame(dict.fromkeys(["id", "key", "a", "b"], NUMBERS))
    found = attributes_of(table, Roles(id_column="key", use=["id", "a", "b"], exclude=["b"]))
    assert (found.ids.columns, found.values.columns) == (["key"], ["id", "a"])


@pytest.mark.parametrize(
    ("cell", "roles", "message"),
    [
        (9999999999999999.0, Roles(id_column="x", use=["z"]), "row 21, column 'x': 1e.16 has lost digits"),
        (1e200, Roles(), "row 21, column 'x': 1e.200 is too large"),
        (1.0, Roles(exclude=["y"]), "there is no column 'y'. The columns are 'x'"),
        (1.0, Roles(exclude=["x", "z"]), "no column is left"),
    ],
)
def test_a_table_that_cannot_be_clustered_is_refused_in_plain_words(cell, roles, message):
    with pytest.raises(InputError, match=message):
        attributes_of(pl.DataFrame({"x": [*NUMBERS, cell], "z": range(21)}), roles)


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize(
    ("values", "k", "sizes", "diameter"),
    [
        ([5], 1, [1], 0),
        ([5], None, [1], 0),
        ([5, 5, 5], 2, [3], 0),
        ([1, 4, 1, 4, 1], 3, [3, 2], 0),
        ([1, 4, 1], None, [2, 1], 0),
        ([1, 2, 3], 3, [1, 1, 1], 0),
        ([1, 2, 7], 1, [3], 6),
    ],
)
def test_tiny_and_degenerate_tables_work(method, values, k, sizes, diameter):
    summary = studied({"x": values, "same": ["a"] * len(values)}, method, k).summary
    assert [cluster["size"] for cluster in summary["clusters"]] == sizes
    assert (summary["max_diameter"], summary["optimal"]) == (diameter, True)
    assert "proven the least" in account(summary)


def test_more_clusters_than_rows_is_refused():
    with pytest.raises(InputError, match="more clusters than there are rows"):
        studied({"x": [1, 2]}, k=3)


def test_categories_and_missing_values_bring_gower_distance():
    result = studied({"age": [20, 30, None, 60, 50], "plan": ["a", "a", "b", "b", None]})
    assert result.summary["distance"] == "gower" and result.summary["scale"]["kind"] == "minmax"
    assert result.labels["cluster"].to_list() == [1, 1, 0, 0, 0]
    assert result.summary["max_diameter"] == 0.25


def test_robust_scaling_keeps_one_extreme_row_from_taking_a_cluster():
    columns = {"x": [*range(100), *range(200, 300), 10**6]}
    assert studied(columns, scale="minmax").summary["clusters"][1]["size"] == 1
    assert studied(columns, scale="robust").summary["clusters"][1]["size"] == 100


def test_a_small_table_is_not_clipped():
    assert studied({"x": [1, 3, 9]}, scale="robust").labels["cluster"].to_list() == [0, 0, 1]


@pytest.mark.parametrize("method", ["diameter", "kmeans"])
@pytest.mark.parametrize("count", [2, 3, 5, 8])
def test_without_k_the_number_of_clear_groups_is_chosen_and_explained(method, count):
    summary = studied(blobs(count, 15), method, k=None).summary
    assert summary["k"] == count
    assert [point["k"] for point in summary["k_choice"]["curve"]] == list(range(1, 10))
    assert f"Chose k = {count}" in account(summary)


def test_no_start_of_kmeans_is_narrower_than_the_optimum():
    summary = studied(np.random.default_rng(0).exponential(size=(400, 3)), k=5).summary
    rival = summary["kmeans_comparison"]
    assert rival["starts"] == 20 and all(sum(run["sizes"]) == 400 for run in rival["runs"])
    assert summary["max_diameter"] < rival["max_diameter"]["min"] < rival["max_diameter"]["max"]
    assert rival["sum_of_squares"]["min"] < summary["sum_of_squares"]
    assert rival["agreement_with_best"]["min"] < 1


def test_numbers_are_scored_in_bins_and_missing_is_a_value():
    table = pl.DataFrame({"x": [*np.arange(100.0), None]})
    scores = predictiveness(table, (np.arange(101) >= 35).astype(int))
    assert scores.filter(cluster=0).select("value", "rows", "predictiveness").rows() == [
        ("0 to 19", 20, 1.0),
        ("20 to 39", 15, 0.75),
    ]
    assert scores.filter(value="(missing)").select("cluster", "predictiveness").rows() == [(1, 1.0)]


def test_only_values_above_three_quarters_distinguish_a_cluster():
    columns = {"x": [0] * 7 + [1] * 7, "y": [0] * 7 + [1] * 7, "plan": [*"aaabbbb", *"abccccc"]}
    clusters = studied(columns).summary["clusters"]
    plans = {value["value"] for one in clusters for value in one["distinguished_by"] if value["attribute"] == "plan"}
    assert plans == {"b", "c"}


def test_control_characters_do_not_reach_the_terminal():
    text = account(studied({"x\x1b[2J": ["a\x07", "a\x07", "b", "b"]}).summary)
    assert "\x1b" not in text and "\x07" not in text and "x\\x1b[2J" in text


@pytest.mark.parametrize(("name", "first"), [("RowNumber", 1), ("S.No", 500), ("#", 0), ("Sıra", 1)])
def test_a_column_that_numbers_the_rows_is_left_out(name, first):
    table = pl.DataFrame({name: [first + row for row in ROWS], "paid": NUMBERS})
    assert attributes_of(table, Roles()).left_out == {name: "it numbers the rows"}
    assert name in attributes_of(table, Roles(use=[name])).values.columns
