"""The campaign's user, from start to finish, by docs/triggers.md. The workers' wall clock is moved."""

import json
import subprocess
from datetime import UTC, date, datetime, time, timedelta

import pytest

from ebbwatch.models.errors import EbbwatchError
from ebbwatch.models.messages import Cancellation, Trigger
from ebbwatch.streams.cli.live import in_namespace
from ebbwatch.streams.settings import Settings
from ebbwatch.streams.store.folders import REPLAY_SOURCE
from tests.support.live import CHECKOUT, Live, eventually
from tests.support.shifted import shifted_to

MONTH_END = (date.today() - timedelta(60)).replace(day=1) - timedelta(1)
BEFORE, AFTER = (datetime.combine(MONTH_END + timedelta(days), time(12), UTC) for days in (-5, 1))
STEADY, LEAVERS = ([f"{name}-{number}" for number in range(30)] for name in ("steady", "leaver"))

RULES = """
hold_out = 0.3
brake_floor = 10

[[triggers]]
name = "valuable"
type = "at_risk"
min_value = 100
action = "call_them"

[[triggers]]
type = ["at_risk", "churned"]
action = "send_offer"
"""


def tenth_of(months_back):
    day = MONTH_END
    for _ in range(months_back):
        day = day.replace(day=1) - timedelta(1)
    return day.replace(day=10)


def load_history(live):
    """Leavers make no call in the last month. One of them recharges in it, and one has spent much."""
    rows = [f"{each},{tenth_of(back)},call,1" for each in STEADY + LEAVERS for back in (1, 2, 3)]
    rows += [f"{each},{tenth_of(0)},call,1" for each in STEADY]
    rows += [f"leaver-0,{tenth_of(0)},recharge,5", f"leaver-1,{tenth_of(2)},recharge,150"]
    (file := live.folder / "usage.csv").write_text("\n".join(["subscriber_id,time,kind,amount", *rows]))
    live.command("load", "--usage", file, "--as-of", MONTH_END - timedelta(6))
    live.caught_up()


def close_the_month(live):
    live.command("load", "--as-of", MONTH_END)
    live.command("release")  # half of the base falls silent at once, which looks like an outage


def command_at(moment, live, *words):
    command = [*shifted_to(moment), *map(str, words), *live.place]
    return subprocess.run(command, cwd=CHECKOUT, check=True, stdout=subprocess.PIPE, text=True).stdout


def status_of(live):
    return json.loads(live.command("triggers", "status", "--json"))


def read_until(live, count):
    return eventually(lambda: len(found := live.read("retention-triggers")) >= count and found)


def event(subscriber, kind, **fields):
    return {
        "subscriber_id": subscriber,
        "time": (AFTER + timedelta(hours=1)).isoformat(),
        "kind": kind,
        **fields,
    }


@pytest.fixture
def rules(tmp_path):
    (path := tmp_path / "campaign.toml").write_text(RULES)
    return ["--config", path]


def test_a_campaign_previews_approves_sends_and_cancels_across_crashes(live, rules):
    worker = live.worker(*rules, "--partitions", 2, program=shifted_to(BEFORE)).ready()
    load_history(live)
    (listed := live.folder / "listed.csv").write_text("name;subscriber_id\nA;leaver-2\nB;leaver-3\n")
    assert "Added 2" in live.command("triggers", "do-not-contact", "add", "--file", listed)
    assert "Removed 1" in live.command("triggers", "do-not-contact", "remove", "leaver-3")
    out = live.folder / "preview.jsonl"
    preview = command_at(BEFORE, live, "triggers", "preview", *rules, "--as-of", MONTH_END, "--out", out)
    for line in (
        "28 would be sent",
        "1  by rule 1, valuable",
        "1  not sent: do not contact",
        "no longer true",
    ):
        assert line in preview
    worker.stop()

    worker = live.worker(*rules, program=shifted_to(AFTER))
    close_the_month(live)
    eventually(lambda: [wave["ready"] for wave in status_of(live)["waiting"]] == [28])
    assert "wait for approval" in live.command("status")
    live.command("triggers", "pause")
    assert "approved 28" in live.command("triggers", "approve")
    live.caught_up()
    assert "paused" in live.command("status")
    assert live.read("retention-triggers") == []

    worker.stop()
    backlog = [event("steady-0", "sms", direction="in")] * 30_000
    live.send("usage", [*backlog, event("leaver-4", "call")], partition=0)
    live.command("triggers", "resume")
    worker = live.worker(*rules, program=shifted_to(AFTER + timedelta(hours=1)))
    read_until(live, 1)
    worker.kill()
    live.worker(*rules, program=shifted_to(AFTER + timedelta(hours=2)))
    sent = {trigger["subscriber_id"]: trigger for trigger in read_until(live, 27)}
    assert sent.keys() == set(LEAVERS) - {"leaver-0", "leaver-2", "leaver-4"}
    alerts = {alert["id"] for alert in live.read("churn-alerts")}
    previewed = {each["subscriber_id"]: each for each in map(json.loads, out.read_text().splitlines())}
    for subscriber, trigger in sent.items():
        Trigger.model_validate_json(json.dumps(trigger))
        assert trigger["rests_on"] in alerts
        assert trigger["action"] == previewed[subscriber]["action"]
        assert trigger["hold_out"] == (trigger["action"] == "none")
    assert sent["leaver-1"]["rule"] == "valuable"

    live.command("triggers", "pause")
    live.send("usage", [event("leaver-5", "recharge", amount=5), event("leaver-6", "sms", direction="in")])
    live.command("forget", "leaver-7")
    live.command("triggers", "do-not-contact", "add", "leaver-8")
    read_until(live, 30)
    live.caught_up()
    messages = live.read("retention-triggers")
    assert len({message["id"] for message in messages}) == len(messages) == 30
    cancelled = [Cancellation.model_validate(each) for each in messages if each["type"] == "cancelled"]
    causes = {"leaver-5": "returned", "leaver-7": "erased", "leaver-8": "do_not_contact"}
    assert {each.cancels: each.cause for each in cancelled} == {sent[who]["id"]: causes[who] for who in causes}
    held_out = sum(trigger["hold_out"] for who, trigger in sent.items() if who != "leaver-7")
    groups = status_of(live)["groups"]
    assert [groups[name]["triggered"] for name in ("contacted", "hold_out")] == [26 - held_out, held_out]
    assert held_out and groups["hold_out" if sent["leaver-5"]["hold_out"] else "contacted"]["returned"] == 1


