"""Outputs as Kafka records: JSON values, keyed by subscriber, with CloudEvents headers in binary mode."""

import io
from collections.abc import AsyncIterator, Iterator
from datetime import UTC, datetime

import numpy as np
import polars as pl

from ebbwatch.models.engine.rows import OutputRows
from ebbwatch.models.events.text import Text
from ebbwatch.models.messages import column_types
from ebbwatch.streams.kafka.batch_reader import Records
from ebbwatch.streams.kafka.batch_writer import Batch, Column, write_batches
from ebbwatch.streams.kafka.reader import read_topic
from ebbwatch.streams.store.erasure import ErasureFilter
from ebbwatch.streams.store.namespace import Namespace

_SLICE_ROWS = 10_000


def output_batches(outputs: list[OutputRows], source: str, topic_name: str, limit: int) -> Iterator[Batch]:
    """`ce_type` is `ebbwatch.`, the topic's name in the singular, and the output's `type` if it has one."""
    event_type = f"ebbwatch.{topic_name.removesuffix('s')}"
    now = datetime.now(UTC).isoformat(timespec="milliseconds").encode()
    for output in outputs:
        for rows in output.slices(_SLICE_ROWS):
            subscribers = rows.text("subscriber_id")
            headers: dict[str, Column] = {
                "content-type": b"application/json",
                "ce_specversion": b"1.0",
                "ce_id": rows.text("id"),
                "ce_source": source.encode(),
                "ce_type": rows.text("type", f"{event_type}.") if "type" in rows else event_type.encode(),
                "ce_subject": subscribers,
                "ce_time": now,
            }
            yield from map(Batch.compressed, write_batches(subscribers, rows.json(), headers, limit))


async def read_outputs(namespace: Namespace, topic_name: str) -> list[OutputRows]:
    schema, pieces = column_types(topic_name), output_lines(namespace, topic_name)
    return [OutputRows.of(pl.read_ndjson(io.BytesIO(lines), schema=schema)) async for lines in pieces]


async def output_lines(namespace: Namespace, topic_name: str) -> AsyncIterator[bytes]:
    """All that the topic holds and that is not erased, as pieces of JSON lines."""
    erasures = ErasureFilter(namespace)
    async for _, records in read_topic(namespace.client, namespace.topics.named(topic_name)):
        if len(values := not_erased(records, erasures)):
            yield as_lines(values)


def not_erased(records: Records, erasures: ErasureFilter) -> Text:
    """The values, less what was said of subscribers before their erasure."""
    return records.values.take(~erasures.hides(records.keys, records.milliseconds // 1000))


def as_lines(values: Text) -> bytes:
    r"""
    >>> as_lines(Text.of(["{}", "", "[1]"]))
    b'{}\n\n[1]\n'
    """
    return np.insert(values.joined(), values.sizes().cumsum(), ord("\n")).tobytes()
