"""Copies of shards as they will be once the workers have read all that has been sent. They need no worker."""

import asyncio
from collections.abc import AsyncIterator

import numpy as np

from ebbwatch.models.engine.engine import Engine
from ebbwatch.models.engine.journal import Journal
from ebbwatch.models.events.batch import Events
from ebbwatch.models.events.kinds import Service
from ebbwatch.models.rules import Rules
from ebbwatch.models.state.shard import Shard
from ebbwatch.streams.kafka.admin import committed_ends_of, ends_of, starts_of
from ebbwatch.streams.kafka.client import Partition
from ebbwatch.streams.kafka.reader import Fetch, OutOfRange, Reader
from ebbwatch.streams.settings import Settings
from ebbwatch.streams.store import folders
from ebbwatch.streams.store.changelog import read_journal
from ebbwatch.streams.store.erasure import Withdrawals
from ebbwatch.streams.store.namespace import Namespace
from ebbwatch.streams.store.routed import Routed, shard_of, unpacked, unseen_events
from ebbwatch.streams.store.sources import Decoders
from ebbwatch.streams.worker.input_route import accepted_events


def shard_count(namespace: Namespace) -> int:
    """Until a worker has fixed it, one will do."""
    return namespace.shards if namespace.has_rules else 1


async def caught_up_shards(
    namespace: Namespace, settings: Settings, service: Service, today: int
) -> AsyncIterator[Journal]:
    """In order, and one at a time. The intakes' offsets come first: by then, all before them is routed or stored."""
    unread = [fetch async for fetch in _unread_input(namespace, settings, service)] if namespace.is_made else []
    ends = await ends_of(namespace.client, namespace.routed_partitions(service)) if namespace.has_rules else {}
    for number in range(shard_count(namespace)):
        routed = Partition(namespace.topics.routed(service), number)
        if routed in ends:
            journal = await copy_of_shard(namespace, service, routed, ends[routed], today)
        else:
            journal = _empty(namespace, service, settings.rules)
        for fetched, shards in unread:
            own = fetched.take(np.flatnonzero(shards == number)).unseen(journal.checkpoint.seen)
            await asyncio.to_thread(add_and_count, journal, own.events, today)
        yield journal


async def copy_of_shard(namespace: Namespace, service: Service, routed: Partition, end: int, today: int) -> Journal:
    """As last committed, with the routed events before `end` that it has yet to read."""
    while True:
        journal = await read_journal(namespace, service, routed.number) or _empty(namespace, service, namespace.rules)
        Withdrawals.of(namespace).apply(journal.engine)
        try:
            async for records in Reader(namespace.client, routed, journal.checkpoint.offset).until(end):
                if new := unseen_events(unpacked(records), journal.checkpoint.seen):
                    add_and_count(journal, new.events, today)
        except OutOfRange:  # the shard's owner has stored these events meanwhile, and trimmed them
            continue
        return journal


def add_and_count(journal: Journal, events: Events, today: int) -> None:
    journal.checkpoint.count(events, journal.engine.add(events, today))


def _empty(namespace: Namespace, service: Service, rules: Rules) -> Journal:
    journal = Journal(Engine(Shard(service, rules)))
    Withdrawals.of(namespace).apply(journal.engine)
    return journal


async def _unread_input(
    namespace: Namespace, settings: Settings, service: Service
) -> AsyncIterator[tuple[Routed, np.ndarray]]:
    """The events of each fetch, and the shard of each."""
    client, decoders = namespace.client, Decoders(namespace, settings)
    partitions, intakes = await namespace.input_partitions(service), namespace.progress.values(folders.intakes(service))
    starts = await starts_of(client, partitions)
    for partition, end in (await committed_ends_of(client, partitions)).items():
        intake, decoder = intakes.get(str(partition)), decoders[partition.topic]
        async for records in Reader(client, partition, max(intake.offset if intake else 0, starts[partition])).until(
            end
        ):
            await decoder.context.registry.fetch(records.values)
            fetch = Fetch(records, np.zeros(records.size, np.int64), {})
            found = accepted_events(namespace, [partition], fetch, decoder.decode(records)) if records.size else {}
            if routed := found.get(service):
                yield routed, shard_of(routed.events.subscribers, shard_count(namespace))
