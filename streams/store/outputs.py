"""Outputs as Kafka records: JSON values, keyed by subscriber, with CloudEvents headers in binary mode."""

import io
from collections.abc import AsyncIterator, Iterator
from datetime import UTC, datetime
from functools import partial
from typing import Any

import numpy as np
import orjson
import polars as pl

from ebbwatch.models.engine.rows import OutputRows
from ebbwatch.models.events.text import Text
from ebbwatch.models.messages import column_types
from ebbwatch.streams.kafka.batch_reader import Records
from ebbwatch.streams.kafka.batch_writer import Batch, batches_of, write_batches
from ebbwatch.streams.kafka.reader import read_topic
from ebbwatch.streams.store.erasure import ErasureFilter
from ebbwatch.streams.store.namespace import Namespace

_SLICE_ROWS = 10_000
_FEW_ROWS = 30  # are quicker written one by one


def output_batches(outputs: list[OutputRows], source: str, topic_name: str, limit: int) -> Iterator[Batch]:
    """`ce_type` is `ebbwatch.`, the topic's name in the singular, and the output's `type` if it has one."""
    kind = f"ebbwatch.{topic_name.removesuffix('s')}"
    headers = partial(_headers, source.encode(), datetime.now(UTC).isoformat(timespec="milliseconds").encode())
    if sum(map(len, outputs)) <= _FEW_ROWS:
        records = []
        for row in (row for output in outputs for row in output.dicts()):
            subscriber, own_kind = row["subscriber_id"].encode(), f"{kind}.{row['type']}" if "type" in row else kind
            records.append((subscriber, orjson.dumps(row), headers(row["id"].encode(), own_kind.encode(), subscriber)))
        yield from map(Batch.compressed, batches_of(records, limit))
        return
    for rows in (rows for output in outputs for rows in output.slices(_SLICE_ROWS)):
        subscribers, kinds = (
            rows.text("subscriber_id"),
            rows.text("type", f"{kind}.") if "type" in rows else kind.encode(),
        )
        own = headers(rows.text("id"), kinds, subscribers)
        yield from map(Batch.compressed, write_batches(subscribers, rows.json(), own, limit))


def _headers(source: bytes, now: bytes, ids: Any, kinds: Any, subscribers: Any) -> dict[str, Any]:
    """Of one record, or as columns."""
    return {
        "content-type": b"application/json",
        "ce_specversion": b"1.0",
        "ce_id": ids,
        "ce_source": source,
        "ce_type": kinds,
        "ce_subject": subscribers,
        "ce_time": now,
    }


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
