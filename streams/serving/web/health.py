"""Whether a worker is doing its share."""

from itertools import chain

from ebbwatch.models.events.kinds import Service
from ebbwatch.streams.serving.web.broker_probe import BrokerProbe
from ebbwatch.streams.worker.context import WorkerContext

_BACKLOG = 100_000  # input records


class Health:
    def __init__(self, context: WorkerContext) -> None:
        self.context, self.probe = context, BrokerProbe(context.namespace)

    def why_not_ready(self) -> str | None:
        """Redis is no part of it: alerts do not need Redis."""
        if self.context.stopping.done():
            return "the worker is stopping"
        if not self.probe.broker_is_up:
            return "Kafka does not answer"
        for stall in chain.from_iterable(self.probe.stalls.values()):
            if stall.partition in (self.context.assigned or ()):
                return str(stall)
        return None if self.context.is_ready else "the worker is joining, or restoring its partitions"

    def is_behind(self) -> bool:
        """By more than a moment's pause at live rates would explain."""
        routed = {self.context.namespace.topics.routed(service) for service in Service}
        shards = (stream for partition, stream in self.context.working.items() if partition.topic in routed)
        return sum(self.probe.lag.values()) > _BACKLOG or not all(stream.reader.caught_up for stream in shards)
