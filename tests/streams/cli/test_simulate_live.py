import json
import re
import signal
import time
from datetime import UTC, datetime, timedelta
from urllib.request import urlopen

import pytest

from ebbwatch.models.errors import InputError
from tests.support.live import EBBWATCH, Live, Worker, ebbwatch, eventually

SMALL = ["--subscribers", 300, "--months", 6]


def test_a_restarted_feed_fills_its_gap_and_doubles_nothing(live, monkeypatch):
    now = time.time
    with monkeypatch.context() as earlier:
        earlier.setattr(time, "time", lambda: now() - 5 * 86_400)
        live.command("simulate", *SMALL, "--seconds", 0)
    first = len(live.read("usage"))
    live.command("simulate", *SMALL, "--seconds", 1, "--rate", 50)
    events = live.read("usage")

    assert len({event["event_id"] for event in events}) == len(events) > first + 50
    assert sum(len(event["event_id"]) > 12 for event in events) in (49, 50, 51)  # live ids are microseconds
    days = {event["time"][:10] for event in events}
    assert days >= {str(datetime.now(UTC).date() - timedelta(back)) for back in range(1, 30)}
    with pytest.raises(InputError, match="with --seed 0, not 1"):
        live.command("simulate", *SMALL, "--seed", 1, "--seconds", 0)


def test_a_rate_that_would_look_like_a_hole_is_raised(memory_live):
    said = memory_live.command("simulate", *SMALL, "--service", "prepaid", "--rate", 1e-9, "--seconds", 0)
    assert 1e-4 < float(re.search(r"Now (\S+) a second, the history's own pace", said)[1]) < 1


def test_simulated_events_never_join_real_ones(memory_live):
    memory_live.command("load", "--partitions", 1)
    memory_live.send("usage", [{"subscriber_id": "real", "time": "2024-01-01"}])
    for command in ("simulate", "demo"):
        with pytest.raises(InputError, match="holds events that were not simulated"):
            memory_live.command(command, "--seconds", 0)
    assert (len(memory_live.read("usage")), memory_live.read("rentals")) == (1, [])


def test_a_broker_in_the_environment_does_not_switch_to_kafka(memory_live, monkeypatch, tmp_path):
    monkeypatch.setenv("EBBWATCH_BROKER", memory_live.address)
    with pytest.raises(InputError, match="either --out DIR or --broker"):
        ebbwatch("simulate")
    ebbwatch("simulate", *SMALL, "--out", tmp_path)
    assert (tmp_path / "usage.csv").exists()


def test_the_demo_shows_alerts_in_its_own_namespace_and_stops_at_ctrl_c(kafka, namespace, tmp_path):
    real = {"EBBWATCH_NAMESPACE": namespace, "EBBWATCH_USAGE_TOPIC": f"{namespace}.calls"}
    command = [*EBBWATCH, "demo", "--broker", kafka.address, "--subscribers", "300"]
    demo = Worker(command, tmp_path / "demo.log", real)
    try:
        demo.wait_for_log("more on ebbwatch-demo.churn-alerts")
        address = re.search(r"Dashboard: (\S+)", demo.log)[1]
        assert eventually(lambda: is_ready(address))
        own = Live(kafka.address, "ebbwatch-demo", tmp_path)
        own.export()
        status = own.status()
        demo.process.send_signal(signal.SIGINT)
        assert demo.process.wait(30) == 0
    finally:
        if demo.process.poll() is None:
            demo.stop()

    assert re.search(r"^(vod|prepaid) +[vp]\d+ +(churned|at_risk|reactivated) +\d{4}-\d\d", demo.log, re.M)
    assert "Traceback" not in demo.log
    assert not is_ready(address)
    assert all(service["as_of"] and not service["held"] for service in status["services"].values())
    topics = Live(kafka.address, namespace, tmp_path).producer().list_topics(timeout=30).topics
    assert not [topic for topic in topics if topic.startswith(namespace)]


def is_ready(address):
    try:
        with urlopen(f"{address}readyz", timeout=5) as answer:
            return json.load(answer)["ready"]
    except OSError:
        return False
