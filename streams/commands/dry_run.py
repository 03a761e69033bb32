"""What `load --dry-run` does: add the files' events to copies of the shards, and say what that changes."""

import asyncio
import time
from collections import Counter, defaultdict
from collections.abc import AsyncIterator, Iterator
from contextlib import AsyncExitStack, asynccontextmanager

import numpy as np
import polars as pl

from ebbwatch.models.calendar import date_of, day_at
from ebbwatch.models.engine.checkpoint import Checkpoint
from ebbwatch.models.engine.journal import Journal
from ebbwatch.models.events.batch import Events
from ebbwatch.models.events.kinds import Service
from ebbwatch.models.state.churn import NO_DAY
from ebbwatch.streams.commands.load import by_input, settings_in
from ebbwatch.streams.commands.load_counts import in_words, outcomes_of
from ebbwatch.streams.commands.shard_copies import add_and_count, caught_up_shards, shard_count
from ebbwatch.streams.inputs import EventReader, open_inputs
from ebbwatch.streams.inputs.decoding import Decoder
from ebbwatch.streams.inputs.load_header import as_loaded
from ebbwatch.streams.inputs.reader import Readers
from ebbwatch.streams.inputs.source_set import SourceSet
from ebbwatch.streams.kafka.client import Client
from ebbwatch.streams.settings import Settings
from ebbwatch.streams.store.load_history import next_load_id
from ebbwatch.streams.store.loading import day_to_close
from ebbwatch.streams.store.namespace import Namespace, NoNamespace, existing_namespace
from ebbwatch.streams.store.progress import as_of_day
from ebbwatch.streams.store.routed import spread
from ebbwatch.streams.store.sources import context_of, stored_catalogue

_NO_PROFILE = "no profile"

ByShard = dict[int, list[Events]]


async def dry_run(settings: Settings, as_of: int | None) -> list[str]:
    """Returns the lines of the summary. It keeps the files' events in memory, and one shard at a time."""
    async with _namespace_if_any(settings) as namespace:
        settings, load = await settings_in(namespace, settings), next_load_id(namespace)
        day, lines = day_to_close(as_of, settings.timezone), []
        with open_inputs(settings, settings.timezone) as readers:
            events = await asyncio.to_thread(_spread, namespace, settings, readers, load)
        for reader in by_input(readers).values():
            lines += [*reader.notes, *(f"Would reject {n:,}: {cause}" for cause, n in reader.rejected.most_common())]
        for service in Service:
            closing = day if day and (service in readers or not readers) else NO_DAY
            has_statuses = as_of_day(namespace, service) != NO_DAY
            if service in readers or closing != NO_DAY or (has_statuses and service in events):
                lines += await _effect(namespace, settings, service, events[service], load, closing)
    return [*lines, "This was a dry run: nothing was sent."]


@asynccontextmanager
async def _namespace_if_any(settings: Settings) -> AsyncIterator[Namespace]:
    """One that does not exist is not made, and reads as empty."""
    async with AsyncExitStack() as stack:
        try:
            namespace = await stack.enter_async_context(existing_namespace(settings))
        except NoNamespace:
            namespace = Namespace(stack.enter_context(Client(settings)), settings.namespace)
        yield namespace


def _spread(namespace: Namespace, settings: Settings, readers: Readers, load: int) -> dict[Service, ByShard]:
    events: dict[Service, ByShard] = defaultdict(lambda: defaultdict(list))
    for name, reader in by_input(readers).items():
        for service, batch in _as_read(namespace, settings, name, reader):
            for shard, rows in spread(batch.subscribers, np.arange(len(batch)), shard_count(namespace)):
                events[service][shard].append(batch.take(rows).in_load(load))
    return events


def _as_read(
    namespace: Namespace, settings: Settings, name: str, reader: EventReader
) -> Iterator[tuple[Service, Events]]:
    """The events that a worker would make of the records that a load would send."""
    sources = SourceSet({name: [name]})
    decoder = Decoder(name, sources, context_of(namespace, sources, settings, stored_catalogue(namespace)))
    for keys, values, _ in reader.records():
        causes, _, found = decoder.decode(as_loaded(keys, values))
        for service, events, places in found:
            yield service, events.take(np.flatnonzero(causes[places] == 0))


async def _effect(
    namespace: Namespace, settings: Settings, service: Service, events: ByShard, load: int, closing: int
) -> list[str]:
    today, moves, checkpoints = day_at(time.time(), settings.timezone), Counter[tuple[str, str]](), list[Checkpoint]()
    async for journal in caught_up_shards(namespace, settings, service, today):
        journal.engine.shard.close(as_of_day(namespace, service))
        moves += await asyncio.to_thread(_status_moves, journal, events.pop(len(checkpoints), []), closing, today)
        checkpoints.append(journal.checkpoint)
    lines = [f"{service}: {in_words(outcomes_of(load, checkpoints))}."]
    if (day := max(closing, as_of_day(namespace, service))) == NO_DAY:
        return [*lines, "  No day is closed, so nobody has a status yet. Give --as-of DAY to see them."]
    lines.append(f"  {moves.total():,} statuses would change, as of {date_of(day)}{':' if moves else '.'}")
    return lines + [f"  {count:>9,}  {before} -> {after}" for (before, after), count in moves.most_common()]


def _status_moves(journal: Journal, batches: list[Events], closing: int, today: int) -> Counter[tuple[str, str]]:
    shard = journal.engine.shard
    before = shard.profiles().select("subscriber_id", before="status")
    for events in batches:
        add_and_count(journal, events, today)
    shard.close(closing)
    both = before.join(shard.profiles().select("subscriber_id", after="status"), "subscriber_id", "full")
    moves = both.select("before", "after").fill_null(_NO_PROFILE).filter(pl.col("before") != pl.col("after"))
    return Counter({(old, new): count for old, new, count in moves.group_by(pl.all()).len().sort(pl.all()).iter_rows()})
