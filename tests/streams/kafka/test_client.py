import asyncio

import pytest

from ebbwatch.streams.kafka.admin import batch_limits, ensure_topics
from ebbwatch.streams.kafka.batch_writer import one_record
from ebbwatch.streams.kafka.client import Client, Partition
from ebbwatch.streams.kafka.errors import BrokerError
from ebbwatch.streams.kafka.writer import Transactions
from ebbwatch.streams.settings.kafka import KafkaOptions
from tests.support.memory_kafka import HANG_UP, LOSE_ANSWER


def test_a_topic_that_the_broker_does_not_know_yet_is_waited_for_and_never_taken_as_empty(kafka, namespace):
    async def look_then_create():
        with Client(KafkaOptions(broker=kafka.address), patience_seconds=30) as client:
            assert await client.existing([namespace]) == {}
            looking = asyncio.create_task(client.partitions_of([namespace]))
            await ensure_topics(client, {namespace: {}}, partitions=2)
            assert len((await looking)[namespace]) == 2
            client.patience_seconds = 0.1
            with pytest.raises(BrokerError, match="knows no topic"):
                await client.partitions_of([f"{namespace}.never"])

    asyncio.run(look_then_create())


def test_batches_fit_a_topics_limit_but_never_shrink_to_a_crawl(kafka, namespace):
    async def limits():
        configs = {f"{namespace}.{size}": {"max.message.bytes": size} for size in (100, 5000, 9_000_000)}
        with Client(KafkaOptions(broker=kafka.address), patience_seconds=30) as client:
            await ensure_topics(client, configs, partitions=1)
            return list((await batch_limits(client, configs)).values())

    assert asyncio.run(limits()) == [1000, 5000, 1_000_000]


def with_a_topic(memory_kafka, action):
    async def run():
        with Client(KafkaOptions(broker=memory_kafka.address)) as client:
            return await action(client, Partition("t", 0))

    memory_kafka.create_topic("t")
    return asyncio.run(run())


async def commit_one(client, partition):
    await (await Transactions.take_over(client, "id")).commit({partition: [one_record(b"k", [b"v"])]}, "g", {})


@pytest.mark.parametrize("outcome", [2, 9, 13, 74, 75, 78, 89, 100, HANG_UP, LOSE_ANSWER])
def test_a_write_that_can_be_tried_again_is_and_counts_once(memory_kafka, outcome):
    fault = memory_kafka.fail("produce", outcome, times=2)
    with_a_topic(memory_kafka, commit_one)
    assert (fault.strikes, [record.value for record in memory_kafka.records("t")]) == (2, [b"v"])


def test_a_commit_whose_answer_is_lost_is_not_sent_again(memory_kafka):
    fault = memory_kafka.fail("end_transaction", LOSE_ANSWER)
    with pytest.raises(BrokerError, match="to commit"):
        with_a_topic(memory_kafka, commit_one)
    assert fault.strikes == 1


def test_a_broker_that_comes_back_late_and_does_not_know_a_topic_yet_has_not_lost_it(memory_kafka):
    async def ask_through_a_restart(client, partition):
        await client.partitions_of(["t"])
        client.patience_seconds = 3
        down = memory_kafka.fail("metadata", HANG_UP)
        asking = asyncio.create_task(client.partitions_of(["t"]))
        await asyncio.sleep(2)
        down.end()
        memory_kafka.fail("metadata", 3, "t", times=4)  # two seconds of "unknown topic"
        return await asking

    assert with_a_topic(memory_kafka, ask_through_a_restart) == {"t": [Partition("t", 0)]}
