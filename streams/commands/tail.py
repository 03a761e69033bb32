"""Prints an output topic."""

import asyncio
import heapq
import sys
from collections.abc import AsyncIterator

import numpy as np

from ebbwatch.models.events.text import Text
from ebbwatch.streams.kafka.admin import committed_ends_of, starts_of
from ebbwatch.streams.kafka.client import Partition
from ebbwatch.streams.kafka.reader import Reader
from ebbwatch.streams.store.erasure import ErasureFilter
from ebbwatch.streams.store.namespace import Namespace
from ebbwatch.streams.store.outputs import as_lines

_LAST_FEW = 10

Runs = AsyncIterator[tuple[int, Text]]
"""A partition's values, in runs that were written at one time, with that time."""


async def print_outputs(namespace: Namespace, name: str, *, from_start: bool, follow: bool) -> None:
    """What the topic holds is printed in order of time, and what follows as it comes."""
    topic = namespace.topics.named(name)
    partitions = (await namespace.client.partitions_of([topic]))[topic]
    starts = await starts_of(namespace.client, partitions)
    ends = await committed_ends_of(namespace.client, partitions)
    erasures = ErasureFilter(namespace)
    if not from_start:
        starts = {each: max(starts[each], ends[each] - _LAST_FEW) for each in partitions}

    async def runs_of(partition: Partition, start: int, end: int) -> Runs:
        with namespace.client.fork() as client:
            async for records in Reader(client, partition, start).until(end):
                is_hidden = erasures.hides(records.keys, records.milliseconds // 1000)
                if len(shown := np.flatnonzero(~is_hidden & (records.offsets < end))):
                    for run in np.split(shown, 1 + np.flatnonzero(np.diff(records.milliseconds[shown]))):
                        yield int(records.milliseconds[run[0]]), records.values.take(run)

    await _print_merged([runs_of(each, starts[each], ends[each]) for each in partitions])
    if follow:
        await asyncio.gather(*(_print_merged([runs_of(each, ends[each], sys.maxsize)]) for each in partitions))


async def _print_merged(partitions: list[Runs]) -> None:
    heads = [(head[0], place, head[1]) for place, runs in enumerate(partitions) if (head := await anext(runs, None))]
    heapq.heapify(heads)
    while heads:
        _, place, values = heapq.heappop(heads)
        sys.stdout.buffer.write(as_lines(values))
        sys.stdout.buffer.flush()
        if head := await anext(partitions[place], None):
            heapq.heappush(heads, (head[0], place, head[1]))
