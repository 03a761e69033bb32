"""What holds triggers back, and what must not. The workers are in this process, on a clock that the test moves."""

import asyncio
import json
import threading
import time
from collections import Counter
from datetime import UTC, datetime

import polars as pl
import pytest

from ebbwatch.streams.commands.replay import rebuild
from ebbwatch.streams.triggers import barrier, sender
from ebbwatch.streams.worker.shard import ShardTask
from tests.support.live import eventually
from tests.support.shifted import MovedClock
from tests.support.web import Site

STEADY = [f"steady-{number}" for number in range(10)]


class Operator:
    """Its steady subscribers call every day. Its namespace was made on 20 April 2024."""

    def __init__(self, live, clock):
        self.live, self._clock, self._files = live, clock, 0

    def start(self, rows=(), rules="", *options):
        (config := self.live.folder / "rules.toml").write_text(rules)
        self.worker = self.at("04-20T08").live.worker("--partitions", 3, "--no-retrain", "--config", config, *options)
        self.worker.ready()
        return self.load([*self.steady("01-01", "04-19"), *rows], "04-19")

    def at(self, when):
        self._clock.move_to(datetime.fromisoformat(f"2024-{when}").replace(tzinfo=UTC))
        return self

    @staticmethod
    def steady(first, last):
        days = range(
            *(datetime.fromisoformat(f"2024-{each}").toordinal() + end for end, each in enumerate((first, last)))
        )
        return [(who, f"{datetime.fromordinal(day):%m-%d}") for who in STEADY for day in days]

    def load(self, rows, as_of=None):
        """Each row is a subscriber and a day, and for a recharge its amount."""
        lines = [f"{who},2024-{day},{'recharge' if paid else 'call'},{sum(paid) or ''}" for who, day, *paid in rows]
        self._files += 1
        (file := self.live.folder / f"{self._files}.csv").write_text(
            "\n".join(["subscriber_id,time,kind,amount", *lines])
        )
        self.live.command("load", "--usage", file, *(["--as-of", f"2024-{as_of}"] if as_of else []))
        self.live.caught_up()
        return self

    def close_april(self):
        return self.at("05-01T08").load(self.steady("04-20", "04-30"), "04-30")

    def decide(self, *words):
        said = self.live.command("triggers", *words)
        self.live.caught_up()
        return said

    @property
    def status(self):
        return json.loads(self.live.command("triggers", "status", "--json"))

    @property
    def triggered(self):
        return sorted(each["subscriber_id"] for each in self.live.read("retention-triggers") if "rule" in each)


@pytest.fixture
def operator(memory_live, monkeypatch, tmp_path):
    monkeypatch.setattr(time, "time", clock := MovedClock(tmp_path / "clock"))
    return Operator(memory_live, clock)


def test_a_daily_load_triggers_by_itself_and_each_load_of_history_needs_its_own_approval(operator):
    assert operator.start([("leaver", "03-10")]).close_april().triggered == ["leaver"]

    operator.load([("old-1", "03-05"), ("old-2", "02-05"), ("half-loaded", "02-05")])
    eventually(lambda: [(wave["ready"], wave["revealed"]) for wave in operator.status["waiting"]] == [(3, True)])
    assert "a load or a correction revealed" in operator.live.command("status")
    operator.load([("half-loaded", "03-05"), ("half-loaded", "04-05")])
    assert operator.triggered == ["leaver"]
    assert "approved 2" in operator.decide("approve")
    eventually(lambda: operator.triggered == ["leaver", "old-1", "old-2"])

    operator.at("05-01T09").load([("old-3", "03-05")])
    eventually(lambda: "discarded 1" in operator.decide("discard"))
    eventually(lambda: operator.status["pending"] == 0)
    assert (operator.triggered, operator.status["sent"]) == (["leaver", "old-1", "old-2"], 3)


def test_triggers_that_expire_unsent_are_counted_and_reported(operator):
    operator.start([("leaver", "03-10"), ("other", "03-10")]).decide("pause")
    assert operator.close_april().status["pending"] == 2
    operator.at("05-15T01").decide("pause")
    eventually(lambda: (operator.status["expired"], operator.status["pending"]) == (2, 0))
    assert "2 triggers have expired unsent" in operator.live.command("status")
    assert "expired unsent" in operator.worker.log


