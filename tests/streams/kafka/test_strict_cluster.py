"""What a well-run or managed cluster does to its clients, on one real broker that is set up to do all of it."""

import asyncio
import contextlib
import os
import time

import pytest
from confluent_kafka.admin import NewTopic

from ebbwatch.models.errors import EbbwatchError
from ebbwatch.streams.kafka.admin import ends_of, ensure_topics
from ebbwatch.streams.kafka.batch_writer import one_record
from ebbwatch.streams.kafka.client import Client, Partition
from ebbwatch.streams.kafka.errors import BrokerError, Fenced
from ebbwatch.streams.kafka.reader import Reader
from ebbwatch.streams.kafka.writer import Transactions, write
from ebbwatch.streams.settings.kafka import KafkaOptions
from tests.support import strict
from tests.support.live import Live, ebbwatch, eventually

pytestmark = pytest.mark.servers

ERASED = "someone-to-erase"
LOGIN = {"security_protocol": "SASL_PLAINTEXT", "sasl_password": strict.PASSWORD}
QUOTA = 200_000  # bytes a second


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    with strict.strict_cluster(tmp_path_factory.mktemp("strict")) as running:
        strict.set_quotas(running, "users", "throttled", consumer_byte_rate=QUOTA, producer_byte_rate=QUOTA)
        yield running


@pytest.fixture
def live(cluster, namespace, tmp_path, monkeypatch):
    """Its commands and workers log in. Its stock clients are an administrator's."""
    for name, value in (LOGIN | {"sasl_username": "ebbwatch"}).items():
        monkeypatch.setenv(f"EBBWATCH_{name.upper()}", value)
    with Live(cluster.address, f"{namespace}-serverless", tmp_path) as driver:
        driver.place[1] = cluster.address_of("LOGIN")
        yield driver


def as_user(cluster, user, topic, action):
    async def run():
        with Client(KafkaOptions(broker=cluster.address), patience_seconds=60) as admin:
            await ensure_topics(admin, {topic: {}}, partitions=1)
            options = KafkaOptions(broker=cluster.address_of("LOGIN"), sasl_username=user, **LOGIN)
            with Client(options, patience_seconds=60) as client:
                return await action(admin, client, Partition(topic, 0))

    strict.grant(cluster, user, topic)
    return asyncio.run(run())


