"""Reads Kafka's record batches (message format 2) into columns, with no Python object per record."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from aiokafka.record.util import decode_varint
from fastcrc.crc32 import iscsi as crc32c

from ebbwatch.models.compiled import inlined, kernel, load_byte
from ebbwatch.models.errors import EbbwatchError
from ebbwatch.models.events.text import Text
from ebbwatch.streams.kafka.inflating import inflate_batches

HEADER_BYTES, LENGTH_END, CRC_END = 61, 12, 21
CODEC, APPEND_TIME, TRANSACTIONAL, CONTROL = 7, 8, 16, 32
MOST_RECORDS = 250_000
"""One read stops here, so that memory does not depend on the compression ratio."""

_PLACES = ("answer", "start", "end", "body", "body_end", "wanted")
_HEADER = ("first_offset", "next_offset", "magic", "crc", "attributes", "codec", "time", "producer", "count")
_BATCH = np.dtype([(name, "i8") for name in _PLACES + _HEADER])
"""A batch's header, and where the batch and its records are in a buffer."""

_OFFSET, _TIME, _ANSWER, _KEY, _VALUE, _HEADERS, _COLUMNS = 0, 1, 2, 3, 5, 7, 9


class FetchAnswer(NamedTuple):
    """What a broker gives for one partition."""

    data: bytes
    offset: int  # the first that was asked for
    aborted: Sequence[tuple[int, int]] = ()  # producers, each with the first offset of a transaction


class Records(NamedTuple):
    """A null key or value is an empty span that starts at -1."""

    offsets: np.ndarray
    milliseconds: np.ndarray
    keys: Text
    values: Text
    packed_headers: Text
    next_offset: int  # past markers and aborted records too; of the first partition, if there are several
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


class ReadAnswers(NamedTuple):
    records: Records  # one answer's after another's
    answers: np.ndarray  # the place of each record's answer
    next_offsets: list[int]  # for each answer


def read_batches(fetched: bytes, offset: int, aborted: Sequence[tuple[int, int]] = ()) -> Records:
    """The committed records of one partition, from `offset` on."""
    return read_answers([FetchAnswer(fetched, offset, aborted)]).records


