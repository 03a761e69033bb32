"""What `load` does: check the files whole, send their events, and ask for a close."""

import asyncio
import os
import tempfile
from collections.abc import Iterator
from itertools import chain
from pathlib import Path
from typing import NamedTuple

import polars as pl

from ebbwatch.models.calendar import LAST_DAY, date_of
from ebbwatch.models.clock.requests import ClockRequest, CloseByHand
from ebbwatch.models.events.kinds import Service
from ebbwatch.models.rules import Rules
from ebbwatch.models.state.churn import NO_DAY
from ebbwatch.streams.commands.load_counts import counts_after, in_words
from ebbwatch.streams.commands.progress_bar import progress_bar
from ebbwatch.streams.inputs import EventReader, open_inputs
from ebbwatch.streams.inputs.layout import ACCOUNTS
from ebbwatch.streams.inputs.reader import Readers
from ebbwatch.streams.kafka.admin import batch_limits
from ebbwatch.streams.kafka.batch_writer import Batch
from ebbwatch.streams.kafka.client import Partition
from ebbwatch.streams.kafka.writer import write
from ebbwatch.streams.settings import Settings
from ebbwatch.streams.store import folders
from ebbwatch.streams.store.counts import held_because
from ebbwatch.streams.store.dead_letters import rejected_row_batches
from ebbwatch.streams.store.load_history import new_load
from ebbwatch.streams.store.loading import Sender, day_to_close, requests_for, shown_names
from ebbwatch.streams.store.namespace import Namespace, made_namespace
from ebbwatch.streams.store.progress import as_of_day, once_workers
from ebbwatch.streams.store.records import ClockProgress, PastLoad


async def load_files(settings: Settings, as_of: int | None) -> list[str]:
    """Returns the lines of the summary."""
    async with made_namespace(settings) as namespace:
        if "ids" in settings.model_fields_set:
            await namespace.fix_ids(settings)
        settings = await settings_in(namespace, settings)
        day = day_to_close(as_of, settings.timezone)
        if settings.inputs:
            return await _load(namespace, settings, day)
        if day is None:
            return [f"Namespace {namespace.name} has its topics."]
        lines = _about_close(namespace, list(Service), day)
        await namespace.control.put(requests_for(Service, ClockRequest(day)))
        return lines + await _holds_on_close(namespace, list(Service))


async def settings_in(namespace: Namespace, settings: Settings) -> Settings:
    """With what the namespace has fixed. A given setting that differs from that is refused."""
    if namespace.has_rules:
        namespace.require_rules(settings, Rules.model_fields)
        await namespace.fix_ids(settings)
        settings = settings.model_copy(update={"timezone": namespace.rules.timezone})
    if "ids" in settings.model_fields_set or settings.ids == namespace.ids:
        return settings  # a default must stay one, so that the reader still asks about ids in two spellings
    return settings.model_copy(update={"ids": namespace.ids})


def by_input(readers: Readers) -> dict[str, EventReader]:
    """By service, and under `accounts`."""
    accounts = {ACCOUNTS: readers.accounts} if readers.accounts else {}
    return {service.value: reader for service, reader in readers.items()} | accounts


async def _load(namespace: Namespace, settings: Settings, day: int | None) -> list[str]:
    with tempfile.TemporaryDirectory(prefix="ebbwatch-") as scratch:
        rejected = Path(scratch, "rejected.csv")
        with open_inputs(settings, settings.timezone, rejected) as readers:
            checked = {name: await asyncio.to_thread(_check, reader) for name, reader in by_input(readers).items()}
            services = [service for service in Service if service in readers]
            closing = [] if day is None else _about_close(namespace, services or list(Service), day)
            inputs = _inputs(settings, sum(each.digest for each in checked.values()))
            closed = {service.value: as_of_day(namespace, service) for service in Service}
            record = PastLoad(shown_names(inputs), {name: each.rows for name, each in checked.items()}, closed)
            async with new_load(namespace, inputs, record, day, services or list(Service)) as load:
                sent = [await _send(namespace, name, reader, load) for name, reader in by_input(readers).items()]
                await _send_rejected(namespace, rejected)
    counting = asyncio.gather(*(_counts_line(namespace, settings, service, load) for service in services))
    counts, holds = await asyncio.gather(counting, _holds_on_close(namespace, services or list(Service)))
    return [*chain(*sent), *counts, *closing, *holds, f"This was load {load}. `ebbwatch unload {load}` takes it back."]


