import pytest

from ebbwatch.streams.serving.web import broker_probe
from ebbwatch.streams.store import stalls
from ebbwatch.streams.worker import stream, task
from tests.support.live import eventually
from tests.support.web import Site

INVALID_RECORD, FENCED = 87, 90
RENTAL = {"subscriber_id": "007", "time": "2024-01-10"}


@pytest.fixture(autouse=True)
def impatient(monkeypatch):
    monkeypatch.setattr(stalls, "STALL_SECONDS", 1)
    monkeypatch.setattr(broker_probe, "_BEAT_SECONDS", 0.1)


@pytest.mark.parametrize(
    ("refused", "code", "stalled"),
    [("vod-routed", INVALID_RECORD, "rentals"), ("vod-changelog", FENCED, "vod-routed")],
)
def test_a_stall_shows_in_the_log_status_readiness_and_lag(memory_live, refused, code, stalled):
    live = memory_live
    worker = live.worker("--partitions", 1, "--web-port", 0).ready()
    site = Site(worker)
    fault = live.kafka.fail("produce", code, live.topic(refused))
    live.send("rentals", [RENTAL])
    said = f"{live.topic(stalled)}[0] has work waiting, and has made no progress"
    worker.wait_for_log(said)
    assert f"stalled      {said}" in live.command("status")
    assert live.status("vod")["lag"] > 0
    status, reason = site.fetch("/readyz")
    assert (status, said in reason) == (503, True)
    assert site.metric("stalled_partitions", service="vod") == 1
    assert site.metric("lag_records", service="vod") > 0

    fault.end()
    assert live.caught_up("vod")["stalled"] == []
    eventually(lambda: site.fetch("/readyz")[0] == 200)


def test_a_close_that_no_shard_applies_is_lag_and_then_a_stall(memory_live):
    live = memory_live
    live.worker("--partitions", 1).ready()
    live.send("rentals", [RENTAL])
    live.caught_up()
    live.kafka.fail("produce", FENCED, live.topic("vod-changelog"))
    live.command("load", "--as-of", "2024-01-10")
    assert "vod-routed[0]" in eventually(lambda: live.status("vod")["stalled"])[0]
    assert live.status("vod")["lag"] == 1


def test_an_idle_task_commits_now_and_then_so_that_its_transactional_id_never_expires(memory_live, monkeypatch):
    monkeypatch.setattr(task, "_KEEP_ALIVE_SECONDS", 0.1)
    monkeypatch.setattr(stream, "_IDLE_SECONDS", 0.1)
    memory_live.worker("--partitions", 1).ready()
    keys = [b"shards/vod/0", f"intakes/vod/{memory_live.topic('rentals')}[0]".encode()]
    eventually(lambda: min(map([each.key() for each in memory_live.messages("progress")].count, keys)) > 3)
