"""Whether a worker is doing its share."""

from ebbwatch.streams.serving.web.broker_probe import BrokerProbe
from ebbwatch.streams.worker.shard import ShardTask
from ebbwatch.streams.worker.task import Context
from ebbwatch.streams.worker.task_manager import TaskManager

_BACKLOG = 100_000  # input records


class Health:
    def __init__(self, context: Context, claims: TaskManager) -> None:
        self.context, self._claims, self.pulse = context, claims, BrokerProbe(context.namespace)

    def why_not_ready(self) -> str | None:
        """Redis is no part of it: alerts do not need Redis."""
        if self.context.stopping.is_set():
            return "the worker is stopping"
        if not self.pulse.broker_is_up:
            return "Kafka does not answer"
        return None if self._claims.ready else "the worker is joining, or restoring its partitions"

    def is_behind(self) -> bool:
        """By more than a moment's pause at live rates would explain."""
        shards = (claim for claim in self._claims.working.values() if isinstance(claim, ShardTask))
        return sum(self.pulse.lag.values()) > _BACKLOG or not all(claim.reader.caught_up for claim in shards)