async def _counts_line(namespace: Namespace, settings: Settings, service: Service, load: int) -> str:
    if counts := await counts_after(namespace, settings, service, load):
        return f"{service}: {in_words(counts)}."
    return f"{service}: the workers have yet to read it all. `ebbwatch loads` then shows what it added and changed."


class _Content(NamedTuple):
    rows: int
    digest: int


def _check(reader: EventReader) -> _Content:
    """Read everything once, so that whatever would stop the command does so before any row is sent."""
    rows = digest = 0
    for chunk in reader.chunks():
        rows += len(chunk.lines)
        for events in (chunk.accounts.of(each)[0] for each in Service) if chunk.accounts else [chunk.events]:
            digest += int((events.subscribers.hashes() * events.records["second"]).sum())
    return _Content(rows, digest)


def _inputs(settings: Settings, digest: int) -> list[str]:
    """What identifies a load, so that only the same one lifts its hold. A pipe is known by its content."""
    paths = [str(path) for path in settings.inputs]
    piped = f"{digest % 2**64:x}/standard input"
    return [os.path.abspath(path) if _is_stored(path) else piped for path in paths]


def _is_stored(path: str) -> bool:
    return path != "-" and not path.startswith("/dev/") and not Path(path).is_fifo()


def _about_close(namespace: Namespace, services: list[Service], day: int) -> list[str]:
    lines = [f"Asked the workers to close {' and '.join(services)} through {date_of(day)}."]
    for service in services:
        pending = CloseByHand.among(namespace.control.values(folders.requests(service)), LAST_DAY).day
        if pending not in (NO_DAY, day):
            lines.append(f"That replaces the close of {service} through {date_of(pending)}, which was still pending.")
        if (closed := as_of_day(namespace, service)) > day:
            lines.append(f"{service} is already closed through {date_of(closed)}, and a clock never goes back.")
    return lines


async def _holds_on_close(namespace: Namespace, services: list[Service]) -> list[str]:
    """Why a close by hand stays pending, if the workers are there to say so."""

    def pending(service: Service) -> str:
        return CloseByHand.among(namespace.control.values(folders.requests(service)), LAST_DAY).name

    def is_judged(service: Service) -> bool:
        return pending(service) in ("", *namespace.progress.get(folders.CLOCKS[service], ClockProgress()).requests)

    await namespace.control.sync()
    if not await once_workers(namespace, lambda: all(map(is_judged, services))):
        return []
    await namespace.control.sync()
    return [
        f"{each} is held: {reason}" for each in filter(pending, services) for reason in held_because(namespace, each)
    ]


async def _send(namespace: Namespace, name: str, reader: EventReader, load: int) -> list[str]:
    topic = namespace.topics.accounts if name == ACCOUNTS else namespace.topics.input(Service(name))
    with namespace.client.fork() as client, progress_bar(f"Loading {name}", reader.size) as reached:
        client.patience_seconds = 30
        sender, events = await Sender.to(topic, client, load), 0

        def encoded() -> Iterator[dict[Partition, list[Batch]]]:
            nonlocal events
            for keys, values, chunk in reader.records():
                yield sender.encode(keys, values)
                events += len(keys)
                reached(chunk.position)

        chunks = encoded()
        batches = await asyncio.to_thread(next, chunks, None)
        while batches is not None:
            batches, _ = await asyncio.gather(asyncio.to_thread(next, chunks, None), sender.send(batches))
    return [
        *reader.notes,
        f"Sent {events:,} {'records' if name == ACCOUNTS else 'events'} to {topic}.",
        *(
            f"Rejected {count:,} to {namespace.topics.dead_letters}: {cause}"
            for cause, count in reader.rejected.most_common()
        ),
    ]


async def _send_rejected(namespace: Namespace, rejected: Path) -> None:
    topic = namespace.topics.dead_letters
    limit = (await batch_limits(namespace.client, [topic]))[topic]
    for rows in pl.scan_csv(rejected, infer_schema=False).collect_batches():
        await write(namespace.client, {Partition(topic, 0): rejected_row_batches(rows, limit)})
