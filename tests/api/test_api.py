import asyncio
import json
import re
import runpy
import subprocess
import sys
from datetime import date

import pandas as pd
import polars as pl
import pytest

import ebbwatch
from ebbwatch.models.events.kinds import Service
from ebbwatch.models.simulation.feed import Feed
from ebbwatch.models.simulation.scenario import Scenario
from ebbwatch.streams.commands.simulate.files import write_events
from tests.support.live import CHECKOUT
from tests.support.runs import results_of

AS_OF, LAST_DAY = "2024-12-31", 20_088


@pytest.fixture(scope="module")
def path(tmp_path_factory):
    path = tmp_path_factory.mktemp("events") / "rentals.csv"
    write_events(Feed(Service.VOD, Scenario(LAST_DAY, 500)).history(), path)
    return path


@pytest.fixture(scope="module")
def frame(path):
    return pd.read_csv(path, parse_dates=["time"])


@pytest.fixture(scope="module")
def results(frame):
    return ebbwatch.run(rentals=frame, alpha=3, as_of=AS_OF, risk=False)


def rentals(*days, subscriber="ada"):
    return pd.DataFrame({"subscriber_id": subscriber, "time": days})


def test_a_frame_gives_the_files_of_the_command(results, path, tmp_path):
    command = results_of(tmp_path / "command", "run", "--rentals", path, "--alpha", 3, "--as-of", AS_OF, "--no-risk")
    results.save(tmp_path / "api")
    for file in command.folder.iterdir():
        assert (tmp_path / "api" / file.name).read_bytes() == file.read_bytes(), file.name
    assert list(results.profiles) == command.table("profiles.csv").columns
    assert list(results.rules) == command.table("rules.csv").columns
    assert json.loads(results.alerts.to_json(orient="records")) == command.lines("churn-alerts.jsonl")
    assert list(results.months) == command.table("months.csv").columns
    assert list(results.segments) == ["service", *command.segments["vod"]["segments"][0]]


def test_parquet_files_hold_the_tables_and_replace_the_text_files(results, path, tmp_path):
    results.save(tmp_path)
    results_of(tmp_path, "run", "--rentals", path, "--alpha", 3, "--as-of", AS_OF, "--no-risk", "--format", "parquet")
    pd.testing.assert_frame_equal(pl.read_parquet(tmp_path / "profiles.parquet").to_pandas(), results.profiles)
    assert list(pd.read_parquet(tmp_path / "churn-alerts.parquet")["id"]) == list(results.alerts["id"])
    assert "threshold" in pd.read_parquet(tmp_path / "risk-alerts.parquet")
    assert [file.name for file in tmp_path.iterdir() if file.suffix in (".csv", ".jsonl")] == ["rejected.csv"]


def test_any_setting_is_a_keyword_and_bad_rows_are_returned():
    table = pd.DataFrame({"who": ["+90", "007", "007", None], "when": ["2024-01-05", "2024-01-06"] * 2})
    found = ebbwatch.run(usage=table, column={"subscriber_id": "who", "time": "when"}, risk=False)
    assert sorted(found.profiles["subscriber_id"]) == ["+90", "007"]
    assert "subscriber_id" in found.rejected["cause"].item()
    assert found.segments.empty and found.alerts.empty and "type" in found.alerts


@pytest.mark.parametrize(
    ("keywords", "message"),
    [
        ({"alpah": 3}, "alpah: no such setting"),
        ({"alpha": 0}, "alpha"),
        ({"as_of": "31.12.2024"}, "is not a day"),
        ({"rentals": None}, "nothing to read"),
        ({"rentals": pd.DataFrame({"time": ["2024-01-01"]})}, "subscriber"),
    ],
)
def test_a_wrong_argument_is_named(keywords, message):
    with pytest.raises(ebbwatch.InputError, match=message):
        ebbwatch.run(**{"rentals": rentals("2024-01-10")} | keywords)


def test_labels_keep_the_index_of_the_frame(tmp_path):
    table = pd.DataFrame({"x": [0.906, 1.0, 50.0, 51.0], "y": [1, 2, 90, 91]}, index=[7, 5, 3, 1])
    labels = ebbwatch.cluster(table, k=2).labels["cluster"]
    assert labels[7] == labels[5] != labels[3] == labels[1]
    table.to_csv(tmp_path / "table.csv", index=False)
    for other in str(tmp_path / "table.csv"), table.to_numpy():
        assert list(ebbwatch.cluster(other, k=2).labels["cluster"]) == list(labels)
    with pytest.raises(ebbwatch.InputError, match=r"^table: --k 9"):
        ebbwatch.cluster(table, k=9)
    for wrong in {"k": 0}, {"method": "ward"}, {"scale": "z"}:
        with pytest.raises(ebbwatch.InputError):
            ebbwatch.cluster(table, **wrong)


def test_the_engine_follows_its_own_clock_and_retracts():
    engine = ebbwatch.Engine("vod", alpha=2)
    assert engine.add(rentals("2060-01-10")).alerts.empty
    assert engine.add(rentals()).alerts.empty
    closed = engine.close("2060-03-31").alerts
    assert list(closed["type"]) == ["at_risk", "churned"]
    assert list(engine.add(rentals("2060-03-05")).alerts["retracts"].dropna()) == [closed["id"][1]]
    assert (engine.as_of, engine.profiles["status"].item()) == (date(2060, 3, 31), "active")


