"""A downstream team, from start to finish, with only what docs/topics.md tells them."""

import json
import subprocess
import sys
import time
from datetime import datetime

from tests.support.backfills import days_ago
from tests.support.live import CHECKOUT, PATIENCE, Results, ebbwatch, eventually
from tests.support.schemas import SCHEMAS, assert_valid, validator

FILES = ("churn-alerts", "segment-changes", "risk-alerts")


def test_a_consumer_can_rely_on_the_schemas_the_headers_and_kafkas_own_tools(live, kafka, tmp_path):
    worker = live.worker("--partitions", 2, "--no-retrain")
    simulated = ("--service", "vod", "--subscribers", 1000, "--months", 14, "--end", days_ago(1))
    ebbwatch("simulate", *simulated, "--out", tmp_path / "history")
    history = ("--rentals", tmp_path / "history" / "rentals.csv", "--as-of", days_ago(1))
    worker.ready()
    live.command("load", *history)
    for subscriber, days in (("late", 200), ("back", 155)):
        live.send("rentals", [{"subscriber_id": subscriber, "time": days_ago(days)}])
    live.command("train", "--out", tmp_path / "model")
    live.send("rentals", [{"subscriber_id": "late", "time": days_ago(165)}])
    live.send("rentals", [{"subscriber_id": "back", "time": time.time()}])
    eventually(lambda: any(each["subscriber_id"] == "back" for each in live.read("retention-triggers")))
    holding = len(live.export().alerts)
    alerts = live.read("churn-alerts")
    assert {alert["type"] for alert in alerts} == {"at_risk", "churned", "reactivated", "retracted"}

    example = [sys.executable, CHECKOUT / "examples" / "consumer.py", live.address, live.namespace]
    with subprocess.Popen(example, stdout=subprocess.PIPE, text=True) as consumer:
        printed = [consumer.stdout.readline() for _ in alerts]
        consumer.terminate()
    assert printed[-1].endswith(f"({holding} hold)\n")
    assert any(line.startswith('- "vod:late:') for line in printed)

    server = ("--bootstrap-server", live.address)
    shown = kafka.tool(
        "org.apache.kafka.tools.consumer.ConsoleConsumer",
        *(*server, "--topic", live.topic("churn-alerts"), "--from-beginning"),
        *("--isolation-level", "read_committed", "--max-messages", len(alerts)),
    )
    assert {json.loads(line)["id"] for line in shown.splitlines() if line.startswith("{")} == {
        alert["id"] for alert in alerts
    }

    live.command("forget", "back", "--timeout", PATIENCE)
    assert "cancelled" in {message["type"] for message in live.read("retention-triggers")}
    assert_valid("rentals", live.read("rentals"))
    for name in (*FILES, "retention-triggers"):
        messages = live.messages(name)
        assert_valid(name, [json.loads(message.value()) for message in messages])
        assert_cloud_events(live, name, messages[:50] + messages[-50:])
    ebbwatch("run", *history, "--model", tmp_path / "model", "--out", tmp_path / "run")
    for results in (live.export(), Results(tmp_path / "run")):
        for name in FILES:
            assert_valid(name, results.lines(name))

    assert worker.stop() == 0
    live.send("rentals", [{"subscriber_id": "late", "time": time.time()}] * 7)
    table = kafka.tool(
        "org.apache.kafka.tools.consumer.group.ConsumerGroupCommand",
        *(*server, "--describe", "--group", live.namespace),
    )
    rows = [line.split() for line in table.splitlines() if live.topic("rentals") in line]
    assert sum(int(row[5]) for row in rows) == 7


def assert_cloud_events(live, name, messages):
    check = validator(json.loads((SCHEMAS / "asyncapi.json").read_text())["components"]["schemas"]["CloudEventHeaders"])
    for message in messages:
        value, headers = json.loads(message.value()), {key: text.decode() for key, text in message.headers()}
        check.validate(headers)
        assert datetime.fromisoformat(headers["ce_time"]).tzinfo
        assert headers["ce_id"] == value["id"]
        assert headers["ce_source"] == f"/ebbwatch/{live.namespace}/vod"
        assert headers["ce_subject"] == message.key().decode() == value["subscriber_id"]
        assert headers["ce_type"].split(".") == ["ebbwatch", name[:-1], *filter(None, [value.get("type")])]
