"""What the rest of the code relies on, shown on a real broker and on the one in memory."""

import asyncio
import functools

import pytest
from confluent_kafka.admin import AdminClient

from ebbwatch.models.events.text import Text
from ebbwatch.streams.kafka import admin
from ebbwatch.streams.kafka import client as client_module
from ebbwatch.streams.kafka.batch_writer import write_batches
from ebbwatch.streams.kafka.client import Client, Partition
from ebbwatch.streams.kafka.errors import BrokerError, Fenced, TopicLost
from ebbwatch.streams.kafka.reader import OutOfRange, Reader, TopicReader
from ebbwatch.streams.kafka.writer import Transactions, write
from ebbwatch.streams.settings.kafka import KafkaOptions


class Subject:
    """A client, and a topic of two partitions."""

    def __init__(self, client, topic, delete_topic):
        self.client, self.topic, self.delete_topic = client, topic, delete_topic
        self.first, self.second = Partition(topic, 0), Partition(topic, 1)

    async def committed(self, partition):
        """Waits for open transactions."""
        end, reader = (await admin.ends_of(self.client, [partition]))[partition], Reader(self.client, partition, 0)
        return [records.values[at] async for records in reader.until(end) for at in range(records.size)]

    async def take_over(self):
        return await Transactions.take_over(self.client, self.topic)


def batch(*values):
    return list(write_batches(b"key", Text.of(values), {}, 1_000_000))


def on_both_brokers(test):
    @pytest.mark.parametrize("fixture", ["memory_kafka", pytest.param("kafka", marks=pytest.mark.servers)])
    @functools.wraps(test, assigned=["__name__", "__module__"])
    def run(request, namespace, fixture):
        kafka = request.getfixturevalue(fixture)

        def delete_topic():
            if fixture == "memory_kafka":
                return kafka.delete_topic(namespace)
            stock = AdminClient({"bootstrap.servers": kafka.address})
            stock.delete_topics([namespace])[namespace].result(60)

        async def with_client():
            with Client(KafkaOptions(broker=kafka.address), patience_seconds=60) as client:
                await admin.ensure_topics(client, {namespace: {"max.message.bytes": 5000}}, partitions=2)
                await test(Subject(client, namespace, delete_topic))

        asyncio.run(with_client())

    del run.__wrapped__
    return run


async def until(check):
    async with asyncio.timeout(60):
        while not await check():
            await asyncio.sleep(0.05)


@on_both_brokers
async def test_partitions_that_are_read_together_take_turns_when_a_fetch_cannot_hold_both(it):
    for _ in range(8):
        await write(it.client, {partition: batch(b"x" * 4000) for partition in (it.first, it.second)})
    reader, firsts = TopicReader(it.client, {it.first: 0, it.second: 0}), []
    reader._fetch_bytes = reader._most_fetch_bytes = 5000
    for _ in range(4):
        firsts.append(int((await reader.fetch(wait_seconds=0)).sources[0]))
    reader.close()
    assert firsts == [0, 1, 0, 1]


@on_both_brokers
async def test_records_are_read_in_order_from_any_offset(it):
    assert await write(it.client, {it.first: batch("a", "b") + batch("c")}) == {it.first: 2}
    records = await (reader := Reader(it.client, it.first, 1)).fetch(wait_seconds=0)
    assert (records.values.to_list(), records.offsets.tolist(), reader.caught_up) == (["b", "c"], [1, 2], True)
    assert await admin.ends_of(it.client, [it.first, it.second]) == {it.first: 3, it.second: 0}


@on_both_brokers
async def test_a_waiting_fetch_returns_with_the_first_record(it):
    with it.client.fork() as own:
        fetch = asyncio.create_task(Reader(own, it.first, 0).fetch(wait_seconds=25))
        await asyncio.sleep(0.05)
        await write(it.client, {it.first: batch("a")})
        assert (await asyncio.wait_for(fetch, 20)).values.to_list() == ["a"]