def records_of(total_bytes):
    return [one_record(None, [os.urandom(20_000)]) for _ in range(total_bytes // 20_000)]


async def count_of(client, partition):
    end = (await ends_of(client, [partition]))[partition]
    return sum([records.size async for records in Reader(client, partition, 0).until(end)])


def test_readers_that_share_a_quota_wait_and_miss_nothing(cluster, namespace, caplog):
    async def read(admin, client, partition):
        await write(admin, {partition: records_of(2 * QUOTA)})
        with client.fork() as other:
            return await asyncio.gather(count_of(client, partition), count_of(other, partition))

    assert as_user(cluster, "throttled", namespace, read) == [20, 20]
    assert "quota for this client is used up" in caplog.text


def test_a_transaction_that_times_out_says_so_and_the_next_has_longer(cluster, namespace):
    async def commit(admin, client, partition):
        client.cluster.transaction_seconds = 1
        with pytest.raises(BrokerError, match="outlasted its time-out of 1 s") as failure:
            await (await Transactions.take_over(client, namespace)).commit({partition: records_of(9 * QUOTA)}, "", {})
        assert not isinstance(failure.value, Fenced)
        await (await Transactions.take_over(client, namespace)).commit({partition: records_of(3 * QUOTA)}, "", {})
        return client.cluster.transaction_seconds, await count_of(admin, partition)

    assert as_user(cluster, "throttled", namespace, commit) == (60, 30)


def test_commits_go_on_after_a_login_has_ended_and_a_partition_has_forgotten_the_producer(cluster, namespace):
    async def commit(admin, client, partition):
        transactions = await Transactions.take_over(client, namespace)
        await transactions.commit({partition: records_of(20_000)}, "", {})
        with client.fork() as fork:
            await ensure_topics(fork, {(other := f"{namespace}.other"): {}}, partitions=1)
        begun = time.monotonic()
        while time.monotonic() < begun + strict.LOGIN_SECONDS + 0.5:  # the end of a commit is never sent twice
            await transactions.commit({Partition(other, 0): []}, "", {})
        await transactions.commit({partition: records_of(20_000)}, "", {})
        return await count_of(admin, partition)

    assert as_user(cluster, "ebbwatch", namespace, commit) == 2


def test_each_missing_right_stops_a_command_or_worker_and_is_named(cluster, live):
    def refusal(*words):
        with pytest.raises(EbbwatchError) as failure:
            live.command(*words)
        return str(failure.value)

    def grant(kind, *rights):
        strict.grant(cluster, "ebbwatch", live.namespace, {kind: rights})

    assert "Describe on the topic" in refusal("status")
    grant("TOPIC", "DESCRIBE")
    eventually(lambda: "Create on the topic" in refusal("load", "--partitions", 1))
    ebbwatch("load", "--partitions", 1, *live.place, "--broker", cluster.address, "--security-protocol", "PLAINTEXT")
    assert "DescribeConfigs on the topic" in refusal("load", "--partitions", 1)
    assert "Read on the topic" in refusal("status")
    grant("TOPIC", "CREATE", "DESCRIBE_CONFIGS", "READ")
    eventually(lambda: "Write on the topic" in refusal("release"))
    grant("TOPIC", "WRITE")
    for kind, right, named in [
        ("GROUP", "READ", "Read on the group"),
        ("TRANSACTIONAL_ID", "WRITE", "transactional id"),
    ]:
        worker = live.worker("--web-port", 0)
        assert worker.process.wait(120) == 1
        assert named in worker.log
        grant(kind, right)


def test_a_worker_with_the_documented_rights_works_through_logins_and_expiries_and_creates_nothing(cluster, live):
    strict.grant(cluster, "ebbwatch", live.namespace)
    worker = live.worker("--partitions", 1, "--web-port", 0, "--no-retrain").ready()
    for day, seconds in [(10, strict.TRANSACTIONAL_ID_SECONDS + 2), (11, 0)]:
        live.send("rentals", [{"subscriber_id": "007", "time": f"2024-01-{day}"}])
        live.caught_up()
        time.sleep(seconds)
    assert live.status("vod")["accepted"] == 2
    assert "WARNING" not in worker.log
    assert worker.log.count("taking over") == 1

    strict.grant(cluster, "ebbwatch", live.namespace, {"TOPIC": ["ALL"]})
    admin, deleted = strict.administrator(cluster.address), [live.topic("control"), live.topic("rentals")]
    for done in admin.delete_topics(deleted).values():
        done.result(60)
    assert worker.process.wait(120) == 1
    assert "has been deleted. Work stops until you run `ebbwatch recover`" in worker.log
    assert not set(deleted) & set(admin.list_topics(timeout=60).topics)
    assert "restored from its copy" in live.command("recover")
    live.worker("--web-port", 0, "--no-retrain").ready()
    live.send("rentals", [{"subscriber_id": "007", "time": "2024-01-12"}])
    live.command("load", "--as-of", "2024-01-12")
    assert live.export().profiles["frequency"].to_list() == ["3"]


def test_an_erased_id_leaves_the_disk_of_the_broker_while_nothing_else_is_sent(cluster, namespace, tmp_path):
    def on_disk():
        files = (cluster.folder / "data-0").glob(f"{namespace}.vod-*/*.log")
        with contextlib.suppress(FileNotFoundError):
            return {file.parent.name for file in files if ERASED.encode() in file.read_bytes()}

    admin, topics = (
        strict.administrator(cluster.address),
        [f"{namespace}.vod-{kind}" for kind in ("routed", "changelog")],
    )
    for done in admin.create_topics([NewTopic(topic, 1, config={"segment.ms": "4000"}) for topic in topics]).values():
        done.result(60)
    with Live(cluster.address, namespace, tmp_path) as live:
        live.worker("--partitions", 1, "--web-port", 0).ready()
        live.send("rentals", [{"subscriber_id": each, "time": "2024-01-10"} for each in (ERASED, "other")])
        eventually(lambda: on_disk() == {f"{topic}-0" for topic in topics})
        assert live.command("forget", ERASED, "--timeout", 60).endswith(": erased.\n")
        eventually(lambda: on_disk() == set())
        assert live.caught_up("vod")["subscribers"] == 1