def test_sources_accounts_and_mappings_reach_the_api():
    lines = rentals("2024-01-10", "2024-02-10").assign(cents=[250, 900], state=["OK", "FAILED"])
    mapping = {"where": "state = 'OK'", "set": {"price": "cents / 100.0"}}
    accounts = pd.DataFrame(
        {"subscriber_id": ["ada"], "time": ["2024-01-20"], "status": "terminated", "region": "north"}
    )
    engine = ebbwatch.Engine("vod")
    engine.add(lines, **mapping)
    engine.add(accounts=accounts)
    assert engine.close("2024-06-30").alerts.empty
    found = ebbwatch.run(lines, accounts=accounts, as_of="2024-06-30", risk=False, **mapping).profiles
    for profiles in found, engine.profiles:
        assert profiles[["spend", "status", "region"]].to_numpy().tolist() == [[2.5, "terminated", "north"]]


def test_an_attribute_may_have_any_name(tmp_path):
    names = dict.fromkeys(("value", "variable", "size", "^x.*$", "revenue_30d"), "a")
    accounts = rentals("2024-01-01").assign(**names)
    found = ebbwatch.run(rentals("2024-01-10", "2024-05-10"), accounts=accounts, risk=False)
    found.save(tmp_path)
    assert found.profiles[list(names)].to_dict("records") == [names]


def test_a_trained_model_scores_in_run_and_in_an_engine(frame, tmp_path):
    trained = ebbwatch.train(frame)
    trained.save(tmp_path)
    assert trained.metrics == json.loads((tmp_path / "metrics.json").read_text())
    engine = ebbwatch.Engine("vod", model=tmp_path)
    engine.add(frame)
    engine.close(AS_OF)
    risk = ebbwatch.run(frame, model=tmp_path, as_of=AS_OF).profiles["risk"]
    assert risk.count() > 100
    pd.testing.assert_series_equal(engine.profiles["risk"], risk)


PROCESS = """
import asyncio, ctypes, gc, logging, os, signal, sys, threading, warnings
import ebbwatch
assert not {"numpy", "pandas", "polars", "pydantic"} & sys.modules.keys()

import lightgbm, numba, pandas, polars, river.cluster, scipy.special, sklearn.cluster, sklearn.neural_network
from ebbwatch.streams import memory
memory._GLIBC = type("Spy", (), {"mallopt": None, "__getattr__": lambda *_: lambda *_: 0})()

def state():
    root = logging.getLogger()
    return (
        dict(os.environ), gc.get_threshold(), gc.isenabled(), gc.get_freeze_count(), sys.getswitchinterval(),
        [signal.getsignal(each) for each in (signal.SIGINT, signal.SIGTERM)], root.level, list(root.handlers),
        asyncio.get_event_loop_policy(), list(sys.path), threading.active_count(),
    )

async def notebook():
    before = state()
    assert ebbwatch.run(sys.argv[1]).profiles["risk"].count()
    ebbwatch.Engine("vod").add(sys.argv[1])
    ebbwatch.cluster(pandas.DataFrame({"x": [1, 2, 9]}), 2)
    assert state() == before

asyncio.run(notebook())
"""


def test_importing_is_light_and_calling_changes_nothing_process_wide(path):
    subprocess.run([sys.executable, "-c", PROCESS, path], check=True)


def test_the_example_runs(path, tmp_path, capsys):
    runpy.run_path(CHECKOUT / "examples" / "notebook.py")["main"](path, tmp_path)
    churned = sum(map(int, re.findall(r"(\d+) churned", capsys.readouterr().out)))
    assert churned == (tmp_path / "churn-alerts.jsonl").read_text().count('"type":"churned"') > 0


def test_the_manual_runs_inside_an_event_loop(live, path, monkeypatch):
    live.command("load", "--rentals", path, "--as-of", AS_OF)
    live.worker("--no-retrain")
    live.caught_up()
    (live.folder / "rentals.csv").write_bytes(path.read_bytes())
    monkeypatch.chdir(live.folder)
    code = "".join(re.findall(r"```python\n(.*?)```", (CHECKOUT / "docs" / "python.md").read_text(), re.DOTALL))
    names = {}

    async def notebook():
        exec(code.replace('"127.0.0.1:9092", namespace="ebbwatch"', f"{live.address!r}, {live.namespace!r}"), names)
        with ebbwatch.connect(live.address, live.namespace) as namespace:
            exported = namespace.export().profiles.iloc[0]
            assert [found["status"] for found in namespace.profile(exported["subscriber_id"])] == [exported["status"]]
            assert namespace.campaign_results().comparisons == []
            assert namespace.profile("nobody") == []
            assert namespace.status()["services"]["vod"]["as_of"] == AS_OF

    asyncio.run(notebook())
    with pytest.raises(ebbwatch.EbbwatchError, match="closed"):
        names["live"].status()
    with pytest.raises(ebbwatch.EbbwatchError, match="no namespace"):
        ebbwatch.connect(live.address, "never-made")
