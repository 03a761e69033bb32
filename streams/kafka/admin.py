"""Topics and their offsets."""

from collections.abc import Iterable, Mapping
from contextlib import suppress
from typing import Any, NamedTuple

from aiokafka import errors
from aiokafka.protocol.admin import (
    CreatePartitionsRequest,
    CreateTopicsRequest,
    DeleteRecordsRequest,
    DescribeConfigsRequest,
)
from aiokafka.protocol.offset import OffsetRequest

from ebbwatch.streams.kafka.client import Client, Partition
from ebbwatch.streams.kafka.connection import REQUEST_SECONDS
from ebbwatch.streams.kafka.errors import BrokerError, NotAllowed, check
from ebbwatch.streams.kafka.requests import TOPIC_RESOURCE, SetTopicConfigRequest

MOST_BATCH_BYTES = 1_000_000
"""Under a default broker's limit."""

_FEWEST_BATCH_BYTES = 1000  # under this it is better to be refused, and to try again, than to crawl
_TIMEOUT_MS = REQUEST_SECONDS * 1000 // 2
_LATEST, _EARLIEST, _CLUSTER_DEFAULT, _SET_ON_TOPIC = -1, -2, -1, 1


class Setting(NamedTuple):
    value: str
    is_explicit: bool  # set on the topic, and not the broker's default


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
    if missing := configs.keys() - await client.existing(configs):
        await _create(client, {topic: configs[topic] for topic in sorted(missing)}, partitions, only_validate=False)
    return await client.partitions_of(configs)


async def would_accept(client: Client, topic: str, config: Mapping[str, Any], partitions: int) -> bool:
    """Whether the cluster's policy allows a new topic with these settings."""
    try:
        await _create(client, {topic: config}, partitions, only_validate=True)
    except BrokerError as error:
        if not isinstance(error.__cause__, errors.PolicyViolationError | errors.InvalidConfigurationError):
            raise
        return False
    return True


async def _create(
    client: Client, configs: Mapping[str, Mapping[str, Any]], partitions: int, *, only_validate: bool
) -> None:
    topics: list[Any] = [
        (topic, partitions, _CLUSTER_DEFAULT, [], [(name, str(value)) for name, value in config.items()])
        for topic, config in configs.items()
    ]

    async def attempt() -> None:
        answer = await client.send_to_any(CreateTopicsRequest(topics, _TIMEOUT_MS, only_validate))
        for topic, code, message in answer.topic_errors:
            if code == errors.TopicAuthorizationFailedError.errno:
                raise NotAllowed("Create", f"topic {topic}")
            if code != errors.TopicAlreadyExistsError.errno:
                check(code, f"creating {topic}: {message}")

    await client.retrying(attempt)


async def settings_of(client: Client, topics: Iterable[str], names: Iterable[str]) -> dict[str, dict[str, Setting]]:
    request = DescribeConfigsRequest([(TOPIC_RESOURCE, topic, list(names)) for topic in topics])

    async def attempt() -> dict[str, dict[str, Setting]]:
        found = {}
        for code, _, _, topic, entries in (await client.send_to_any(request)).resources:
            check(code, topic, "DescribeConfigs")
            found[topic] = {name: Setting(value, source == _SET_ON_TOPIC) for name, value, _, source, *_ in entries}
        return found

    return await client.retrying(attempt)


async def configure(client: Client, topic: str, name: str, value: object) -> None:
    async def attempt() -> None:
        ((code, message, *_),) = (await client.send_to_any(SetTopicConfigRequest(topic, name, str(value)))).resources
        check(code, topic if code == errors.TopicAuthorizationFailedError.errno else message, "AlterConfigs")

    await client.retrying(attempt)


async def add_partitions(client: Client, topic: str, total: int) -> None:
    """Returns once the brokers know of them."""

    async def attempt() -> None:
        if len((await client.partitions_of([topic]))[topic]) < total:
            answer = await client.send_to_any(CreatePartitionsRequest([(topic, (total, None))], _TIMEOUT_MS, False))
            if (code := answer.topic_errors[0][1]) != errors.InvalidPartitionsError.errno:  # it has them already
                check(code, topic, "Alter")
            raise errors.LeaderNotAvailableError(f"new partitions of {topic}")

    await client.retrying(attempt)


async def batch_limits(client: Client, topics: Iterable[str], most: int = MOST_BATCH_BYTES) -> dict[str, int]:
    """The largest record batch to send to each topic. Where Kafka will not say, its default is assumed."""
    limits = dict.fromkeys(topics, min(most, MOST_BATCH_BYTES))
    with suppress(NotAllowed):
        for topic, settings in (await settings_of(client, limits, ["max.message.bytes"])).items():
            for setting in settings.values():
                limits[topic] = min(most, max(int(setting.value), _FEWEST_BATCH_BYTES))
    return limits


async def trim(client: Client, partition: Partition, before: int) -> None:
    """Delete the records before an offset."""

    async def attempt() -> None:
        request = DeleteRecordsRequest([(partition.topic, [(partition.number, before)])], _TIMEOUT_MS)
        answer = await client.send(await client.leader_of(partition), request)
        check(answer.topics[0][1][0][2], partition.topic, "Delete")

    await client.retrying(attempt)
