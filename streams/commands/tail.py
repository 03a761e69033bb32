"""Prints an output topic."""

import asyncio
import sys

from ebbwatch.streams.kafka.admin import committed_ends_of, starts_of
from ebbwatch.streams.kafka.client import Partition
from ebbwatch.streams.kafka.reader import Reader
from ebbwatch.streams.store.erasure import ErasureFilter
from ebbwatch.streams.store.namespace import Namespace
from ebbwatch.streams.store.outputs import as_lines, not_erased

_LAST_FEW = 10


async def print_outputs(namespace: Namespace, name: str, *, from_start: bool, follow: bool) -> None:
    topic = namespace.topics.named(name)
    partitions = (await namespace.client.partitions_of([topic]))[topic]
    starts = await starts_of(namespace.client, partitions)
    ends = await committed_ends_of(namespace.client, partitions)
    erasures = ErasureFilter(namespace)

    async def show(partition: Partition) -> None:
        with namespace.client.fork() as client:
            start = starts[partition] if from_start else max(starts[partition], ends[partition] - _LAST_FEW)
            async for records in Reader(client, partition, start).until(sys.maxsize if follow else ends[partition]):
                sys.stdout.buffer.write(as_lines(not_erased(records, erasures)))
                sys.stdout.buffer.flush()

    await asyncio.gather(*map(show, partitions))
