"""Corrections and accounts give the same results on Kafka as in `run`."""

import json
import time
from datetime import UTC, datetime

import polars as pl
import pytest

from ebbwatch.models.errors import EbbwatchError
from tests.support.live import Results, ebbwatch
from tests.support.shifted import MovedClock

END = ("--as-of", "2024-12-31")


def run(folder, *inputs):
    ebbwatch("run", *inputs, *END, "--no-risk", "--out", folder / "run")
    return Results(folder / "run")


def answers(results, *more):
    return results.exact_profiles, results.alerts, results.profiles.select("spend", "last_used", *more).rows()


def written(path, *lines):
    path.write_text("\n".join(lines))
    return path


def test_a_simulated_operator_with_corrections_and_accounts(memory_live, tmp_path):
    what = ("--subscribers", 300, "--months", 12, "--end", END[1], "--corrections", 0.1, "--accounts")
    ebbwatch("simulate", "--out", tmp_path, *what)
    inputs = [word for name in ("rentals", "usage", "accounts") for word in (f"--{name}", tmp_path / f"{name}.csv")]
    memory_live.worker("--partitions", 3, "--no-retrain")
    memory_live.command("load", *inputs[:4], *END)
    assert "-> terminated" in memory_live.command("load", *inputs[4:], "--dry-run")
    memory_live.command("load", *inputs[4:])

    exported = memory_live.export()
    assert answers(exported, "region", "tariff") == answers(run(tmp_path, *inputs), "region", "tariff")
    assert {"terminated", "switched"} < set(exported.profiles["status"])
    assert memory_live.read("dead-letters") == []
    again = memory_live.named(f"{memory_live.namespace}-again")
    memory_live.command("replay", "--into", again.namespace, "--from-state")
    assert answers(again.export(), "region") == answers(exported, "region")

    memory_live.command("unload", "--last")
    assert answers(memory_live.export()) == answers(run(tmp_path, *inputs[:4]))


def test_monthly_totals_that_are_corrected_downwards(memory_live, tmp_path):
    header = "subscriber_id,month,calls,sms,recharges,recharge_amount"
    wrong = written(tmp_path / "wrong.csv", header, "a,2024-10,9,4,3,1020", "a,2024-11,5,0,1,10", "b,2024-12,2,0,1,5")
    right = written(tmp_path / "right.csv", header, "a,2024-10,2,0,1,10", "a,2024-11,0,0,0,0", "b,2024-12,2,0,1,5")
    memory_live.worker("--partitions", 2, "--no-retrain")
    memory_live.command("load", "--usage", wrong, *END)
    memory_live.command("load", "--usage", right)
    exported = memory_live.export()
    assert answers(exported) == answers(run(tmp_path, "--usage", right))
    assert exported.profiles.select(pl.col("monetary").cast(float), "status").row(0) == (10, "churned")


def test_what_comes_too_late_for_a_sealed_month_is_a_dead_letter_with_its_bytes(memory_live, monkeypatch, tmp_path):
    def call(day, event_id, **more):
        return {"subscriber_id": "a", "time": f"2024-{day}", "event_id": event_id, "kind": "call", **more}

    live, clock = memory_live, MovedClock(tmp_path / "clock")
    monkeypatch.setattr(time, "time", clock)
    clock.move_to(datetime(2024, 2, 1, 12, tzinfo=UTC))
    live.worker("--partitions", 2, "--no-retrain").ready()
    live.send("usage", [call("01-10", 1), call("01-11", 2)])
    live.caught_up()
    clock.move_to(datetime(2024, 3, 20, 12, tzinfo=UTC))
    live.send("usage", [call("03-18", 3), call("03-19", 4), call("03-20", 5)])
    assert live.caught_up("prepaid")["as_of"] > "2024-03"

    late = [call("01-10", 1, void=True), call("01-11", 2, revision=1, quantity=0), call("01-12", 6)]
    live.send("usage", [call("03-20", 7), *late, call("03-19", 4, void=True)])
    assert sum(live.caught_up("prepaid")["rejected"].values()) == 3
    assert live.read("dead-letters") == late
    assert "3  sealed_month" in live.command("dead-letters", "list")


def test_an_outage_of_one_region_is_named(memory_live, tmp_path):
    north, everyone = range(25), range(100)
    calls = [f"s{n},2024-{month:02d}-28" for n in everyone for month in range(7, 12 if n in north else 13)]
    regions = [f"s{n},2024-01-01,{'north' if n in north else 'south'}" for n in everyone]
    usage = written(tmp_path / "usage.csv", "subscriber_id,time", *calls)
    accounts = written(tmp_path / "accounts.csv", "subscriber_id,time,region", *regions)
    memory_live.worker("--partitions", 2, "--no-retrain")
    memory_live.command("load", "--usage", usage, "--accounts", accounts, *END)
    (held,) = memory_live.caught_up("prepaid")["held"]
    assert held.startswith("outage: 100% of regular subscribers with region = north were silent in 2024-12")


def test_a_sim_change_reaches_both_ids_and_forget_erases_attributes_for_good(memory_live):
    def profile(subscriber):
        return json.dumps(json.loads(memory_live.command("profile", subscriber, "--json")))

    live, people = memory_live, range(8)
    live.worker("--partitions", 4, "--no-retrain").ready()
    records = [
        {"subscriber_id": f"new{n}", "time": "2024-02-01", "status": "activated", "previous_id": f"old{n}"}
        | {"attributes": {"region": "isles"}}
        for n in people
    ]
    live.send("accounts", records)
    for age, day in ("old", "2024-01-05"), ("new", "2024-02-05"):
        live.send("usage", [{"subscriber_id": f"{age}{n}", "time": day} for n in people])
    assert live.caught_up("prepaid")["statuses"]["switched"] == 8
    assert "isles" in profile("new0")

    live.command("forget", "new0")
    live.send("accounts", records)
    live.caught_up()
    with pytest.raises(EbbwatchError):
        profile("new0")
    live.send("usage", [{"subscriber_id": "new0", "time": time.time() + 60}])
    live.caught_up()
    assert "isles" not in profile("new0")
