"""Reads the wanted fields of many Avro records straight into columns of text, as `json_records.py` does for JSON.

Each record is read inside its own bounds, so a damaged one cannot be taken for its neighbour, as it can when a
library reads many as one block.
"""

from collections.abc import Mapping
from functools import lru_cache, partial

import numpy as np
import polars as pl

from ebbwatch.models.compiled import inlined, kernel, load_byte
from ebbwatch.models.events.causes import MAX_NESTING, MAX_RECORD_BYTES, Cause
from ebbwatch.models.events.deferred import Reals
from ebbwatch.models.events.text import U64, Text, copy_span, word_at
from ebbwatch.models.sql.values import as_spans
from ebbwatch.streams.codecs.avro_schema import AvroSchema, AvroType, Program
from ebbwatch.streams.codecs.json_records import Scanned, overlaid
from ebbwatch.streams.codecs.json_tokens import is_utf8
from ebbwatch.streams.codecs.logical_types import read_typed

_NULL, _LONG, _STRING, _BYTES, _FIXED, _FLOAT, _DOUBLE = map(int, list(AvroType)[:7])
_SYMBOL, _BOOLEAN, _UNION, _RECORD, _ARRAY, _MAP = map(int, list(AvroType)[7:])
_MOST_VALUES = 4 * MAX_RECORD_BYTES  # in a record. Some take no bytes, so its size alone sets no bound.
_NO_ROOM = 255


def read_avro(schema: AvroSchema, values: Text, keys: Mapping[str, str]) -> Scanned:
    """As `scan_keys`, for records that were written with `schema` and have no prefix."""
    return read_typed(partial(_read_stored, schema, values), keys, schema.logical_types(list(keys.values())))


@lru_cache(256)
def _program(schema: AvroSchema, paths: tuple[str, ...]) -> Program:
    return schema.program(paths)


def _read_stored(schema: AvroSchema, values: Text, keys: Mapping[str, str]) -> Scanned:
    paths = tuple(dict.fromkeys(keys.values()))
    causes, stack = np.empty(len(values), np.uint8), np.empty((MAX_NESTING, 2), np.int64)
    room, used = 2 * int(values.sizes().sum()) + 64, -1
    while used < 0:  # text is seldom more than twice the size
        out, room = np.empty(room, np.uint8), 4 * room
        starts, ends = np.zeros((2, len(paths), len(values)), np.int64)
        types = np.zeros(starts.shape, np.uint8)
        used = _read(*values.spans, *_program(schema, paths), stack, out, starts, ends, types, causes)
    texts = [_spelled(Text(out[: used + 8], *spans), own) for *spans, own in zip(starts, ends, types, strict=True)]
    return Scanned({name: texts[paths.index(key)] for name, key in keys.items()}, causes)


def _spelled(column: Text, types: np.ndarray) -> Text:
    """The kernel copies floats and bytes as they are."""
    found, parts = int(np.bitwise_or.reduce(np.uint16(1) << types)), []
    if found & ~(1 << _NULL) == 1 << _DOUBLE:
        numbers = np.full(len(column), np.nan)
        numbers[types == _DOUBLE] = column.joined().view("<f8")
        return Reals(numbers, as_spans)
    for kind in (kind for kind in (_FLOAT, _DOUBLE, _BYTES, _FIXED) if found >> kind & 1):
        raw = column.take(rows := np.flatnonzero(types == kind))
        if kind in (_FLOAT, _DOUBLE):
            cells = pl.Series(raw.joined().view("<f4" if kind == _FLOAT else "<f8"), nan_to_null=True)
        else:
            cells = pl.Series(raw.to_arrow().view("large_binary")).bin.encode("base64")
        parts.append((rows, as_spans(cells)))
    return overlaid(column, parts)


@inlined
def _long(data: np.ndarray, at: int, end: int) -> tuple[int, int]:
    """A zigzag varint, and where it ends: past `end` if it is cut short or too long."""
    bits, shift = U64(0), 0
    while at < end and shift < 64:
        byte = load_byte(data, at)
        bits, shift, at = bits | U64(byte & 127) << U64(shift), shift + 7, at + 1
        if byte < 128:
            return np.int64((bits >> U64(1)) ^ (U64(0) - (bits & U64(1)))), at  # type: ignore[return-value]
    return 0, end + 1


@inlined
def _write_digits(number: int, out: np.ndarray, to: int) -> int:
    out[to] = 45  # "-"
    to += number < 0
    size, count = U64(0) - U64(number) if number < 0 else U64(number), 1
    bound = U64(10)
    while count < 19 and size >= bound:
        count, bound = count + 1, bound * U64(10)
    for place in range(to + count - 1, to - 1, -1):
        out[place], size = U64(48) + size % U64(10), size // U64(10)
    return to + count


