"""Reads Kafka's record batches (message format 2) into columns, with no Python object per record."""

from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from aiokafka.record.util import decode_varint
from fastcrc.crc32 import iscsi as crc32c

from ebbwatch.models.compiled import inlined, kernel, load_byte
from ebbwatch.models.errors import EbbwatchError
from ebbwatch.models.events.text import Text
from ebbwatch.streams.kafka.inflating import SNAPPY, inflate

HEADER = np.dtype(
    [
        ("base_offset", ">i8"),
        ("length", ">i4"),
        ("leader_epoch", ">i4"),
        ("magic", "i1"),
        ("crc", ">u4"),
        ("attributes", ">i2"),
        ("last_offset_delta", ">i4"),
        ("first_timestamp", ">i8"),
        ("max_timestamp", ">i8"),
        ("producer_id", ">i8"),
        ("producer_epoch", ">i2"),
        ("base_sequence", ">i4"),
        ("count", ">i4"),
    ]
)
LENGTH_END, CRC_END = 12, 21
CODEC, APPEND_TIME, TRANSACTIONAL, CONTROL = 7, 8, 16, 32
MOST_BYTES, MOST_RECORDS = 16 << 20, 250_000
"""One read stops at either, so that memory does not depend on the compression ratio."""

_SMALL_BYTES = 2048
_OFFSET, _TIME, _KEY, _VALUE, _HEADERS, _COLUMNS = 0, 1, 2, 4, 6, 8


class Records(NamedTuple):
    """A null key or value is an empty span that starts at -1."""

    offsets: np.ndarray
    milliseconds: np.ndarray
    keys: Text
    values: Text
    packed_headers: Text
    next_offset: int  # past markers and aborted records too
    is_unreadable: bool = False  # if so, the one record's value is a whole batch that could not be inflated

    @property
    def size(self) -> int:
        return len(self.offsets)

    def key(self, index: int) -> bytes | None:
        return None if self.keys.starts[index] < 0 else self.keys[index]

    def value(self, index: int) -> bytes | None:
        return None if self.values.starts[index] < 0 else self.values[index]

    def headers(self, index: int) -> dict[str, bytes]:
        packed, parts = bytearray(self.packed_headers[index]), []
        count, at = decode_varint(packed, 0)
        for _ in range(2 * count):
            size, at = decode_varint(packed, at)
            parts.append(bytes(packed[at : (at := at + max(size, 0))]))
        return {name.decode(errors="replace"): value for name, value in zip(parts[::2], parts[1::2], strict=True)}


