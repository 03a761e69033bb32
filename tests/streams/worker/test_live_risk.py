import json
import os
import re
import signal
from collections import Counter
from pathlib import Path

import polars as pl
import pytest

from ebbwatch.models.calendar import date_of
from ebbwatch.models.errors import EbbwatchError, InputError
from ebbwatch.models.risk.scored import PUBLISHED
from tests.support.histories import day, operator_events, operator_model
from tests.support.live import Results, ebbwatch, eventually


@pytest.fixture
def usage(tmp_path):
    """The options that give the operator's events through a day, and close it."""

    def through(last, *more):
        events = [(str(who), *rest) for who, *rest in operator_events() if rest[0] <= day(last)]
        rows = [(who, str(date_of(when)), str(kind), amount) for who, when, kind, amount in [*events, *more]]
        path = tmp_path / f"through-{last}.csv"
        pl.DataFrame(rows, ["subscriber_id", "time", "kind", "amount"], orient="row").write_csv(path)
        return ["--usage", path, "--as-of", last]

    return through


def risks(results):
    return {who: risk and float(risk) for who, risk in results.profiles["subscriber_id", "risk"].rows()}


def flagged(results):
    return set(results.profiles.filter(pl.col("high_risk").cast(str) == "true")["subscriber_id"])


def models_of(live):
    return json.loads(live.command("model", "show", "--json"))["prepaid"]


def version_in(folder):
    return json.loads((folder / "risk-model-prepaid.json").read_text())["version"]


def children_of(worker):
    return [int(pid) for pid in re.findall(r"training in process (\d+)", worker.log)]


def is_running(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[0] != "Z"
    except OSError:
        return False


def test_workers_score_with_the_model_that_train_publishes(live, usage, tmp_path):
    def run(inputs):
        ebbwatch("run", *inputs, "--model", tmp_path / "model", "--out", tmp_path / "run")
        return Results(tmp_path / "run")

    worker = live.worker("--no-retrain")
    live.command("load", *usage("2023-06-20"))
    live.command("train", "--out", tmp_path / "model")
    version, exported, from_files = version_in(tmp_path / "model"), live.export(), run(usage("2023-06-20"))
    first, scores = risks(exported), ["subscriber_id", *PUBLISHED, "high_risk"]
    assert sorted(exported.profiles[scores].rows()) == sorted(from_files.profiles[scores].rows())
    assert live.status("prepaid")["risk_model"] == version
    assert not any(alert["model_version"] for alert in live.read("churn-alerts"))
    high = flagged(exported)
    crossings = live.read("risk-alerts")
    assert sorted(each["subscriber_id"] for each in crossings) == sorted(high) != []
    assert all(each["risk"] == first[each["subscriber_id"]] and each["reasons"] for each in crossings)

    worker.kill()
    live.worker("--no-retrain")
    back = max(high, key=lambda who: first[who] or 0)
    live.send("usage", [{"subscriber_id": back, "time": "2023-06-21", "kind": "call", "amount": 1}])
    after_own_event = risks(live.export())
    assert after_own_event[back] < first[back]
    assert after_own_event == first | {back: after_own_event[back]}
    assert len(live.read("risk-alerts")) == len(crossings)

    call = (back, day("2023-06-21"), "call", 1.0)
    live.command("load", *usage("2023-06-29"))
    before_close = risks(live.export())
    live.command("load", "--as-of", "2023-06-30")
    closed, calm = live.export(), run([*usage("2023-06-29", call)[:3], "2023-06-30"])
    assert risks(closed) == risks(calm) != before_close
    june = [alert for alert in closed.lines("churn-alerts") if alert["month"] == "2023-06"]
    for kind, expected in ("churned", before_close), ("at_risk", risks(closed)):
        alerts = [alert for alert in june if alert["type"] == kind]
        assert [alert["risk"] for alert in alerts] == [expected[each["subscriber_id"]] for each in alerts]
        assert {alert["model_version"] for alert in alerts} == {version}
        assert all(1 <= len(alert["reasons"]) <= 3 for alert in alerts)
    still_high = flagged(closed) & high - {back}
    times = Counter(each["subscriber_id"] for each in live.read("risk-alerts"))
    assert {times[who] for who in still_high} == {1}
    assert len(times) > len(high)

    live.command("train", "--as-of", "2023-03-17", "--out", tmp_path / "earlier")
    assert version_in(tmp_path / "earlier") == operator_model(day("2023-03-17")).version != version
    assert risks(live.export()) != risks(calm)
    assert models_of(live)["previous"]["version"] == version
    live.command("model", "rollback")
    assert risks(live.export()) == risks(calm)
    with pytest.raises(EbbwatchError, match="no earlier risk model"):
        live.command("model", "rollback")
    live.command("model", "publish", tmp_path / "earlier")
    assert live.caught_up("prepaid")["risk_model"] == version_in(tmp_path / "earlier")
    with pytest.raises(InputError, match="made with alpha 2, not 3"):
        live.command("train", "--alpha", 3, "--out", tmp_path / "other")


@pytest.mark.skipif(not Path("/proc").exists(), reason="looks at processes in /proc")
def test_the_leader_trains_once_a_month_in_a_child_that_cannot_harm_it(live, usage, tmp_path):
    def outcome(words):
        return eventually(lambda: re.search(words, live.status("prepaid")["risk_outcome"] or ""))

    few = tmp_path / "few.csv"
    few.write_text("subscriber_id,time\nalone,2023-05-30\n")
    worker = live.worker("--log-level", "debug")
    live.command("load", "--usage", few, "--as-of", "2023-05-31")
    outcome("no model after 2023-05 closed: a risk model needs 100 subscribers")
    assert "a risk model needs 100 subscribers" in live.command("status")
    assert children_of(worker) == []

    live.command("load", *usage("2023-05-31"))
    (child,) = eventually(lambda: children_of(worker))
    os.kill(child, signal.SIGKILL)
    outcome("training failed, and will be tried again")
    assert live.caught_up() and worker.stop() == 0

    worker = live.worker("--log-level", "debug")
    (child,) = eventually(lambda: children_of(worker))
    eventually(lambda: os.getpriority(os.PRIO_PROCESS, child) > os.getpriority(os.PRIO_PROCESS, 0))
    worker.kill()
    eventually(lambda: not is_running(child))

    worker = live.worker("--log-level", "debug")
    first = outcome(r"(\w+) was trained after 2023-05 closed: it is the first")[1]
    assert any(risks(live.export()).values())
    live.command("load", *usage("2023-09-30"))
    verdict = outcome(r"(\w+) was (\w+) after 2023-09 closed: Brier score (\S+) for (\w+) against (\S+) for")
    assert (verdict[1], verdict[2]) in ((verdict[4], "trained"), (first, "kept"))
    assert float(verdict[3]) <= float(verdict[5]) if verdict[2] == "trained" else verdict[3] >= verdict[5]
    assert live.caught_up("prepaid")["risk_model"] == verdict[1]
    assert len(children_of(worker)) == 2

    live.command("model", "rollback")
    assert worker.stop() == 0
    worker = live.worker("--log-level", "debug")
    live.command("load", *usage("2023-10-10"))
    live.export()
    assert live.status("prepaid")["risk_model"] == (first if verdict[2] == "trained" else None)
    assert children_of(worker) == []


def test_train_needs_files_or_a_namespace(tmp_path):
    with pytest.raises(InputError, match="nothing to train on"):
        ebbwatch("train", "--out", tmp_path)
