"""Sources in a live namespace, on workers in memory."""

import json
import tomllib

import pytest

from ebbwatch.models.errors import InputError
from tests.support import debezium
from tests.support.live import eventually
from tests.support.registry import RegistryFront, answers_with, avro_values

TOP_UPS = """
[[source]]
name = "topups"
service = "prepaid"
topic = "{topic}"
where = "{where}"
[source.set]
subscriber_id = "who.msisdn"
kind = "'recharge'"
amount = "{amount}"
"""


def top_up(cents, status="OK", msisdn="05550000001"):
    return json.dumps({"who": {"msisdn": msisdn}, "time": "2024-01-05", "cents": cents, "status": status})


def fill(live, name, values):
    if live.topic(name) not in live.kafka.topics:
        live.kafka.create_topic(live.topic(name))
    live.send(name, values, partition=0)


def config(live, *, name="billing", where="status = 'OK'", amount="cents / 100", top=""):
    text = top + TOP_UPS.format(topic=live.topic(name), where=where, amount=amount)
    (path := live.folder / f"{abs(hash(text))}.toml").write_text(text)
    return "--config", path


def spend(live):
    return {row["subscriber_id"].lstrip("'"): float(row["spend"]) for row in live.export().profiles.to_dicts()}


def test_a_source_is_added_and_mended_while_workers_run(memory_live):
    live = memory_live
    fill(live, "billing", [top_up(500), top_up(900, "FAILED"), top_up("7c")])
    live.worker("--partitions", 2).ready()
    first, mended = config(live), config(live, amount="RTRIM(cents, 'c') / 100")
    live.command("sources", "apply", *first)
    assert (spend(live), live.status("prepaid")["skipped"]) == ({"05550000001": 5}, 1)
    assert f"{live.topic('billing')}: 1 skipped, 1 rejected" in live.command("sources", "list")

    live.worker(*mended).ready()
    assert "have been replaced since" in live.worker(*first).ready().log
    live.command("dead-letters", "resend", "--all")
    assert spend(live) == {"05550000001": 5.07}


def test_a_record_rejected_just_before_a_crash_is_not_lost_when_its_source_is_then_mended(memory_live):
    live = memory_live
    fill(live, "billing", [])
    live.worker("--partitions", 1, *config(live)).ready()
    fault = live.kafka.fail("commit_offsets", 87, live.topic("billing"))
    fill(live, "billing", [top_up("7c"), top_up(500)])
    eventually(lambda: fault.strikes >= 2)  # so the second record has been routed, and no offset committed
    live.workers[0].kill()
    fault.end()
    live.worker(*config(live, amount="RTRIM(cents, 'c') / 100")).ready()
    assert (spend(live), len(live.messages("dead-letters"))) == ({"05550000001": 5}, 1)
    assert f"{live.topic('billing')}: 0 skipped, 1 rejected" in live.command("sources", "list")
    live.command("dead-letters", "resend", "--all")
    assert spend(live) == {"05550000001": 5.07}


def test_a_faulty_source_is_refused_by_name_and_not_stored(memory_live):
    live = memory_live
    fill(live, "billing", [top_up(500)])
    assert "source topups: there is no column 'state'" in live.worker(*config(live, where="state = 'OK'")).failure()
    with pytest.raises(InputError, match="source topups, amount: cannot use"):
        live.command("sources", "apply", *config(live, amount="cents /"))
    assert "topups" not in live.command("sources", "list")


def test_a_slip_that_an_empty_topic_hid_is_named_when_records_come(memory_live):
    worker = memory_live.worker(*config(memory_live, where="state = 'OK'")).ready()
    fill(memory_live, "billing", [top_up(500)])
    worker.wait_for_log("there is no column 'state'")


def test_a_replay_mends_moves_and_drops_a_source(memory_live):
    live = memory_live
    fill(live, "billing", [top_up(500), top_up(900, "DONE")])
    fill(live, "other", [top_up(100, msisdn="b")])
    live.worker("--partitions", 1, *config(live)).ready()
    with pytest.raises(InputError, match="replay --into NEW"):
        live.command("sources", "apply", *config(live, name="other"))
    replays = {
        "mended": ([*config(live, where="status <> 'FAILED'"), "--ids", "phone:TR"], {"+905550000001": 14}),
        "moved": (config(live, name="other"), {"b": 1}),
        "dropped": ([*config(live), "--without-source", "topups"], {}),
    }
    for name, (options, expected) in replays.items():
        live.command("replay", "--into", name, *options)
        (target := live.named(name)).worker().ready()
        assert spend(target) == expected


