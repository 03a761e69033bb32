"""Before a month closes, the leader asks every shard how many of its regular subscribers were silent in it."""

import asyncio
import uuid

import numpy as np

from ebbwatch.models.clock.regulars import Months, RegularCounts, regulars_of
from ebbwatch.models.engine.journal import Journal
from ebbwatch.models.events.kinds import Service
from ebbwatch.streams.kafka.admin import ends_of
from ebbwatch.streams.store import folders
from ebbwatch.streams.store.namespace import Namespace
from ebbwatch.streams.store.progress import last_broadcast
from ebbwatch.streams.store.records import RegularsAnswer, RegularsQuery
from ebbwatch.streams.worker.leader_task import Post


async def ask_shards(namespace: Namespace, service: Service, months: Months, post: Post) -> RegularCounts:
    """The counts of all that has been routed by now. The shards are asked again only if something has changed."""
    ends = [*(await ends_of(namespace.client, namespace.routed_partitions(service))).values()]
    key, about = folders.REGULARS_QUERIES[service], (months, ends, last_broadcast(namespace, service))
    query = namespace.control.get(key)
    if query is None or (query.months, query.routed_ends, query.broadcast_offset) != about:
        query = RegularsQuery(uuid.uuid4().hex, *about)
        await post({key: query}, {})
    while True:
        answers = [
            each for each in namespace.progress.values(folders.regulars(service)).values() if each.id == query.id
        ]
        if len(answers) == namespace.shards:
            break
        await namespace.progress.moved(timeout_seconds=1)
    totals: RegularCounts = {}
    for group, counts in (pair for answer in answers for pair in answer.counts.items()):
        totals[group] = np.array(counts) + totals.get(group, 0)
    return totals


class RegularsCounter:
    """A shard's side. An answer changes no state, so it needs no transaction."""

    def __init__(self, namespace: Namespace, service: Service, number: int, journal: Journal) -> None:
        self._namespace, self._number, self._journal = namespace, number, journal
        self._query_key, self._key = folders.REGULARS_QUERIES[service], folders.regulars(service)[number]
        answer = namespace.progress.get(self._key)
        self._answered = answer and answer.id

    async def answer_if_asked(self) -> None:
        query, checkpoint = self._namespace.control.get(self._query_key), self._journal.checkpoint
        if query is None or query.id == self._answered:
            return
        if (
            checkpoint.offset >= query.routed_ends[self._number]
            and checkpoint.broadcast_offset >= query.broadcast_offset
        ):
            counts = await asyncio.to_thread(regulars_of, self._journal.engine.shard, query.months)
            answer = RegularsAnswer(query.id, {group: table.tolist() for group, table in counts.items()})
            await self._namespace.progress.put({self._key: answer})
            self._answered = query.id
