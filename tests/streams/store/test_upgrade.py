"""A worker starts on a simulated namespace that the first release stored, and goes on as that release did.

The namespace has risk models, triggers, an erasure, a do-not-contact list, and routed events that no shard has read.
"""

import json
import time
from datetime import datetime
from pathlib import Path

import polars as pl
import pytest

from tests.support.record_release import GOES_ON, NAMESPACE, RECORDED

FOLDER = Path(__file__).parents[2] / "fixtures" / "namespace-1"
SUBSCRIBERS = json.loads((FOLDER / "subscribers.json").read_text())
EXACT = ["service", "subscriber_id", "length", "recency", "frequency", "monetary", "periodicity", "zero_months"]


def recorded(name):
    return pl.read_parquet(FOLDER / f"{name}.parquet")


@pytest.fixture
def set_clock(monkeypatch):
    def set_to(moment, real_time=time.time):
        shift = datetime.fromisoformat(moment).timestamp() - real_time()
        monkeypatch.setattr(time, "time", lambda: real_time() + shift)

    return set_to


def test_a_worker_goes_on_exactly_from_what_the_first_release_stored(memory_live, set_clock, tmp_path):
    live = memory_live.named(NAMESPACE)
    live.kafka.restore(recorded("topics"), prefix=live.topic(""))
    earlier = [each for each in live.read("retention-triggers") if each["type"] != "cancelled"]

    set_clock(RECORDED)
    worker = live.worker("--no-retrain").ready()
    assert live.caught_up("prepaid")["risk_model"] == next(
        t["model_version"] for t in earlier if t["service"] == "prepaid"
    )
    first = [each for each in live.read("retention-triggers") if each["type"] != "cancelled" and each not in earlier]
    assert min(each["occurred_at"] for each in first) > "2026-12-01T00:00:00Z", "only the routed events are news"
    assert worker.stop() == 0

    set_clock(GOES_ON)
    live.worker("--no-retrain").ready()
    live.send("usage", [{"subscriber_id": SUBSCRIBERS["erased"], "time": "2026-10-01", "kind": "call"}])
    for topic in ("rentals", "usage"):
        recorded(f"later-{topic}").write_csv(tmp_path / f"{topic}.csv")
    live.command(
        "load", "--rentals", tmp_path / "rentals.csv", "--usage", tmp_path / "usage.csv", "--as-of", "2026-12-31"
    )
    results, expected = live.export(), recorded("profiles")

    assert results.profiles.select(*EXACT, "beta", "status").equals(expected.select(*EXACT, "beta", "status"))
    assert sorted(alert["id"] for alert in results.lines("churn-alerts")) == recorded("alerts")["id"].to_list()
    scored = expected["risk"].is_not_null()
    assert scored.sum() > 200
    assert results.profiles["risk"].filter(scored).equals(expected["risk"].filter(scored))

    triggers = live.read("retention-triggers")
    later = [each for each in triggers if each["type"] != "cancelled" and each not in earlier]
    assert later
    assert not {each["subscriber_id"] for each in later} & set(SUBSCRIBERS["listed"])
    assert not {(t["subscriber_id"], t["rule"]) for t in later} & {(t["subscriber_id"], t["rule"]) for t in earlier}
    assert {each.get("cancels") for each in triggers} & {each["id"] for each in earlier}


def test_commands_work_on_it_before_any_new_worker_has_run(memory_live):
    live = memory_live.named(NAMESPACE)
    live.kafka.restore(recorded("topics"), prefix=live.topic(""))
    assert live.status("prepaid")["as_of"] == "2026-12-01"
    assert live.command("recover") == "No topic has been lost.\n"
    assert "not erased yet" in live.command("forget", "someone", "--timeout", 0)
    assert "Added 1 to" in live.command("triggers", "do-not-contact", "add", "someone", *SUBSCRIBERS["listed"])


def test_a_ledger_that_was_lost_before_the_upgrade_is_noticed(memory_live):
    live = memory_live.named(NAMESPACE)
    live.kafka.restore(recorded("topics").filter(pl.col("topic") != "trigger-ledger"), prefix=live.topic(""))
    assert "trigger-ledger has been deleted" in live.worker().failure()
    assert "triggers are paused" in live.command("recover")