def read_batches(fetched: bytes, offset: int, aborted: Sequence[tuple[int, int]] = ()) -> Records:
    """The committed records from `offset` on. `aborted` has producers, each with a transaction's first offset."""
    data = np.frombuffer(fetched, np.uint8)
    bounds = np.empty(len(data) // HEADER.itemsize + 2, np.int64)
    raw_headers = np.empty((len(bounds), HEADER.itemsize), np.uint8)
    found = _find_batches(data, bounds, raw_headers)
    headers, bounds = raw_headers[:found].view(HEADER)[:, 0], bounds[: found + 1]
    _verify(fetched, headers, bounds, offset)

    ends = headers["base_offset"] + headers["last_offset_delta"] + 1
    wanted = np.flatnonzero(_committed(headers, aborted) & (headers["count"] > 0) & (ends > offset))
    spans = np.array([bounds[wanted] + HEADER.itemsize, bounds[wanted + 1]])
    codecs = headers["attributes"][wanted] & CODEC
    if codecs.any():
        data, spans = _inflated(fetched, spans, codecs)
    if not (read := spans.shape[1]) and len(wanted):
        return _unreadable(fetched[bounds[wanted[0]] : bounds[wanted[0] + 1]], headers[wanted[0]])
    if read < len(wanted):
        ends = ends[: wanted[read]]
    return _records(data, spans, headers.take(wanted[:read]), offset, int(ends.max(initial=offset)))


def _records(data: np.ndarray, spans: np.ndarray, headers: np.ndarray, offset: int, end: int) -> Records:
    appended = headers["attributes"] & APPEND_TIME != 0
    times = np.where(appended, headers["max_timestamp"], headers["first_timestamp"])
    batches = np.array([*spans, headers["count"], headers["base_offset"], times, ~appended], np.int64)
    columns = np.empty((_COLUMNS, min(int(headers["count"].sum()), MOST_RECORDS)), np.int64)
    if (rows := _split(data, batches, offset, columns)) < 0:
        raise EbbwatchError(f"a record batch near offset {offset} does not hold the records that it announces")
    end = int(columns[_OFFSET, -1]) + 1 if rows == MOST_RECORDS else end
    keys, values, packed = (Text(data, columns[at, :rows], columns[at + 1, :rows]) for at in (_KEY, _VALUE, _HEADERS))
    return Records(columns[_OFFSET, :rows], columns[_TIME, :rows], keys, values, packed, end)


def _unreadable(batch: bytes, header: np.void) -> Records:
    last, no_headers = int(header["base_offset"]) + int(header["last_offset_delta"]), Text.of([b"\0"])
    offsets, times = np.array([last]), np.array([int(header["max_timestamp"])])
    return Records(offsets, times, Text.of([None]), Text.of([batch]), no_headers, last + 1, is_unreadable=True)


def _verify(fetched: bytes, headers: np.ndarray, bounds: np.ndarray, offset: int) -> None:
    if (headers["magic"] != 2).any():
        raise EbbwatchError(f"records near offset {offset} are in a format older than Kafka 0.11")
    view = memoryview(fetched)
    sums = [
        crc32c(view[start:end])
        for start, end in zip((bounds[:-1] + CRC_END).tolist(), bounds[1:].tolist(), strict=True)
    ]
    if sums != headers["crc"].tolist():
        raise EbbwatchError(f"a record batch near offset {offset} fails its checksum")


def _committed(headers: np.ndarray, aborted: Sequence[tuple[int, int]]) -> np.ndarray:
    """Which batches hold data that was not aborted. A transaction runs up to its producer's next marker."""
    markers = headers["attributes"] & CONTROL != 0
    keep = ~markers
    for producer, first_offset in aborted:
        for at in np.flatnonzero((headers["producer_id"] == producer) & (headers["base_offset"] >= first_offset)):
            if markers[at]:
                break
            keep[at] &= not headers["attributes"][at] & TRANSACTIONAL
    return keep


def _inflated(fetched: bytes, spans: np.ndarray, codecs: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The records of the first batches, up to one that cannot be inflated, and each batch's span in them.

    Small neighbours go to the codec together, since every codec but snappy reads frames in a row. They share an end,
    and all but the first start at -1, which means after the one before.
    """
    joins = (np.diff(spans[0] // _SMALL_BYTES) == 0) & (np.diff(codecs) == 0) & (codecs[1:] != SNAPPY)
    firsts = np.flatnonzero(np.concatenate([[True], ~joins, [True]])).tolist()
    frames = [fetched[start:end] for start, end in spans.T.tolist()]
    bodies, inflated, total, read = [np.empty(0, np.uint8)], np.full_like(spans, -1), 0, 0
    for first, last in pairwise(firsts):
        if total > MOST_BYTES or (body := inflate(int(codecs[first]), b"".join(frames[first:last]))) is None:
            break
        bodies.append(body)
        inflated[0, first], inflated[1, first:last] = total, total + len(body)
        total, read = total + len(body), last
    if not read and firsts[1] > 1:  # the first batch may be sound, and a neighbour at fault
        return _inflated(fetched, spans[:, :1], codecs[:1])
    return bodies[1] if len(bodies) == 2 else np.concatenate(bodies), inflated[:, :read]


@kernel
def _find_batches(data: np.ndarray, bounds: np.ndarray, headers: np.ndarray) -> int:
    """A fetch may end in part of a batch, which is left out."""
    found, at = 0, 0
    bounds[0] = 0
    while at + headers.shape[1] <= len(data):
        length = 0
        for place in range(at + LENGTH_END - 4, at + LENGTH_END):
            length = length << 8 | load_byte(data, place)
        if at + LENGTH_END + length > len(data):
            break
        for place in range(headers.shape[1]):
            headers[found, place] = load_byte(data, at + place)
        found, at = found + 1, at + max(LENGTH_END + length, headers.shape[1])
        bounds[found] = at
    return found


@inlined
def _varint(data: np.ndarray, at: int, end: int) -> tuple[int, int]:
    """The number, and the place after it. That place is past `end` if the number does not end in time."""
    value, shift = 0, 0
    while at < end and shift < 64:
        byte = load_byte(data, at)
        value, shift, at = value | (byte & 127) << shift, shift + 7, at + 1
        if byte < 128:
            return (value >> 1) ^ -(value & 1), at
    return 0, end + 1


@kernel
def _split(data: np.ndarray, batches: np.ndarray, first_offset: int, columns: np.ndarray) -> int:
    """Returns the number of rows filled, or -1 if a length points outside its record or batch.

    `batches` has a row each for start, end, count, base offset, base time, and whether records' time deltas apply.
    """
    row, at = 0, 0
    for batch in range(batches.shape[1]):
        at = batches[0, batch] if batches[0, batch] >= 0 else at
        for _ in range(batches[2, batch]):
            if row == columns.shape[1]:
                return row
            length, at = _varint(data, at, batches[1, batch])
            if not 0 < length <= batches[1, batch] - at:
                return -1
            end = at + length
            time_delta, at = _varint(data, at + 1, end)
            offset_delta, at = _varint(data, at, end)
            columns[_OFFSET, row] = batches[3, batch] + offset_delta
            columns[_TIME, row] = batches[4, batch] + time_delta * batches[5, batch]
            for column in (_KEY, _VALUE):
                size, at = _varint(data, at, end)
                if max(size, 0) >= end - at:
                    return -1
                columns[column, row] = at if size >= 0 else -1
                at += max(size, 0)
                columns[column + 1, row] = at if size >= 0 else -1
            columns[_HEADERS, row], columns[_HEADERS + 1, row], at = at, end, end
            row += columns[_OFFSET, row] >= first_offset
    return row
