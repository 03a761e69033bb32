"""Topics that an administrator, or a client's auto-creation, made before Ebbwatch did."""

import pytest

from ebbwatch.models.errors import EbbwatchError
from tests.support.memory_kafka import DENIED

MONTHS_25 = str(25 * 31 * 86_400_000)


def make(live, name, partitions=1, **config):
    live.kafka.create_topic(live.topic(name), partitions, {key.replace("_", "."): config[key] for key in config})
    return live.kafka.topics[live.topic(name)].config


def test_our_own_topics_are_made_to_keep_their_records(memory_live):
    control = make(memory_live, "control", max_message_bytes=5000)
    logs = [make(memory_live, name, 1, retention_bytes=9) for name in ("vod-changelog", "vod-routed", "trigger-ledger")]
    memory_live.worker().ready()
    assert (control["cleanup.policy"], control["max.message.bytes"]) == ("compact", "1048588")
    assert [(log["retention.ms"], log["retention.bytes"]) for log in logs] == [("-1", "-1")] * 3


def test_a_public_topic_keeps_what_someone_chose_and_gets_the_rest(memory_live):
    automatic, chosen = make(memory_live, "rentals"), make(memory_live, "churn-alerts", retention_ms=5)
    memory_live.kafka.create_topic("theirs")
    memory_live.command("load", "--as-of", "2024-01-31", "--usage-topic", "theirs")
    assert automatic == {"retention.ms": MONTHS_25, "message.timestamp.type": "LogAppendTime"}
    assert (chosen, memory_live.kafka.topics["theirs"].config) == ({"retention.ms": "5"}, {})


def test_what_cannot_be_mended_is_refused_by_name(memory_live):
    make(memory_live, "control")
    fault = memory_live.kafka.fail("alter_configs", DENIED)
    with pytest.raises(EbbwatchError, match=r"control has cleanup.policy=delete, and needs .*=compact.*AlterConfigs"):
        memory_live.command("load", "--as-of", "2024-01-31")
    fault.end()
    alerts = make(memory_live, "churn-alerts", cleanup_policy="compact")
    with pytest.raises(EbbwatchError, match=r"churn-alerts has cleanup.policy=compact, and needs .*=delete"):
        memory_live.command("load", "--as-of", "2024-01-31")
    alerts["cleanup.policy"] = "delete"
    make(memory_live, "vod-routed", partitions=2)
    memory_live.kafka.fail("create_partitions", DENIED)
    assert "vod-routed needs 4 partitions" in memory_live.worker().failure()


def test_partitions_beyond_those_in_use_get_no_second_leader_or_shard(memory_live):
    make(memory_live, "control", partitions=3)
    make(memory_live, "vod-routed", partitions=5)
    assigned = memory_live.worker("--partitions", 2).ready().app.context.assigned
    for name, numbers in {"control": [0], "vod-routed": [0, 1]}.items():
        assert sorted(each.number for each in assigned if each.topic == memory_live.topic(name)) == numbers