def test_a_replayed_namespace_takes_over_repeats_no_trigger_and_brakes_a_bad_load(live, rules):
    worker = live.worker(*rules, "--partitions", 1, program=shifted_to(BEFORE)).ready()
    load_history(live)
    live.command("triggers", "do-not-contact", "add", "leaver-2")
    with Live(live.address, f"{live.namespace}-new", live.folder) as new:
        command_at(BEFORE, live, "replay", "--into", new.namespace, "--partitions", 2)
        worker.stop()
        for each, options in ((live, rules), (new, [])):
            each.worker(*options, program=shifted_to(AFTER))
            close_the_month(each)
        eventually(lambda: "approved 28" in live.command("triggers", "approve"))
        sent = {trigger["subscriber_id"]: trigger for trigger in read_until(live, 28)}
        eventually(lambda: status_of(new)["pending"] >= 28)
        with pytest.raises(EbbwatchError, match="still sends triggers"):
            new.command("triggers", "resume")

        live.command("triggers", "pause")
        assert "taken over" in new.command("triggers", "resume")
        with pytest.raises(EbbwatchError, match="still sends triggers"):
            live.command("triggers", "resume")
        eventually(lambda: status_of(new)["pending"] == 0)
        assert status_of(new)["groups"] == status_of(live)["groups"]

        latecomers = [f"latecomer-{number}" for number in range(40)]
        live.command("triggers", "do-not-contact", "add", "opted-out")
        live.send("usage", [event(each, "call", time=str(tenth_of(1))) for each in [*latecomers, "opted-out"]])
        live.send("usage", [event("leaver-5", "call")])
        read_until(new, 41)
        new.caught_up()
        messages = new.read("retention-triggers")
        assert [each["cancels"] for each in messages if "cancels" in each] == [sent["leaver-5"]["id"]]
        triggers = [each for each in messages if "rule" in each]
        assert sorted(each["subscriber_id"] for each in triggers) == sorted(latecomers)
        assert any(each["hold_out"] for each in triggers)
        assert sum("rule" in each for each in live.read("retention-triggers")) == 28

        rows = [f"half-loaded-{number},{tenth_of(1)}" for number in range(150)]
        (file := live.folder / "half.csv").write_text("\n".join(["subscriber_id,time", *rows]))
        new.command("load", "--usage", file)
        eventually(lambda: [wave["ready"] for wave in status_of(new)["waiting"]] == [150])
        assert "discarded 150" in new.command("triggers", "discard")
        eventually(lambda: status_of(new)["pending"] == 0)
        new.caught_up()
        assert len(new.read("retention-triggers")) == 41


def test_a_replay_whose_source_is_gone_resumes_only_when_told_to(live):
    live.command("load", "--partitions", 1)
    place = Settings(broker=live.address, namespace=live.namespace)
    in_namespace(place, lambda namespace: namespace.control.put({REPLAY_SOURCE: f"{live.namespace}-deleted"}))
    with pytest.raises(EbbwatchError, match="--without-source"):
        live.command("triggers", "resume")
    assert status_of(live)["paused"]

    live.command("triggers", "resume", "--without-source")
    assert not status_of(live)["paused"]