@inlined
def _entry(data: np.ndarray, at: int, end: int, nodes: np.ndarray, words: np.ndarray, parent: int) -> tuple[int, int]:
    """Reads a map's key. Returns the node of its value, and where that starts."""
    size, at = _long(data, at, end)
    first = nodes[parent].first_child
    if not 0 <= size <= end - at:
        return first, end + 1
    for node in range(first + 1, first + nodes[parent].children):
        start, same = nodes[node].word_start, 0
        if nodes[node].word_end - start == size:
            while same < size and word_at(words, start + same, start + size) == word_at(data, at + same, at + size):
                same += 8
            if same >= size:
                return node, at + size
    return first, at + size


@inlined
def _next_node(
    data: np.ndarray, at: int, end: int, nodes: np.ndarray, words: np.ndarray, stack: np.ndarray, depth: int
) -> tuple[int, int, int]:
    """The next value of the innermost container that has one, where it starts, and the new depth.

    The stack holds each open container's node, and how many of its fields, or of its block's items, are left.
    """
    while depth > 0 and at <= end:
        parent, left = stack[depth - 1, 0], stack[depth - 1, 1]
        if left == 0 and nodes[parent].type != _RECORD:
            left, at = _long(data, at, end)
            if left < 0:  # the block's size in bytes follows
                left, at = -left, _long(data, at, end)[1]
        if left == 0:
            depth -= 1
            continue
        stack[depth - 1, 1] = left - 1
        if nodes[parent].type == _MAP:
            node, at = _entry(data, at, end, nodes, words, parent)
            return node, at, depth
        skipped = nodes[parent].children - left if nodes[parent].type == _RECORD else 0
        return nodes[parent].first_child + skipped, at, depth
    return 0, at, depth


@inlined
def _read_record(
    data: np.ndarray,
    at: int,
    end: int,
    nodes: np.ndarray,
    words: np.ndarray,
    stack: np.ndarray,
    out: np.ndarray,
    to: int,
    starts: np.ndarray,
    ends: np.ndarray,
    types: np.ndarray,
    row: int,
) -> tuple[int, int]:
    """Returns the cause, and where `out` is free."""
    index, depth = 0, 0
    for _ in range(_MOST_VALUES):
        node = nodes[index]
        kind, number = node.type, node.size + 0
        if kind == _BOOLEAN:
            number, at = load_byte(data, at) if at < end else 0, at + 1
        elif kind == _UNION or _LONG <= kind <= _BYTES:
            number, at = _long(data, at, end)
        if kind == _BOOLEAN or kind == _UNION:
            if not 0 <= number < node.children:
                break
            index = node.first_child + number
            continue
        size = number if _STRING <= kind <= _DOUBLE else 0
        if not 0 <= size <= end - at:
            break

        if node.column >= 0 and kind != _NULL and kind != _ARRAY:
            if to + size + node.word_end - node.word_start + 32 > len(out):
                return _NO_ROOM, to
            if kind == _STRING and not is_utf8(data, at, at + size):
                break
            if types[node.column, row] and nodes[stack[depth - 1, 0]].type == _ARRAY:  # a list's next item
                out[to], to = 124, to + 1  # "|"
            else:
                starts[node.column, row] = to
            if kind == _LONG:
                to = _write_digits(number, out, to)
            elif kind == _SYMBOL:
                to = copy_span(words, node.word_start, node.word_end, out, to)
            elif kind >= _RECORD:
                out[to], to = 123, to + 1  # "{"
            else:
                to = copy_span(data, at, at + size, out, to)
            ends[node.column, row], types[node.column, row] = to, kind

        if kind >= _RECORD:
            if depth == MAX_NESTING:
                return Cause.TOO_DEEP.value, to
            stack[depth, 0], stack[depth, 1] = index, node.children if kind == _RECORD else 0
            depth += 1
        index, at, depth = _next_node(data, at + size, end, nodes, words, stack, depth)
        if depth == 0 and at == end:
            return 0, to
        if depth == 0 or at > end:
            break
    return Cause.NOT_AVRO.value, to


@kernel
def _read(
    data: np.ndarray,
    firsts: np.ndarray,
    lasts: np.ndarray,
    nodes: np.ndarray,
    words: np.ndarray,
    stack: np.ndarray,
    out: np.ndarray,
    starts: np.ndarray,
    ends: np.ndarray,
    types: np.ndarray,
    causes: np.ndarray,
) -> int:
    """Returns how much of `out` is used, or -1 if it is too small."""
    to = np.int64(0)
    for row in range(len(firsts)):
        at, end = firsts[row], lasts[row]
        if end - at > MAX_RECORD_BYTES:
            causes[row] = Cause.TOO_LARGE.value
            continue
        causes[row], to = _read_record(data, at, end, nodes, words, stack, out, to, starts, ends, types, row)
        if causes[row] == _NO_ROOM:
            return -1
        if causes[row]:
            for column in range(len(starts)):
                ends[column, row], types[column, row] = starts[column, row], _NULL
    return to  # type: ignore[return-value]