def test_a_daily_limit_keeps_the_most_valuable_of_all_shards_through_a_crash(operator):
    rows = [row for n in range(12) for row in ((f"leaver-{n:02}", "03-10"), (f"leaver-{n:02}", "03-10", 5 + n))]
    rules = 'triggers = [{ type = "at_risk", action = "call_them", max_per_day = 5 }]'
    leavers = sorted({who for who, *_ in rows})
    operator.start(rows, rules).close_april()
    assert operator.triggered == leavers[-5:]

    operator.worker.kill()
    operator.live.worker("--no-retrain", "--config", operator.live.folder / "rules.toml").ready()
    assert operator.load(operator.steady("04-30", "04-30")).triggered == leavers[-5:]
    operator.at("05-02T07").load([*operator.steady("05-01", "05-01"), (leavers[6], "05-01")], "05-01")
    eventually(lambda: len(operator.triggered) >= 10)
    assert operator.triggered == [*leavers[1:6], *leavers[-5:]]
    sent = [each for each in operator.live.read("retention-triggers") if "rule" in each]
    assert Counter(each["sent_at"][:10] for each in sent) == {"2024-05-01": 5, "2024-05-02": 5}


def test_a_steady_lag_does_not_starve_triggers(operator, monkeypatch):
    """The shards take so long over each fetch that they never catch up, and no look at the input is quick."""
    operator.start([("leaver", "03-10")]).decide("pause")
    operator.close_april()
    add, stop = ShardTask.add, threading.Event()

    async def slowly(task, records):
        await asyncio.sleep(0.3)
        task.stream.reader.committed_ends[task.partition] = task.stream.reader.positions[task.partition] + 1
        await add(task, records)

    def feed():
        while not stop.wait(0.02):
            operator.live.send("usage", [{"subscriber_id": who, "time": time.time()} for who in STEADY])

    monkeypatch.setattr(ShardTask, "add", slowly)
    monkeypatch.setattr(barrier, "_QUICK_SECONDS", 0.1)
    monkeypatch.setattr(sender, "_LAGGING_REST_SECONDS", 0.2)
    (feeder := threading.Thread(target=feed)).start()
    try:
        operator.live.command("triggers", "resume")
        eventually(lambda: operator.triggered == ["leaver"])
    finally:
        stop.set()
        feeder.join()


def test_a_profile_an_export_and_the_results_show_the_triggers(operator):
    leavers = [(f"leaver-{number}", "03-10") for number in range(16)]
    operator.start(leavers, "hold_out = 0.5", "--web-port", 0).close_april()
    sent = {each["hold_out"]: each for each in operator.live.read("retention-triggers")}
    back = sent[False]["subscriber_id"]
    operator.at("06-02T08").load([*operator.steady("05-01", "06-01"), (back, "05-03", 12)], "06-01")

    (profile,) = json.loads(operator.live.command("profile", back, "--json"))["profiles"]
    assert not profile["hold_out"]
    assert [(each["id"], each["cancelled"]) for each in profile["triggers"]] == [(sent[False]["id"], "returned")]
    text = operator.live.command("profile", sent[True]["subscriber_id"])
    assert "never contacted" in text and "2024-05-01 retention_offer" in text and "2024-06-02 win_back" in text

    assert operator.live.export().lines("retention-triggers") == operator.live.read("retention-triggers")
    operator.live.command("export", "--out", out := operator.live.folder / "tables", "--format", "parquet")
    table = pl.read_parquet(out / "retention-triggers.parquet")
    assert (table["id"].to_list(), table.schema["risk"]) == (
        [each["id"] for each in operator.live.read("retention-triggers")],
        pl.Float64,
    )
    results, site = json.loads(operator.live.command("triggers", "results", "--json")), Site(operator.worker)
    assert site.json("/api/triggers/results") == results
    assert site.json("/api/triggers/results?window=1")["comparisons"][0]["contacted"]["returned"] == 0
    offer, win_back = results["comparisons"]
    assert (offer["contacted"]["returned"], offer["contacted"]["spend"], offer["finding"]) == (1, 12, "unclear")
    assert offer["contacted"]["triggers"] + offer["hold_out"]["triggers"] == 16
    assert win_back["summary"] == "No window has finished yet."
    assert "more triggers are needed" in operator.live.command("triggers", "results")


