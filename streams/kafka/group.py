"""One change to aiokafka's client, for the consumer that Faust keeps in the group."""

from typing import Any

from aiokafka.client import AIOKafkaClient
from aiokafka.errors import KafkaError
from aiokafka.protocol.metadata import MetadataRequest


def never_create_topics(client: AIOKafkaClient) -> None:
    """Its own metadata requests let the broker make a deleted topic again, with one partition and 7 days' retention."""

    async def update_metadata(cluster: Any, topics: set[str]) -> bool:
        request = MetadataRequest(list(topics), allow_auto_topic_creation=False)
        for node in [broker.nodeId for broker in cluster.brokers()]:
            try:
                answer = await client.send(node, request)
            except KafkaError:
                continue
            if answer.brokers:
                cluster.update_metadata(answer)
                return True
        cluster.failed_update(None)
        return False

    client._metadata_update = update_metadata
