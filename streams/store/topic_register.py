"""The id of each topic that a namespace uses. By it, a topic that is made again is never taken for the old one."""

from collections.abc import Iterable

from ebbwatch.models.errors import EbbwatchError
from ebbwatch.streams.kafka.client import Client, Partition
from ebbwatch.streams.store import folders
from ebbwatch.streams.store.compacted_table import CompactedTable
from ebbwatch.streams.store.records import RegisteredTopic

REBUILD = "Rebuild with `ebbwatch replay --into NEW`, and move over to that namespace."


class TopicRegister:
    def __init__(self, client: Client, control: CompactedTable) -> None:
        self._client, self._control = client, control

    def __contains__(self, topic: str) -> bool:
        return self._control.offset_of(folders.TOPICS[topic]) >= 0

    def __getitem__(self, topic: str) -> RegisteredTopic:
        return self._control.get(folders.TOPICS[topic], RegisteredTopic(""))

    async def verify(self, topics: Iterable[str]) -> None:
        """Raises `TopicLost` unless each of these that is registered is still the same."""
        if registered := [topic for topic in topics if topic in self]:
            for topic in registered:
                if topic_id := self[topic].id:
                    self._client.cluster.topic_ids[topic] = topic_id
                else:
                    self._client.cluster.topic_ids.setdefault(topic, "")
            await self._client.partitions_of(registered)

    async def add(self, topics: Iterable[str]) -> None:
        """Register those of the topics that exist and are new."""
        new = [topic for topic in topics if topic not in self]
        if found := new and await self._client.existing(new):
            ids = self._client.cluster.topic_ids
            await self._control.put({folders.TOPICS[topic]: RegisteredTopic(ids[topic]) for topic in found})
            await self._control.sync()

    def origin_of(self, partition: Partition) -> str:
        """The name under which shards remember an input partition's offsets. These start again with the topic."""
        times_lost = self[partition.topic].times_lost
        return f"{partition}#{times_lost}" if times_lost else str(partition)

    def loss_among(self, topics: Iterable[str]) -> str | None:
        """For the topics of the shards, which cannot go on once one has been lost."""
        lost = next((topic for topic in topics if self[topic].times_lost), None)
        return lost and f"the shards cannot go on, since {lost} was lost. {REBUILD}"

    def require_whole(self, topics: Iterable[str]) -> None:
        if loss := self.loss_among(topics):
            raise EbbwatchError(loss)
