"""Finds other workers' input partitions that have stopped moving.

The group takes six seconds to miss a worker that has crashed, and its input partitions hold events for every shard.
So the other workers stand in for it until then. That is as safe as any take-over, even if the owner is only slow.
"""

import asyncio
import math
import time
from collections.abc import AsyncIterator
from contextlib import suppress

from ebbwatch.models.events.kinds import Service
from ebbwatch.streams.kafka.admin import committed_ends_of
from ebbwatch.streams.kafka.client import Client, Partition
from ebbwatch.streams.kafka.errors import BrokerError
from ebbwatch.streams.store.progress import intake_offsets
from ebbwatch.streams.worker.context import WorkerContext

_LOOK_SECONDS, _ALONE_SECONDS = 0.2, 1
_OVERDUE_SECONDS = 1.4  # an intake that has records commits every second
_REST_SECONDS = 60  # so that on a slow cluster, a stand-in and the owner cannot keep fencing each other


async def deserted_inputs(context: WorkerContext) -> AsyncIterator[set[Partition]]:
    """Those that have records waiting, and whose committed offset has stood still for too long."""
    waiting: dict[tuple[Partition, int], float] = {}  # since when, by partition and committed offset
    stood_in_at = -math.inf
    with context.connect() as client:
        while True:
            others = _others_inputs(context)
            await asyncio.sleep(_LOOK_SECONDS if others else _ALONE_SECONDS)
            with suppress(BrokerError):  # the agents report that
                places, now = await _waiting_places(context, client), time.monotonic()
                waiting = {place: waiting.get(place, now) for place in places}
                overdue = {partition for (partition, _), since in waiting.items() if now - since > _OVERDUE_SECONDS}
                # An open transaction on the progress topic would hide the owners' commits.
                if overdue and now - stood_in_at > _REST_SECONDS and await context.namespace.progress.is_current():
                    stood_in_at = now
                    yield {partition for partition, _ in waiting.keys() & await _waiting_places(context, client)}


def _others_inputs(context: WorkerContext) -> dict[Partition, Service]:
    namespace, own = context.namespace, context.assigned or ()
    services = {topic: service for service in Service for topic in namespace.input_topics(service)}
    known = namespace.client.cluster.leaders if context.is_ready else ()  # the check of the topics keeps it filled
    return {each: services[each.topic] for each in known if each.topic in services and each not in own}


async def _waiting_places(context: WorkerContext, client: Client) -> set[tuple[Partition, int]]:
    others = _others_inputs(context)
    ends = await committed_ends_of(client, others)
    offsets = {service: intake_offsets(context.namespace, service) for service in set(others.values())}
    places = {(each, offsets[service].get(str(each), 0)) for each, service in others.items()}
    return {(partition, offset) for partition, offset in places if offset < ends[partition]}
