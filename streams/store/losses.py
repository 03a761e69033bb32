"""Tells a namespace that has lost a topic from one that is whole, and from one that was never made."""

from itertools import chain
from typing import TYPE_CHECKING

from ebbwatch.streams.kafka.admin import ends_of, starts_of
from ebbwatch.streams.kafka.client import Partition
from ebbwatch.streams.kafka.errors import TopicLost
from ebbwatch.streams.store import folders

if TYPE_CHECKING:
    from ebbwatch.streams.store.namespace import Namespace


async def is_intact(namespace: "Namespace") -> bool:
    """False if the namespace has not been made. Raises `TopicLost` if it has, and part of it is gone."""
    if not namespace.is_made:
        if not await has_traces(namespace):
            return False
        await namespace.control.sync()  # another process may have made it just now
    if not namespace.is_made:
        raise TopicLost(f"the topic {namespace.topics.control} has lost its records")
    await verify_topics(namespace)
    for topic in implied_topics(namespace):
        if topic not in namespace.register and not await namespace.client.existing([topic]):
            raise TopicLost(f"the topic {topic} has been deleted")
    return True


def implied_topics(namespace: "Namespace") -> list[str]:
    """Those that must exist even where an earlier release, which registered none, made the namespace."""
    has_ledger = namespace.control.get(folders.LEDGER_VERSION) is not None
    return [namespace.topics.progress, *[namespace.topics.ledger] * has_ledger]


async def verify_topics(namespace: "Namespace") -> None:
    """Raises `TopicLost` if a topic has been deleted or made again, or the ledger has lost records."""
    await namespace.register.verify(namespace.topic_specs())
    if await ledger_start(namespace) > namespace.register[namespace.topics.ledger].start:
        raise TopicLost(f"the first records of the topic {namespace.topics.ledger} have been deleted")


async def require_no_traces(namespace: "Namespace") -> None:
    """For a namespace whose control topic was not found."""
    if await has_traces(namespace) and not await namespace.client.existing([namespace.topics.control]):
        raise TopicLost(f"the topic {namespace.topics.control} has been deleted")


async def has_traces(namespace: "Namespace") -> bool:
    """Whether any topic holds records that are written only once a namespace is made."""
    topics = namespace.topics
    found = await namespace.client.existing([*topics.single(), *topics.sharded(), topics.named("churn-alerts")])
    return any((await ends_of(namespace.client, list(chain.from_iterable(found.values())))).values())


async def ledger_start(namespace: "Namespace") -> int:
    ledger = Partition(namespace.topics.ledger, 0)
    return (await starts_of(namespace.client, [ledger]))[ledger] if ledger.topic in namespace.register else 0
