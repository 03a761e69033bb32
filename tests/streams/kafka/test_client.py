import asyncio

import pytest

from ebbwatch.streams.kafka.admin import batch_limits, ensure_topics
from ebbwatch.streams.kafka.client import BrokerError, Client
from ebbwatch.streams.settings.kafka import KafkaOptions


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