def test_a_mistyped_column_in_a_rule_is_named_and_an_attribute_is_not(operator):
    rules = (
        """triggers = [{ type = "at_risk", where = "attributes.region = 'north' OR spent > 5", action = "offer" }]"""
    )
    operator.start([("north", "03-10"), ("south", "03-10")], rules)
    operator.live.send(
        "accounts",
        [{"subscriber_id": each, "time": "2024-01-01", "attributes": {"region": each}} for each in ("north", "south")],
    )
    assert operator.close_april().triggered == ["north"]
    for words in (["status"], ["triggers", "preview", "--config", operator.live.folder / "rules.toml"]):
        said = operator.live.command(*words)
        assert "'spent'" in said and "region" not in said


def test_a_replay_cancels_an_inherited_trigger_only_by_the_whole_input(operator, monkeypatch):
    """Midway, a recycled number's old termination has been read, and its new owner has not."""
    operator.start([("recycled", "03-10"), ("left", "03-10")]).close_april().worker.stop()
    live, read_input = operator.live, rebuild._read_input
    steps = iter(
        [
            [("recycled", "2024-01-01", "terminated")],
            [("recycled", "2024-02-01", "activated"), ("left", "2024-05-01", "terminated")],
        ]
    )

    async def in_steps(target, title):
        await read_input(target, title)
        await asyncio.sleep(0.5)
        live.send("accounts", [{"subscriber_id": who, "time": day, "status": said} for who, day, said in next(steps)])
        await read_input(target, title)

    monkeypatch.setattr(rebuild, "_read_input", in_steps)
    monkeypatch.setattr(rebuild, "_SOURCE_PATIENCE_SECONDS", 0.1)
    live.command("replay", "--into", (heir := live.named(f"{live.namespace}-heir")).namespace)
    heir.worker("--no-retrain").ready()
    heir.caught_up()
    cancelled = eventually(lambda: heir.read("retention-triggers"))
    assert [(each["subscriber_id"], each["cause"]) for each in cancelled] == [("left", "terminated")]


def test_status_is_not_caught_up_until_the_shards_have_acted_on_a_resume(operator):
    operator.start([("leaver", "03-10")]).decide("pause")
    operator.close_april().worker.stop()
    operator.live.command("triggers", "resume")
    assert operator.live.status("prepaid")["waiting_for"] == "triggers are being decided"
    operator.live.worker("--no-retrain")
    operator.live.caught_up()
    assert operator.triggered == ["leaver"]


def test_the_do_not_contact_list_follows_changes_of_sim_until_the_new_id_is_taken_off(operator):
    changes = {"second": "first", "third": "second", "consents": "was-listed", "free": "never-listed"}
    operator.start([(new, "03-10") for new in changes]).decide("do-not-contact", "add", "first")
    records = [{"subscriber_id": new, "time": "2024-03-01", "previous_id": old} for new, old in changes.items()]
    operator.live.send("accounts", records)
    operator.decide("do-not-contact", "add", "was-listed")
    assert "Removed 1" in operator.decide("do-not-contact", "remove", "consents")
    assert operator.close_april().triggered == ["consents", "free"]


def test_moving_over_to_a_replay_sends_what_was_still_waiting_and_nothing_twice(operator, monkeypatch):
    rules = 'triggers = [{ type = "at_risk", action = "call_them", max_per_day = 1 }]'
    operator.start([("early", "03-10"), ("early", "03-10", 9), ("late", "03-10")], rules).close_april()
    assert operator.triggered == ["early"]
    live = operator.at("05-01T10").live
    live.command("replay", "--into", (heir := live.named(f"{live.namespace}-heir")).namespace)
    live.command("triggers", "pause")
    heir.command("triggers", "resume")
    for _ in range(2):
        worker = heir.worker("--no-retrain").ready()
        heir.caught_up()
        assert [each["subscriber_id"] for each in heir.read("retention-triggers")] == ["late"]
        worker.kill()