@on_both_brokers
async def test_a_commit_shows_all_its_writes_and_takes_an_offset_for_its_marker(it):
    await write(it.client, {it.first: batch("before")})
    writes = {it.first: batch("a") + batch("b"), it.second: batch("c")}
    assert await (await it.take_over()).commit(writes, it.topic, {it.first: 1}) == {it.first: 1, it.second: 0}
    assert [await it.committed(it.first), await it.committed(it.second)] == [[b"before", b"a", b"b"], [b"c"]]
    assert await admin.committed_ends_of(it.client, [it.first]) == {it.first: 4}


@on_both_brokers
async def test_a_refused_transaction_blocks_readers_until_the_next_holder_aborts_it(it):
    with pytest.raises(BrokerError, match="TooLarge"):
        await (await it.take_over()).commit({it.first: batch("half") + batch("x" * 6000)}, "", {})
    await write(it.client, {it.first: batch("later")})
    assert await admin.committed_ends_of(it.client, [it.first]) == {it.first: 0}
    assert (await Reader(it.client, it.first, 0).fetch(wait_seconds=0)).size == 0
    await (await it.take_over()).commit({it.first: batch("whole")}, "", {})
    assert await it.committed(it.first) == [b"later", b"whole"]


@on_both_brokers
async def test_an_earlier_holder_of_a_transactional_id_commits_nothing(it):
    earlier, later = await it.take_over(), await it.take_over()
    with pytest.raises(Fenced):
        await earlier.commit({it.first: batch("stale")}, "", {})
    await later.commit({it.first: batch("fresh")}, "", {})
    assert await it.committed(it.first) == [b"fresh"]


@on_both_brokers
async def test_a_reader_never_skips_what_was_trimmed(it):
    await write(it.client, {it.first: batch("a", "b", "c")})
    await admin.trim(it.client, it.first, 2)
    assert await admin.starts_of(it.client, [it.first]) == {it.first: 2}
    assert (await Reader(it.client, it.first, 2).fetch(wait_seconds=0)).values.to_list() == ["c"]
    for position, message in [(1, "deleted offsets 1 to 1"), (4, "ends before offset 4")]:
        with pytest.raises(OutOfRange, match=message):
            await Reader(it.client, it.first, position).fetch(wait_seconds=0)


@on_both_brokers
async def test_a_setting_changes_alone_and_a_compacted_topic_refuses_a_trim(it):
    async def settings():
        names = ["cleanup.policy", "max.message.bytes", "retention.ms"]
        return (await admin.settings_of(it.client, [it.topic], names))[it.topic]

    async def is_compacted():
        return (await settings())["cleanup.policy"] == ("compact", True)

    async def refuses_a_trim():
        (outcome,) = await asyncio.gather(admin.trim(it.client, it.first, 0), return_exceptions=True)
        return "PolicyViolation" in str(outcome)

    await admin.configure(it.client, it.topic, "cleanup.policy", "compact")
    await until(is_compacted)
    assert (await settings())["max.message.bytes"] == ("5000", True)
    assert (await settings())["retention.ms"] == ("604800000", False)
    await until(refuses_a_trim)


@on_both_brokers
async def test_new_partitions_can_be_written_at_once(it):
    await admin.add_partitions(it.client, it.topic, 3)
    assert await write(it.client, {(third := Partition(it.topic, 2)): batch("a")}) == {third: 0}


@on_both_brokers
async def test_a_topic_that_is_deleted_or_made_again_is_never_read_on(it):
    async def is_gone():
        return not await it.client.existing([it.topic])

    reader = Reader(it.client, it.first, 1)
    it.delete_topic()
    await until(is_gone)
    it.client.patience_seconds = 0.1
    with pytest.raises(TopicLost, match=r"has been deleted\."):
        await reader.fetch(wait_seconds=0)

    with Client(KafkaOptions(broker=it.client.broker), patience_seconds=60) as other:
        await admin.ensure_topics(other, {it.topic: {}}, partitions=1)
        await write(other, {it.first: batch("a", "b")})
    it.client.cluster.leaders[it.first] = it.client.cluster.brokers[0]  # as after a pause in which it saw nothing
    it.client.cluster.described_at[it.topic] -= client_module._METADATA_SECONDS
    it.client.patience_seconds = 60
    with pytest.raises(TopicLost, match="made again"):
        await reader.fetch(wait_seconds=0)