def test_topic_options_repeat_and_a_later_worker_needs_none(memory_live):
    live = memory_live
    for name in ("voice", "sms"):
        fill(live, name, [json.dumps({"a": {"b": name}, "time": "2024-01-05", "kind": "moc"})])
    topics = ["--usage-topic", live.topic("voice"), "--usage-topic", live.topic("sms")]
    live.worker(*topics, "--field", "subscriber_id=a.b", "--kind", "moc=call").ready().stop()
    fill(live, "sms", [json.dumps({"a": {"b": "later"}, "time": "2024-01-05", "kind": "moc"})])
    live.worker().ready()
    assert set(spend(live)) == {"voice", "sms", "later"}


def test_ids_are_read_one_way_wherever_they_are_given(memory_live):
    live = memory_live
    fill(live, "billing", [top_up(500), top_up("?", msisdn="905550000001"), top_up(100, msisdn="05550000002")])
    live.worker("--partitions", 1, *config(live, top='ids = "phone:TR"')).ready()
    live.send("accounts", [{"subscriber_id": "5550000003", "previous_id": "905550000002", "time": "2024-02-01"}])
    live.caught_up()
    assert "+905550000002 (prepaid): switched" in live.command("profile", "0555 000 00 02")
    assert "Added 1 to" in live.command("triggers", "do-not-contact", "add", "05550000001")
    assert "Removed 1 from" in live.command("triggers", "do-not-contact", "remove", "'+905550000001")
    assert "905550000001" in live.command("dead-letters", "list")
    live.command("forget", "00905550000001")
    assert set(spend(live)) == {"+905550000002"}
    assert "905550000001" not in live.command("dead-letters", "list")
    assert "made with ids phone:TR, not lower" in live.worker("--ids", "lower").failure()
    with pytest.raises(InputError, match="a replay cannot change ids"):
        live.command("replay", "--into", "other", "--ids", "text")


def test_a_registry_that_is_down_holds_the_input_and_rejects_nothing(memory_live, tmp_path, monkeypatch):
    live, fields = memory_live, [{"name": name, "type": "string"} for name in ("subscriber_id", "time")]
    schema = {"type": "record", "name": "Call", "fields": fields}
    fill(live, "calls", avro_values(1, schema, [{"subscriber_id": "a", "time": "2024-01-05"}]))
    with RegistryFront(tmp_path, lambda _: (503, b"")) as front:
        for name, value in front.settings.items():
            monkeypatch.setenv(f"EBBWATCH_{name.upper()}", value)
        live.worker("--usage-topic", live.topic("calls")).wait_for_log("answers 503. Nothing is lost")
        assert not live.status()["caught_up"]
        front.answer = answers_with(schema)
        assert (set(spend(live)), live.messages("dead-letters")) == ({"a"}, [])
        assert "topic = " in live.command("inspect", "--topic", live.topic("calls"))


def test_the_block_that_inspect_prints_reads_the_topic(memory_live):
    live = memory_live
    fill(live, "topups", debezium.WITH_SCHEMA)
    block = live.command("inspect", "--topic", live.topic("topups")).partition("ebbwatch.toml:")[2]
    assert tomllib.loads(block)["source"][0]["topic"] == live.topic("topups")
    (path := live.folder / "inspected.toml").write_text(block)
    assert "It was read as the source" in live.command("inspect", "--topic", live.topic("topups"), "--config", path)
    live.worker("--config", path).ready()
    assert spend(live) == {"905550000001": 10, "905550000003": 30, "905550000004": 0.05}


def test_the_mapping_that_an_earlier_release_recorded_goes_on(memory_live):
    live = memory_live
    fill(live, "voice", [json.dumps({"msisdn": "a", "time": "2024-01-05", "kind": "moc"})])
    live.command("load", "--as-of", "2024-01-31", "--usage-topic", live.topic("voice"))
    recorded = [1, {"field": ["subscriber_id=msisdn"], "kind": ["moc=call"]}]
    live.kafka.send(live.topic("control"), ["workers/settings"], [json.dumps(recorded)])
    live.worker().ready().stop()
    live.worker().ready()
    assert set(spend(live)) == {"a"}
    assert 'subscriber_id = "msisdn"' in live.command("sources", "list")