def read_answers(answers: Sequence[FetchAnswer]) -> ReadAnswers:
    """The committed records of several partitions, in one set of columns."""
    fetched = b"".join([answer.data for answer in answers])
    data, asked = np.frombuffer(fetched, np.uint8), np.array([(len(each.data), each.offset) for each in answers])
    batches, next_offsets = np.empty(len(data) // HEADER_BYTES, _BATCH), np.empty(len(answers), np.int64)
    batches = batches[: _find_batches(data, asked, batches, next_offsets)]
    _verify(fetched, batches)
    for place, answer in enumerate(answers):
        for producer, first_offset in answer.aborted:
            _leave_out_aborted(batches, place, producer, first_offset)
    wanted = batches.compress(batches["wanted"])
    data, readable = inflate_batches(fetched, wanted)
    if len(wanted) and not readable:
        return _unreadable(fetched, wanted[0], asked, next_offsets)

    columns = np.empty((_COLUMNS, min(int(wanted["count"][:readable].sum()), MOST_RECORDS)), np.int64)
    if (rows := _split(data, wanted[:readable], asked, columns)) < 0:
        near = wanted[0]["first_offset"]
        raise EbbwatchError(f"a record batch near offset {near} does not hold the records that it announces")
    if rows == MOST_RECORDS:
        _stop_at(columns[_ANSWER, -1], columns[_OFFSET, -1] + 1, asked, next_offsets)
    elif readable < len(wanted):
        _stop_at(wanted[readable]["answer"], wanted[readable]["first_offset"], asked, next_offsets)
    columns, ends = columns[:, :rows], next_offsets.tolist()
    keys, values, packed = (Text(data, columns[at], columns[at + 1]) for at in (_KEY, _VALUE, _HEADERS))
    return ReadAnswers(Records(columns[_OFFSET], columns[_TIME], keys, values, packed, ends[0]), columns[_ANSWER], ends)


def _stop_at(answer: int, offset: int, asked: np.ndarray, next_offsets: np.ndarray) -> None:
    """The rest of this answer, and all later ones, must be fetched again."""
    next_offsets[answer:] = asked[answer:, 1]
    next_offsets[answer] = max(next_offsets[answer], offset)


def _unreadable(fetched: bytes, batch: np.void, asked: np.ndarray, next_offsets: np.ndarray) -> ReadAnswers:
    _stop_at(batch["answer"], batch["next_offset"], asked, next_offsets)
    offsets, times, ends = np.array([batch["next_offset"] - 1]), np.array([batch["time"]]), next_offsets.tolist()
    whole, no_headers = Text.of([fetched[batch["start"] : batch["end"]]]), Text.of([b"\0"])
    records = Records(offsets, times, Text.of([None]), whole, no_headers, ends[0], is_unreadable=True)
    return ReadAnswers(records, np.array([batch["answer"]]), ends)


def _verify(fetched: bytes, batches: np.ndarray) -> None:
    view = memoryview(fetched)
    for start, end, offset, magic, crc in batches[["start", "end", "first_offset", "magic", "crc"]].tolist():
        if magic != 2:
            raise EbbwatchError(f"records near offset {offset} are in a format older than Kafka 0.11")
        if crc32c(view[start + CRC_END : end]) != crc:
            raise EbbwatchError(f"a record batch near offset {offset} fails its checksum")


def _leave_out_aborted(batches: np.ndarray, answer: int, producer: int, first_offset: int) -> None:
    """A transaction runs up to its producer's next marker."""
    is_own = (batches["answer"] == answer) & (batches["producer"] == producer)
    for batch in map(batches.__getitem__, np.flatnonzero(is_own & (batches["first_offset"] >= first_offset))):
        if batch["attributes"] & CONTROL:
            break
        batch["wanted"] &= not batch["attributes"] & TRANSACTIONAL


@inlined
def _big_endian(data: np.ndarray, at: int, size: int) -> int:
    value = 0
    for place in range(at, at + size):
        value = value << 8 | load_byte(data, place)
    return value


@inlined
def _read_header(data: np.ndarray, at: int, batch: Any) -> None:
    """The places are those of Kafka's protocol guide."""
    batch.start, batch.end = at, at + max(LENGTH_END + _big_endian(data, at + 8, 4), HEADER_BYTES)
    batch.body, batch.body_end = at + HEADER_BYTES, batch.end
    batch.first_offset, batch.magic = _big_endian(data, at, 8), load_byte(data, at + 16)
    batch.crc, batch.attributes = _big_endian(data, at + 17, 4), _big_endian(data, at + 21, 2)
    batch.codec, batch.next_offset = batch.attributes & CODEC, batch.first_offset + _big_endian(data, at + 23, 4) + 1
    batch.time = _big_endian(data, at + (35 if batch.attributes & APPEND_TIME else 27), 8)
    batch.producer, batch.count = _big_endian(data, at + 43, 8), _big_endian(data, at + 57, 4)


@kernel
def _find_batches(data: np.ndarray, asked: np.ndarray, batches: np.ndarray, next_offsets: np.ndarray) -> int:
    """`asked` has each answer's size and offset. An answer may end in part of a batch, which is left out."""
    found, end = 0, 0
    for answer in range(len(asked)):
        at, end, next_offsets[answer] = end, end + asked[answer, 0], asked[answer, 1]
        while at + HEADER_BYTES <= end:
            batch = batches[found]
            _read_header(data, at, batch)
            if batch.end > end:
                break
            has_records = batch.count > 0 and batch.attributes & CONTROL == 0
            batch.answer, batch.wanted = answer, has_records and batch.next_offset > asked[answer, 1]
            next_offsets[answer] = max(next_offsets[answer], batch.next_offset)
            found, at = found + 1, batch.end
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
def _split(data: np.ndarray, batches: np.ndarray, asked: np.ndarray, columns: np.ndarray) -> int:
    """Returns the number of rows filled, or -1 if a length points outside its record or batch."""
    row, at = 0, 0
    for place in range(len(batches)):
        batch = batches[place]
        at, has_own_times = batch.body if batch.body >= 0 else at, batch.attributes & APPEND_TIME == 0
        for _ in range(batch.count):
            if row == columns.shape[1]:
                return row
            length, at = _varint(data, at, batch.body_end)
            if not 0 < length <= batch.body_end - at:
                return -1
            end = at + length
            time_delta, at = _varint(data, at + 1, end)
            offset_delta, at = _varint(data, at, end)
            columns[_OFFSET, row], columns[_ANSWER, row] = batch.first_offset + offset_delta, batch.answer
            columns[_TIME, row] = batch.time + time_delta * has_own_times
            for column in (_KEY, _VALUE):
                size, at = _varint(data, at, end)
                if max(size, 0) >= end - at:
                    return -1
                columns[column, row] = at if size >= 0 else -1
                at += max(size, 0)
                columns[column + 1, row] = at if size >= 0 else -1
            columns[_HEADERS, row], columns[_HEADERS + 1, row], at = at, end, end
            row += columns[_OFFSET, row] >= asked[batch.answer, 1]
    return row
