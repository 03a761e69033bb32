import itertools
import time

import pytest

from ebbwatch.streams.worker import trimming
from tests.support.live import eventually
from tests.support.memory_kafka import DENIED

ERASED = "someone-to-erase"


def holds_the_id(live, name):
    return any(ERASED.encode() in (message.value() or b"") for message in live.messages(name))


@pytest.mark.parametrize("name", ["vod-changelog", "vod-routed"])
@pytest.mark.parametrize("is_restarted", [False, True])
def test_forget_does_not_say_erased_while_a_trim_is_refused(memory_live, monkeypatch, name, is_restarted):
    monkeypatch.setattr(trimming, "_TRIM_SECONDS", 0.1)
    live = memory_live
    worker = live.worker("--partitions", 1).ready()
    fault = live.kafka.fail("delete_records", DENIED, live.topic(name))
    live.send("rentals", [{"subscriber_id": each, "time": "2024-01-10"} for each in (ERASED, "other")])
    live.caught_up()
    assert "not erased yet" in live.command("forget", ERASED, "--timeout", 0.5)
    worker.wait_for_log(f"Delete on the topic {live.topic(name)}")
    assert holds_the_id(live, name)
    assert live.caught_up("vod")["unerased_shards"] == 1

    if is_restarted:
        worker.stop()
        live.worker().ready()
    fault.end()
    eventually(lambda: live.status("vod")["unerased_shards"] == 0)
    assert not holds_the_id(live, name)


def test_tail_leaves_out_what_was_said_of_the_erased(memory_live):
    memory_live.worker("--alpha", 1).ready()
    memory_live.send("rentals", [{"subscriber_id": each, "time": "2024-01-10"} for each in (ERASED, "other")])
    memory_live.command("load", "--as-of", "2024-02-29")
    memory_live.command("release")
    eventually(lambda: ERASED in memory_live.command("tail", "--no-follow"))
    memory_live.caught_up()
    assert memory_live.command("forget", ERASED, "--timeout", 60).endswith(": erased.\n")
    shown = memory_live.command("tail", "--no-follow", "--from-start")
    assert "other" in shown
    assert ERASED not in shown


def test_tail_prints_in_order_of_time_across_partitions(memory_live, monkeypatch):
    memory_live.command("load", "--partitions", 3)
    with monkeypatch.context() as ticking:
        ticking.setattr(time, "time", itertools.count(1_700_000_000).__next__)
        for number in range(9):
            memory_live.send("churn-alerts", [str(number)], partition=number * 2 % 3)
    assert memory_live.command("tail", "--no-follow").split() == list("012345678")
