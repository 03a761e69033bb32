"""Writes columns as Kafka's record batches (message format 2), with no Python object per record."""

import struct
import time
from collections import deque
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple

import cramjam
import numpy as np
from aiokafka.record.default_records import DefaultRecordBatchBuilder
from aiokafka.record.util import encode_varint
from fastcrc.crc32 import iscsi as crc32c

from ebbwatch.models.compiled import inlined, kernel
from ebbwatch.models.events.text import Text, copy_span
from ebbwatch.streams.kafka.batch_reader import HEADER_BYTES, LENGTH_END, TRANSACTIONAL

Column = Text | bytes | None
"""A value for each record, one value for all of them, or null for all."""

_LZ4 = 3
_UP_TO_CRC, _AFTER_CRC = struct.Struct(">qiibI"), struct.Struct(">hiqqqhii")
_WORTH_COMPRESSING = 2048


class Producer(NamedTuple):
    id: int = -1
    epoch: int = -1


class Batch(NamedTuple):
    """Encoded records, still without the header that names their producer."""

    body: bytes
    records: int
    codec: int = 0

    def compressed(self) -> "Batch":
        if len(self.body) < _WORTH_COMPRESSING:
            return self
        compressor = cramjam.lz4.Compressor(level=0, content_checksum=False, block_linked=False)
        compressor.compress(self.body)
        body = bytes(compressor.finish())
        return Batch(body, self.records, _LZ4) if len(body) < len(self.body) else self

    def sealed(self, producer: Producer = Producer(), sequence: int = -1) -> bytes:  # noqa: B008
        """Stamped with the time of sending: Kafka's retention goes by that stamp."""
        now, attributes = int(time.time() * 1000), self.codec | (TRANSACTIONAL if producer.id >= 0 else 0)
        fields = (attributes, self.records - 1, now, now, *producer, sequence, self.records)
        checked = _AFTER_CRC.pack(*fields)
        length, crc = HEADER_BYTES - LENGTH_END + len(self.body), crc32c(self.body, crc32c(checked))
        return b"".join([_UP_TO_CRC.pack(0, length, -1, 2, crc), checked, self.body])


def write_batches(keys: Column, values: Text, headers: Mapping[str, Column], limit: int) -> Iterator[Batch]:
    """Batches of up to `limit` bytes, or of one record where that alone is larger."""
    columns = [keys, values, *(part for name, value in headers.items() for part in (name.encode(), value))]
    data, starts, sizes = _gathered(columns, len(values))
    largest = int(sizes.sum(axis=0).max(initial=0)) + 6 * len(columns) + 32
    out, done = np.empty(limit + largest, np.uint8), 0
    while done < len(values):
        count, size = _encode(data, starts, sizes, done, limit - HEADER_BYTES, out)
        done += count
        yield Batch(out[:size].tobytes(), count)


def batches_of(records: Iterable[tuple[bytes, bytes | None, Mapping[str, bytes]]], limit: int) -> Iterator[Batch]:
    """Like `write_batches`, for a few records, each a key, a value and headers."""
    waiting = deque(records)
    while waiting:
        builder, count = DefaultRecordBatchBuilder(2, 0, False, -1, -1, -1, limit), 0
        while waiting and builder.append(count, 0, waiting[0][0], waiting[0][1], list(waiting[0][2].items())):
            waiting.popleft()
            count += 1
        yield Batch(bytes(builder.build()[HEADER_BYTES:]), count)


def one_record(key: bytes | None, value: Sequence[bytes | np.ndarray] | None) -> Batch:
    """A batch of one record, whose value is the given pieces joined."""
    size = -1 if value is None else sum(map(len, value))
    front = b"\0\0\0" + _varint(-1 if key is None else len(key)) + (key or b"") + _varint(size)
    return Batch(b"".join([_varint(len(front) + max(size, 0) + 1), front, *(value or ()), b"\0"]), 1)  # type: ignore[list-item]


def _varint(value: int) -> bytes:
    out = bytearray()
    encode_varint(value, out.append)
    return bytes(out)


def _gathered(columns: Sequence[Column], count: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """All columns in one buffer, with each value's start and size; a null has size -1."""
    starts, sizes = np.empty((2, len(columns), count), np.int64)
    buffers, at = [], 0
    for place, column in enumerate(columns):
        if isinstance(column, Text):
            buffers.append(column.joined())
            lengths = column.sizes()
            starts[place], sizes[place] = (
                at + lengths.cumsum() - lengths,
                np.where(column.starts < 0, -1, lengths),
            )
        else:
            buffers.append(np.frombuffer(column or b"", np.uint8))
            starts[place], sizes[place] = at, -1 if column is None else len(column)
        at += len(buffers[-1])
    return np.concatenate(buffers), starts, sizes


@inlined
def _varint_size(value: int) -> int:
    size = 1
    while value >> 7 * size - 1 > 0:
        size += 1
    return size


@inlined
def _put_varint(out: np.ndarray, at: int, value: int) -> int:
    value = (value << 1) ^ (value >> 63)
    while value >= 128:
        out[at], at, value = value & 127 | 128, at + 1, value >> 7
    out[at] = value
    return at + 1


@kernel
def _encode(
    data: np.ndarray, starts: np.ndarray, sizes: np.ndarray, first: int, limit: int, out: np.ndarray
) -> tuple[int, int]:
    """Columns are the key, the value, and then each header's name and value."""
    at, headers, zero = np.int64(0), (len(sizes) - 2) // 2, np.int64(0)
    for row in range(first, sizes.shape[1]):
        length = 2 + _varint_size(row - first) + _varint_size(headers)
        for column in range(len(sizes)):
            length += _varint_size(sizes[column, row]) + max(sizes[column, row], 0)
        if row > first and at + length + 5 > limit:
            return row - first, at  # type: ignore[return-value]
        at = _put_varint(out, at, length)
        at = _put_varint(out, _put_varint(out, at, zero), zero)  # attributes and time
        at = _put_varint(out, at, row - first)
        for column in range(len(sizes)):
            at, start = _put_varint(out, at, sizes[column, row]), starts[column, row]
            at = copy_span(data, start, start + max(sizes[column, row], 0), out, at)
            if column == 1:
                at = _put_varint(out, at, headers)
    return sizes.shape[1] - first, at  # type: ignore[return-value]
