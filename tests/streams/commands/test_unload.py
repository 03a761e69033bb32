import json
import re
import time

import pytest

from ebbwatch.models.errors import InputError
from ebbwatch.streams.store.loading import Sender
from tests.support.live import Results, ebbwatch, eventually

HEADER = "subscriber_id,time,event_id,kind,amount"
GOOD = [
    f"s{n},2024-{month:02d}-1{n % 9},{kind}{month},{kind},{5 + n}"
    for n in range(12)
    for month in range(1, 7 - n % 4)
    for kind in ("call", "recharge")
]
BAD = [
    "s0,2024-01-10,recharge1,recharge,1000",  # replaces a row
    "s1,2023-05-11,call5,call,6",  # moves one to the wrong year
    "s2,2024-01-12,call1,call,7",  # is there already
    "s3,2024-06-20,new,call,1",  # retracts a churn
    "stranger,2024-02-01,new,call,1",
]
END = ("--as-of", "2024-06-30")


@pytest.fixture
def files(tmp_path):
    for name, rows in ("good", GOOD), ("bad", BAD):
        (tmp_path / f"{name}.csv").write_text("\n".join([HEADER, *rows]))
    return ("--usage", tmp_path / "good.csv"), ("--usage", tmp_path / "bad.csv")


@pytest.fixture
def calm(files, tmp_path):
    ebbwatch("run", *files[0], *END, "--no-risk", "--out", tmp_path / "calm")
    return answers(Results(tmp_path / "calm"))


def answers(results):
    return results.exact_profiles, results.alerts


def id_in(summary):
    return int(re.search(r"This was load (\d+)", summary)[1])


def states(live):
    return [load["state"] for load in json.loads(live.command("loads", "--json"))["loads"]]


def test_a_bad_load_that_is_taken_back_leaves_no_trace_through_a_crash(live, files, calm):
    worker = live.worker("--partitions", 2, "--no-retrain").ready()
    live.command("load", *files[0], *END)
    assert "prepaid: 2 added, 2 changed, 1 already there." in live.command("load", *files[1])
    assert answers(live.export()) != calm

    worker.kill()
    assert "not unloaded yet" in live.command("unload", "--last", "--timeout", 0)
    live.worker("--no-retrain").ready()
    assert "had been taken back" in live.command("unload", "--last")
    assert answers(live.export()) == calm
    assert states(live) == ["loaded", "unloaded"]
    assert live.read("retention-triggers") == []


@pytest.mark.parametrize("has_worker", [True, False])
def test_a_dry_run_gives_the_counts_of_the_load_and_sends_nothing(memory_live, files, has_worker):
    live, first = memory_live, f"prepaid: {len(GOOD)} added, 0 changed, 0 already there."
    assert first in live.command("load", *files[0], "--dry-run")
    with pytest.raises(Exception, match="there is no namespace"):
        live.status()
    if has_worker:
        live.worker("--partitions", 2, "--no-retrain").ready()
    assert first in live.command("load", *files[0], *END)

    trial, second = live.command("load", *files[1], *END, "--dry-run"), "prepaid: 2 added, 2 changed, 1 already there."
    assert second in trial and "1  no profile -> churned" in trial
    assert len(live.read("usage")) == len(GOOD)
    assert second in live.command("load", *files[1])
    assert "prepaid: 0 added, 0 changed, 5 already there." in live.command("load", *files[1])


def test_a_dry_run_names_the_statuses_that_then_change(memory_live, files):
    memory_live.worker("--partitions", 2, "--no-retrain")
    memory_live.command("load", *files[0], *END)
    before = dict(memory_live.export().profiles.select("subscriber_id", "status").rows())
    trial = memory_live.command("load", *files[1], "--dry-run")
    memory_live.command("load", *files[1])
    after = memory_live.export().profiles.select("subscriber_id", "status").rows()
    moves = {f"{before.get(who, 'no profile')} -> {status}" for who, status in after if before.get(who) != status}
    assert set(re.findall(r"1  (.* -> .*)", trial)) == moves and len(moves) == 3


def test_a_replay_honours_an_unload_and_can_leave_out_a_load_of_any_age(memory_live, files, calm, monkeypatch):
    live = memory_live
    live.worker("--partitions", 1, "--no-retrain")
    with monkeypatch.context() as past:
        past.setattr("ebbwatch.streams.store.load_history.next_load_id", lambda _: int(time.time()) - 36 * 86_400)
        old = id_in(live.command("load", *files[1]))
    live.command("load", *files[0], *END)
    live.command("unload", id_in(live.command("load", *files[1])))
    with pytest.raises(InputError, match=f"over 35 days old.*--without-load {old}"):
        live.command("unload", old)
    with pytest.raises(InputError, match="there is no load 7"):
        live.command("unload", 7)

    target = live.named(f"{live.namespace}-again")
    live.command("replay", "--into", target.namespace, "--without-load", old)
    assert answers(target.export()) == calm != answers(live.export())
    assert states(target) == ["unloaded", "loaded", "unloaded"]


def test_a_load_that_went_on_from_an_interrupted_one_takes_that_back_too(memory_live, files, calm, monkeypatch):
    async def send_and_fail(self, batches, send=Sender.send):
        await send(self, batches)
        raise OSError

    memory_live.worker("--partitions", 1, "--no-retrain")
    memory_live.command("load", *files[0], *END)
    with monkeypatch.context() as broken, pytest.raises(OSError):
        broken.setattr(Sender, "send", send_and_fail)
        memory_live.command("load", *files[1])
    assert states(memory_live) == ["loaded", "unfinished"]
    memory_live.command("load", *files[1])
    memory_live.command("unload", "--last")
    assert answers(memory_live.export()) == calm


def test_the_hold_and_the_pending_close_of_a_load_go_with_it(memory_live, tmp_path):
    def load(months, *more):
        rows = (f"s{n},{month}-{day}" for month in months for n in range(40) for day in (10, 28))
        (tmp_path / "usage.csv").write_text("\n".join(["subscriber_id,time", *rows]))
        memory_live.command("load", "--usage", tmp_path / "usage.csv", *more)

    memory_live.worker("--partitions", 1, "--no-retrain")
    load(["2023-04", "2023-05", "2023-06"], *("--as-of", "2023-06-30"))
    load(["2024-07"], "--as-of", "2024-12-31")
    assert len(memory_live.caught_up("prepaid")["held"]) > 1
    assert "has since closed" not in memory_live.command("unload", "--last")
    eventually(lambda: memory_live.caught_up("prepaid")["held"] == [])
    assert (memory_live.status("prepaid")["as_of"], memory_live.read("churn-alerts")) == ("2023-06-30", [])

    load(["2023-07"], "--as-of", "2023-07-31")
    memory_live.caught_up()
    assert "prepaid has since closed through 2023-07-31" in memory_live.command("unload", "--last")
