"""Rejected records: key and value byte for byte, with cause and origin in headers."""

from collections.abc import AsyncIterator, Iterator
from itertools import compress
from typing import NamedTuple

import numpy as np
import polars as pl

from ebbwatch.models.events.causes import Cause
from ebbwatch.models.events.ids import normalized_ids
from ebbwatch.models.events.text import Text
from ebbwatch.models.sql import Expression
from ebbwatch.models.sql.values import as_spans
from ebbwatch.streams.codecs.changes import ChangeReader
from ebbwatch.streams.codecs.connect import read_json
from ebbwatch.streams.kafka.admin import MOST_BATCH_BYTES, ends_of
from ebbwatch.streams.kafka.batch_reader import Records
from ebbwatch.streams.kafka.batch_writer import Batch, Column, write_batches
from ebbwatch.streams.kafka.client import Partition
from ebbwatch.streams.kafka.reader import read_topic
from ebbwatch.streams.store.erasure import ErasureFilter
from ebbwatch.streams.store.namespace import Namespace

_MESSAGES = Text.of(map({cause.value: cause.message for cause in Cause}.get, range(max(Cause) + 1)))  # by number
_HEADER_ROOM = 700


class DeadLetter(NamedTuple):
    key: bytes | None
    value: bytes | None
    headers: dict[str, str]

    @property
    def origin(self) -> tuple[str, str]:
        """A file and line, or a partition and offset."""
        headers = self.headers
        if "origin_file" in headers:
            return headers["origin_file"], headers["origin_line"]
        return f"{headers.get('origin_topic')}[{headers.get('origin_partition')}]", headers.get("origin_offset", "")

    @property
    def text(self) -> str:
        return (self.value or b"").decode(errors="backslashreplace")


def dead_letter_batches(origin: Partition, records: Records, causes: np.ndarray, limit: int) -> Iterator[Batch]:
    rows = np.flatnonzero(causes)
    headers: dict[str, Column] = {
        "cause": _MESSAGES.take(causes[rows]),
        "origin_topic": origin.topic.encode(),
        "origin_partition": str(origin.number).encode(),
        "origin_offset": Text.from_series(pl.Series(records.offsets[rows])),
        "origin_timestamp": Text.from_series(pl.Series(records.milliseconds[rows])),
    }
    return _batches(records.keys.take(rows), records.values.take(rows), headers, limit)


def rejected_row_batches(rows: pl.DataFrame, limit: int) -> Iterator[Batch]:
    """From the columns of `rejected.csv`."""
    file, line, cause, row = map(Text.from_series, rows.iter_columns())
    return _batches(Text.of([None] * len(row)), row, {"cause": cause, "origin_file": file, "origin_line": line}, limit)


async def read_dead_letters(namespace: Namespace) -> AsyncIterator[DeadLetter]:
    """Those that are there now, and none that come meanwhile: a copy that `resend` sends may be rejected again."""
    client, topic, erasures = namespace.client, namespace.topics.dead_letters, ErasureFilter(namespace)
    ends = await ends_of(client, (await client.partitions_of([topic]))[topic])
    async for partition, records in read_topic(client, topic):
        letters = [_letter(records, index) for index in range(records.size)]
        for letter in compress(
            letters, (records.offsets < ends[partition]) & ~_erased(namespace, erasures, records, letters)
        ):
            yield letter


def _letter(records: Records, index: int) -> DeadLetter:
    headers = {name: value.decode(errors="replace") for name, value in records.headers(index).items()}
    return DeadLetter(records.key(index), records.value(index), headers)


def _erased(namespace: Namespace, erasures: ErasureFilter, records: Records, letters: list[DeadLetter]) -> np.ndarray:
    """Which came before an erasure, and have its subscriber as key, or in JSON where a source would find it."""
    stamps = (letter.headers.get("origin_timestamp", "") for letter in letters)
    arrivals = np.array([int(stamp) // 1000 if stamp.isdecimal() else 0 for stamp in stamps], np.int64)
    keys = Text.of((letter.key or b"").decode(errors="replace") for letter in letters)
    hidden = erasures.hides(normalized_ids(keys, namespace.ids), arrivals)
    for sql in {
        "subscriber_id",
        *filter(None, (source.set.get("subscriber_id") for source in namespace.sources.all())),
    }:
        expression = Expression(sql)
        wanted = {column: column for column in expression.columns}
        scanned, rows, _ = ChangeReader(read_json).rows(records.values, wanted, records.offsets)
        named = as_spans(expression.evaluate(scanned.columns, len(rows)).values)
        hidden[rows[erasures.hides(normalized_ids(named, namespace.ids), arrivals[rows])]] = True
    return hidden


def _batches(keys: Text, values: Text, headers: dict[str, Column], limit: int) -> Iterator[Batch]:
    """A record too large for the topic is cut to fit. The `size` header then exceeds its length."""
    headers["size"] = Text.from_series(pl.Series(values.sizes()))
    room = max(limit - _HEADER_ROOM, 0)
    keys = _cut(keys, room // 2)
    values = _cut(values, room - keys.sizes())
    return map(Batch.compressed, write_batches(keys, values, headers, min(limit, MOST_BATCH_BYTES)))


def _cut(text: Text, most: int | np.ndarray) -> Text:
    return Text(text.data, text.starts, np.minimum(text.ends, text.starts + most))
