"""What may arrive on an input topic."""

import json
import subprocess

from confluent_kafka import OFFSET_END, TopicPartition
from confluent_kafka.admin import AdminClient, NewPartitions, NewTopic

from tests.support.live import EBBWATCH, eventually
from tests.support.servers import free_port


def rental(subscriber, **fields):
    return {"subscriber_id": subscriber, "time": "2024-03-01", **fields}


def test_every_codec_and_framing_is_read_and_bad_records_are_dead_lettered_byte_for_byte(live):
    live.command("load", "--partitions", 2)
    for codec in ("none", "gzip", "snappy", "lz4", "zstd"):
        live.send(
            "rentals",
            [rental(f"by {codec}", event_id=n) for n in range(50)],
            live.producer(**{"compression.type": codec}),
        )
    bad = [None, b"", b"\xff\xfe", b'{"subscriber_id":"x","time":"2024-03-01","price":NaN}', b"[" * 50_000]
    bad += [
        json.dumps(rental("x", price=10**400)).encode(),
        json.dumps(rental("x", note="y" * 900_000)).encode(),
    ]
    good = [json.dumps(rental("pretty"), indent=2), b"\0\0\0\0\x01" + json.dumps(rental("registry")).encode()]
    live.send("rentals", [good[0], *bad, good[1]], partition=0)
    inflating = live.producer(**{"compression.type": "zstd", "message.max.bytes": 30_000_000})
    live.send("rentals", [huge := b"z" * 20_000_000], inflating, partition=0)
    live.worker()

    results = live.export()
    counts = dict(results.profiles.select("subscriber_id", "frequency").rows())
    assert counts == {f"by {codec}": "50" for codec in ("none", "gzip", "snappy", "lz4", "zstd")} | {
        "pretty": "1",
        "registry": "1",
    }
    *letters, cut = live.messages("dead-letters")
    assert [letter.value() for letter in letters] == bad
    headers = dict(letters[2].headers())
    assert (headers["cause"], headers["origin_topic"].decode()) == (
        b"the record is not valid JSON in UTF-8",
        live.topic("rentals"),
    )
    assert huge.startswith(cut.value())
    assert dict(cut.headers())["size"] == b"20000000"
    assert "not valid JSON" in (results.folder / "rejected.csv").read_text()


def test_an_operators_own_topic_is_mapped_may_gain_partitions_and_sits_beside_loaded_history(live, tmp_path):
    admin, own = AdminClient({"bootstrap.servers": live.address}), live.topic("cdr")
    admin.create_topics([NewTopic(own, 1)])[own].result()
    live.send("cdr", [{"msisdn": "a", "at": 1709251200, "type": "topup", "amount": 5, "time": "not this one"}])
    mapping = ["--field", "subscriber_id=msisdn", "--field", "usage.time=at", "--field", "kind=type"]
    live.worker("--usage-topic", own, *mapping, "--kind", "topup=recharge", "--kind", "voice=call").ready()

    admin.create_partitions([NewPartitions(own, 3)])[own].result()
    eventually(lambda: len(admin.list_topics(own).topics[own].partitions) == 3)
    live.send("cdr", [{"msisdn": "a", "at": 1709251200000, "type": "VOICE"}], partition=2)
    (tmp_path / "old.csv").write_text("subscriber_id,time,kind,amount\na,2024-02-01,recharge,15\n")
    live.command("load", "--usage", tmp_path / "old.csv", "--as-of", "2024-03-01")
    assert live.export().profiles.select("frequency", "monetary", "status").rows() == [("2", "10.0", "active")]


def test_input_deleted_before_it_was_read_stops_the_worker_and_is_never_skipped_unasked(live):
    live.command("load", "--partitions", 1)
    live.send("rentals", [rental("lost")] * 3)
    admin = AdminClient({"bootstrap.servers": live.address})
    for deletion in admin.delete_records([TopicPartition(live.topic("rentals"), 0, OFFSET_END)]).values():
        deletion.result()
    live.send("rentals", [rental("kept")])

    worker = live.worker()
    assert worker.process.wait(60) == 1
    assert f"Kafka deleted offsets 0 to 2 of {live.topic('rentals')}[0] before they were read" in worker.log
    live.worker("--skip-lost-input")
    assert live.caught_up("vod")["subscribers"] == 1


def test_a_worker_with_other_rules_refuses_and_points_to_replay(live):
    assert live.worker("--alpha", 3, "--partitions", 2).ready().stop() == 0
    others = [live.worker(*option) for option in (["--alpha", 2], ["--partitions", 3], ["--timezone", "Asia/Baku"])]
    for worker in others:
        assert worker.process.wait(60) == 2
        assert "ebbwatch replay" in worker.log


def test_an_unreachable_broker_gives_one_line_and_status_1(tmp_path):
    place = ["--broker", f"127.0.0.1:{free_port()}"]
    commands = [
        ["worker"],
        ["status"],
        ["load", "--as-of", "2024-01-01"],
        ["export", "--out", tmp_path],
        ["tail"],
    ]
    running = [subprocess.Popen([*EBBWATCH, *words, *place], stderr=subprocess.PIPE, text=True) for words in commands]
    for process in running:
        [line] = process.communicate()[1].splitlines()
        assert (process.returncode, f"cannot reach Kafka at {place[1]}" in line) == (1, True)
