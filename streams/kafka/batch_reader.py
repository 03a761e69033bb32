"""Reads Kafka's record batches (message format 2) into columns, with no Python object per record."""

from collections.abc import Callable, Sequence
from itertools import pairwise
from typing import Any, NamedTuple

import cramjam
import numpy as np
from aiokafka.codec import snappy_decode
from aiokafka.record.util import decode_varint
from fastcrc.crc32 import iscsi as crc32c

from ebbwatch.models.compiled import inlined, kernel, load_byte
from ebbwatch.models.errors import EbbwatchError
from ebbwatch.models.events.text import Text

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
MOST_BYTES = 32 << 20
"""One read stops once this much is decompressed, so that memory does not depend on the compression ratio."""

_SMALL_BYTES, _SNAPPY = 2048, 2
_DECOMPRESS: list[Callable[[bytes], Any]] = [
    bytes,
    cramjam.gzip.decompress,
    snappy_decode,
    cramjam.lz4.decompress,
    cramjam.zstd.decompress,
]
_OFFSET, _TIME, _KEY, _VALUE, _HEADERS, _COLUMNS = 0, 1, 2, 4, 6, 8


class Records(NamedTuple):
    """A null key or value is an empty span that starts at -1."""

    offsets: np.ndarray
    milliseconds: np.ndarray
    keys: Text
    values: Text
    packed_headers: Text
    next_offset: int  # past markers and aborted records too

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

    wanted = np.flatnonzero(_committed(headers, aborted) & (headers["count"] > 0))
    starts, codecs = bounds[wanted] + HEADER.itemsize, headers["attributes"][wanted] & CODEC
    if codecs.any():
        data, starts = _decompressed(fetched, starts, bounds[wanted + 1], codecs)
        if len(starts) < len(wanted):
            headers, wanted = headers[: wanted[len(starts)]], wanted[: len(starts)]
    ends = headers["base_offset"] + headers["last_offset_delta"] + 1
    return _records(data, starts, headers.take(wanted), offset, int(ends.max(initial=offset)))


def _records(data: np.ndarray, starts: np.ndarray, headers: np.ndarray, offset: int, end: int) -> Records:
    appended = headers["attributes"] & APPEND_TIME != 0
    times = np.where(appended, headers["max_timestamp"], headers["first_timestamp"])
    batches = np.array([starts, headers["count"], headers["base_offset"], times, ~appended], np.int64)
    columns = np.empty((_COLUMNS, int(headers["count"].sum())), np.int64)
    columns = columns[:, : _split(data, batches, offset, columns)]
    keys, values, packed = (Text(data, columns[at], columns[at + 1]) for at in (_KEY, _VALUE, _HEADERS))
    return Records(columns[_OFFSET], columns[_TIME], keys, values, packed, end)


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


def _decompressed(
    fetched: bytes, starts: np.ndarray, ends: np.ndarray, codecs: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The batches' records, and where each batch begins: at -1 where it follows the one before.

    Small neighbours go to the codec together, since every codec but snappy reads frames in a row.
    """
    joins = (np.diff(starts // _SMALL_BYTES) == 0) & (np.diff(codecs) == 0) & (codecs[1:] != _SNAPPY)
    firsts = np.flatnonzero(np.concatenate([[True], ~joins, [True]])).tolist()
    frames = [fetched[start:end] for start, end in zip(starts.tolist(), ends.tolist(), strict=True)]
    bodies, places, total = [], np.full(len(starts), -1), 0
    for first, last in pairwise(firsts):
        bodies.append(_DECOMPRESS[codecs[first]](b"".join(frames[first:last])))
        places[first], total = total, total + len(bodies[-1])
        if total > MOST_BYTES:
            break
    return np.frombuffer(b"".join(bodies), np.uint8), places[:last]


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
def _varint(data: np.ndarray, at: int) -> tuple[int, int]:
    value, shift = 0, 0
    while True:
        byte = load_byte(data, at)
        value, shift, at = value | (byte & 127) << shift, shift + 7, at + 1
        if byte < 128:
            return (value >> 1) ^ -(value & 1), at


@kernel
def _split(data: np.ndarray, batches: np.ndarray, first_offset: int, columns: np.ndarray) -> int:
    """The broker has checked each record's framing, and the checksum has vouched for it since."""
    row, at = 0, 0
    for batch in range(batches.shape[1]):
        at = batches[0, batch] if batches[0, batch] >= 0 else at
        for _ in range(batches[1, batch]):
            length, at = _varint(data, at)
            end = at + length
            time_delta, at = _varint(data, at + 1)
            offset_delta, at = _varint(data, at)
            columns[_OFFSET, row] = batches[2, batch] + offset_delta
            columns[_TIME, row] = batches[3, batch] + time_delta * batches[4, batch]
            for column in (_KEY, _VALUE):
                size, at = _varint(data, at)
                columns[column, row] = at if size >= 0 else -1
                at += max(size, 0)
                columns[column + 1, row] = at if size >= 0 else -1
            columns[_HEADERS, row], columns[_HEADERS + 1, row], at = at, end, end
            row += columns[_OFFSET, row] >= first_offset
    return row
