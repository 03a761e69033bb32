"""Topics and their offsets."""

from collections.abc import Iterable, Mapping
from typing import Any

from aiokafka import errors
from aiokafka.protocol.admin import CreateTopicsRequest, DeleteRecordsRequest, DescribeConfigsRequest
from aiokafka.protocol.offset import OffsetRequest

from ebbwatch.streams.kafka.client import REQUEST_SECONDS, Client, Partition, check

MOST_BATCH_BYTES = 1_000_000
"""Under a default broker's limit."""

_FEWEST_BATCH_BYTES = 1000  # under this it is better to be refused, and to try again, than to crawl
_TIMEOUT_MS = REQUEST_SECONDS * 1000 // 2
_LATEST, _EARLIEST, _TOPIC_RESOURCE, _CLUSTER_DEFAULT = -1, -2, 2, -1


async def ends_of(client: Client, partitions: Iterable[Partition]) -> dict[Partition, int]:
    """Past every record written so far, those of open transactions too."""
    return await _offsets(client, partitions, _LATEST, read_committed=0)


async def committed_ends_of(client: Client, partitions: Iterable[Partition]) -> dict[Partition, int]:
    return await _offsets(client, partitions, _LATEST, read_committed=1)


async def starts_of(client: Client, partitions: Iterable[Partition]) -> dict[Partition, int]:
    return await _offsets(client, partitions, _EARLIEST, read_committed=0)


async def _offsets(
    client: Client, partitions: Iterable[Partition], at: int, read_committed: int
) -> dict[Partition, int]:
    asked = dict.fromkeys(partitions, (at,))
    answers = await client.send_to_leaders(asked, lambda topics: OffsetRequest(-1, read_committed, topics))
    return {partition: answers[partition][1] for partition in asked}


async def ensure_topics(
    client: Client, configs: Mapping[str, Mapping[str, Any]], partitions: int
) -> dict[str, list[Partition]]:
    """Create those that are missing, with the cluster's default replication."""

    async def attempt() -> dict[str, list[Partition]]:
        found = await client.existing(configs)
        missing: list[Any] = [
            (topic, partitions, _CLUSTER_DEFAULT, [], [(name, str(value)) for name, value in config.items()])
            for topic, config in configs.items()
            if topic not in found
        ]
        if not missing:
            return found
        answer = await client.send_to_any(CreateTopicsRequest(missing, _TIMEOUT_MS, False))
        for topic, code, message in answer.topic_errors:
            if code != errors.TopicAlreadyExistsError.errno:
                check(code, f"creating {topic}: {message}")
        raise errors.LeaderNotAvailableError("new topics")  # look again, until the brokers know of them

    return await client.retrying(attempt)


async def batch_limits(client: Client, topics: Iterable[str], most: int = MOST_BATCH_BYTES) -> dict[str, int]:
    """The largest record batch to send to each topic."""
    limits = dict.fromkeys(topics, most)
    request = DescribeConfigsRequest([(_TOPIC_RESOURCE, topic, ["max.message.bytes"]) for topic in limits])
    for *_, topic, entries in (await client.retrying(lambda: client.send_to_any(request))).resources:
        limits[topic] = min(most, max(int(entries[0][1]), _FEWEST_BATCH_BYTES) if entries else MOST_BATCH_BYTES)
    return limits


async def trim(client: Client, partition: Partition, before: int) -> None:
    """Delete the records before an offset."""

    async def attempt() -> None:
        request = DeleteRecordsRequest([(partition.topic, [(partition.number, before)])], _TIMEOUT_MS)
        answer = await client.send(await client.leader_of(partition), request)
        check(answer.topics[0][1][0][2], f"trimming {partition}")

    await client.retrying(attempt)
