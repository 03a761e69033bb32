"""What `load` does: check the files whole, send their events, and ask for a close."""

import asyncio
import os
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

import polars as pl

from ebbwatch.models.calendar import date_of, day_at
from ebbwatch.models.errors import InputError
from ebbwatch.models.events.kinds import Service
from ebbwatch.models.rules import Rules
from ebbwatch.streams.commands.progress_bar import progress_bar
from ebbwatch.streams.inputs import Reader, open_inputs
from ebbwatch.streams.kafka.admin import batch_limits
from ebbwatch.streams.kafka.batch_writer import Batch
from ebbwatch.streams.kafka.client import Partition
from ebbwatch.streams.kafka.writer import write
from ebbwatch.streams.settings import Settings
from ebbwatch.streams.store.compacted_table import Changes
from ebbwatch.streams.store.dead_letters import rejected_row_batches
from ebbwatch.streams.store.loading import Sender, clock_held, requests_for
from ebbwatch.streams.store.namespace import Namespace, made_namespace
from ebbwatch.streams.store.progress import as_of_day
from ebbwatch.streams.store.records import ClockRequest


async def load_files(settings: Settings, as_of: int | None) -> list[str]:
    """Returns the lines of the summary."""
    async with made_namespace(settings) as namespace:
        if namespace.has_rules:
            namespace.require_rules(settings, Rules.model_fields)
        timezone = namespace.rules.timezone if namespace.has_rules else settings.timezone
        close, closing = _close_request(namespace, as_of, timezone)
        if not (settings.rentals or settings.usage):
            await namespace.control.put(close)
            return closing or [f"Namespace {namespace.name} has its topics."]
        with tempfile.TemporaryDirectory(prefix="ebbwatch-") as scratch:
            rejected = Path(scratch, "rejected.csv")
            with open_inputs(settings, timezone, rejected) as readers:
                for reader in readers.values():
                    await asyncio.to_thread(reader.verify)
                paths = [os.path.abspath(str(path)) for path in (*settings.rentals, *settings.usage)]
                async with clock_held(namespace, paths, close):
                    sent = [await _send(namespace, service, reader) for service, reader in readers.items()]
                    await _send_rejected(namespace, rejected)
    return [line for lines in sent for line in lines] + closing


def _close_request(namespace: Namespace, as_of: int | None, timezone: str) -> tuple[Changes, list[str]]:
    if as_of is None:
        return {}, []
    today = day_at(time.time(), timezone)
    if as_of > today:
        raise InputError(f"--as-of {date_of(as_of)} is in the future; a day can close only once it has ended")
    day = min(as_of, today - 1)
    lines = [
        f"Asked the workers to close through {date_of(day)}{'' if day == as_of else ', since today has not ended'}."
    ]
    for service in Service:
        if (closed := as_of_day(namespace, service)) > day:
            lines.append(f"{service} is already closed through {date_of(closed)}, and a clock never goes back.")
    return requests_for(Service, ClockRequest(close=day)), lines


async def _send(namespace: Namespace, service: Service, reader: Reader) -> list[str]:
    with namespace.client.fork() as client, progress_bar(f"Loading {service}", reader.size) as reached:
        client.patience_seconds = 30
        sender, events = await Sender.to(namespace, service, client), 0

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
        f"Sent {events:,} events to {namespace.topics.input(service)}.",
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
