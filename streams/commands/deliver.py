"""What `deliver` does: post triggers until it is stopped, say how far it is, and resend what was refused."""

import asyncio
import logging
import uuid
from collections.abc import AsyncIterator
from dataclasses import dataclass

from ebbwatch.models.errors import EbbwatchError
from ebbwatch.streams.kafka.admin import committed_ends_of, starts_of
from ebbwatch.streams.kafka.client import Partition
from ebbwatch.streams.kafka.errors import BrokerError
from ebbwatch.streams.kafka.reader import Reader
from ebbwatch.streams.settings import Settings
from ebbwatch.streams.store import folders
from ebbwatch.streams.store.delivery_position import GroupPosition, PartitionPosition
from ebbwatch.streams.store.namespace import Namespace
from ebbwatch.streams.triggers.delivery.deliverer import Deliverer, is_erased, postings_of
from ebbwatch.streams.triggers.delivery.endpoint import Endpoint
from ebbwatch.streams.triggers.delivery.pace import Pace

log = logging.getLogger(__name__)

_RETRY_SECONDS = 2


@dataclass(frozen=True)
class RefusedMessage:
    status: int
    id: str


async def deliver(
    namespace: Namespace, settings: Settings, endpoint: Endpoint, stopping: asyncio.Event, *, from_now: bool
) -> None:
    """One process serves a group. A later one takes over, and the earlier one then ends."""
    owner, pace, has_owned = uuid.uuid4().hex, Pace(settings.webhook_rate), False
    log.info("posting the triggers of %s to %s", namespace.name, endpoint.host)
    while not stopping.is_set():
        try:
            await namespace.progress.refresh()
            stored = namespace.progress.get(folders.DELIVERIES[settings.webhook_group], GroupPosition())
            if has_owned and stored.owner != owner:
                raise EbbwatchError(f"another `ebbwatch deliver` has taken over the group {settings.webhook_group}")
            deliverer = Deliverer(namespace, settings, endpoint, pace, owner)
            await deliverer.take_over(from_now=from_now)
            has_owned = True
            await deliverer.run(stopping)
        except BrokerError as error:
            log.warning("%s. Nothing is lost; trying again.", error)
            await asyncio.sleep(_RETRY_SECONDS)


def position_of(namespace: Namespace, group: str) -> GroupPosition:
    if position := namespace.progress.get(folders.DELIVERIES[group]):
        return position
    raise EbbwatchError(f"`ebbwatch deliver` has not run on {namespace.name} with the group {group}")


def counts_of_delivery(position: GroupPosition) -> dict[str, int]:
    """`waiting` and `refused` are of now. The others count since the group began."""
    partitions = position.partitions.values()
    return {
        **{outcome: position.counts.get(outcome, 0) for outcome in ("posted", "cancelled", "erased", "expired")},
        "waiting": sum(len(partition.unsettled.to_set()) for partition in partitions),
        "refused": sum(len(offsets.to_set()) for partition in partitions for offsets in partition.refused.values()),
    }


async def count_unread(namespace: Namespace, position: GroupPosition) -> int:
    """Messages that `deliver` has not seen yet, as when it is not running. Those held out never wait."""
    client, topic = namespace.client, namespace.topics.named("retention-triggers")
    partitions = (await client.partitions_of([topic]))[topic]
    starts, unread = await starts_of(client, partitions), 0
    for partition, end in (await committed_ends_of(client, partitions)).items():
        start = max(starts[partition], position.partitions.get(partition.number, PartitionPosition()).read_to)
        async for records in Reader(client, partition, start).until(end):
            unread += sum(not posting.hold_out for posting in postings_of(partition, records))
    return unread


async def refused_messages(namespace: Namespace, position: GroupPosition) -> AsyncIterator[RefusedMessage]:
    """Less those of erased subscribers."""
    for number, stored in position.partitions.items():
        if statuses := {offset: status for status, own in stored.refused.items() for offset in own.to_set()}:
            partition = Partition(namespace.topics.named("retention-triggers"), number)
            start = max(min(statuses), (await starts_of(namespace.client, [partition]))[partition])
            async for records in Reader(namespace.client, partition, start).until(max(statuses) + 1):
                for posting in postings_of(partition, records):
                    if posting.offset in statuses and not is_erased(namespace, posting):
                        yield RefusedMessage(statuses[posting.offset], posting.id)


async def resend_refused(namespace: Namespace, group: str) -> int:
    """Returns how many there are. `deliver` posts those that still stand, at once or when it next starts."""
    refused = counts_of_delivery(position_of(namespace, group))["refused"]
    await namespace.control.put({folders.REDELIVERIES[group]: uuid.uuid4().hex})
    return refused
