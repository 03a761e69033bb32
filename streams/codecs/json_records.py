"""Reads the wanted fields of many JSON records straight into columns, with no Python object per record.

Each record is scanned inside its own bounds and against the whole grammar of RFC 8259, so that none
can be read as its neighbour and a bad one costs no more than a good one.
"""

from collections.abc import Mapping
from functools import cache
from typing import NamedTuple

import numpy as np

from ebbwatch.models.compiled import inlined, kernel, load_byte, load_word
from ebbwatch.models.events.causes import MAX_NESTING, MAX_RECORD_BYTES, Cause
from ebbwatch.models.events.kinds import FIELDS, Service
from ebbwatch.models.events.text import Text, copy_span, word_at
from ebbwatch.streams.codecs.json_tokens import (
    COMMA,
    QUOTE,
    literal_end,
    number_end,
    peek,
    read_string,
    skip_space,
)

_TEXT, _WHOLE, _FRACTION, _LIST = 1, 2, 4, 8
_ACCEPTS = {
    "subscriber_id": (_TEXT | _WHOLE, Cause.BAD_ID),
    "time": (_TEXT | _WHOLE | _FRACTION, Cause.BAD_TIME),
    "event_id": (_TEXT | _WHOLE | _FRACTION, Cause.BAD_EVENT_ID),
    "price": (_TEXT | _WHOLE | _FRACTION, Cause.BAD_MONEY),
    "amount": (_TEXT | _WHOLE | _FRACTION, Cause.BAD_MONEY),
    "quantity": (_TEXT | _WHOLE | _FRACTION, Cause.BAD_QUANTITY),
    "kind": (_TEXT | _WHOLE, Cause.BAD_KIND),
    "direction": (_TEXT, Cause.BAD_DIRECTION),
    "genres": (_TEXT | _LIST, Cause.BAD_GENRES),
}
MAX_NAME_BYTES = 128
_WANTED = np.dtype([("size", "i8"), ("accepts", "i8"), ("cause", "i8"), ("words", "u8", MAX_NAME_BYTES // 8)])
_REGISTRY_PREFIX = 5  # a zero byte and a schema id
_OBJECT, _ARRAY = ord("{"), ord("[")  # each closes with its own code plus two


class Scanned(NamedTuple):
    columns: dict[str, Text]
    causes: np.ndarray  # not 0 where the record cannot be read; its columns are then empty


def scan(values: Text, service: Service, names: Mapping[str, str] | None = None) -> Scanned:
    """`names` gives the key of each field that goes by another. A list comes out joined by "|".

    >>> columns, causes = scan(Text.of(['{"subscriber_id": 7, "genres": ["a", "b"]}', "{"]), Service.VOD)
    >>> columns["subscriber_id"][0], columns["genres"][0], Cause(causes[1]).name
    (b'7', b'a|b', 'NOT_JSON')
    """
    fields = FIELDS[service]
    wanted = _wanted(tuple((field, (names or {}).get(field, field)) for field in fields))
    out = np.empty(int(values.sizes().sum()) + 16, np.uint8)
    starts, ends = np.zeros((2, len(fields), len(values)), np.int64)
    causes = np.empty(len(values), np.uint8)
    used = _scan(*values.spans, wanted, out, starts, ends, causes)
    return Scanned({field: Text(out[: used + 8], starts[i], ends[i]) for i, field in enumerate(fields)}, causes)


@cache
def _wanted(keys: tuple[tuple[str, str], ...]) -> np.ndarray:
    wanted = np.zeros(len(keys), _WANTED)
    for i, (field, key) in enumerate(keys):
        name = key.encode()
        wanted[i] = (len(name), *_ACCEPTS[field], np.frombuffer(name.ljust(MAX_NAME_BYTES, b"\0"), "<u8"))
    return wanted


@inlined
def _field_named(wanted: np.ndarray, out: np.ndarray, start: int, end: int) -> int:
    for field in range(len(wanted)):
        if wanted[field].size == end - start:
            at = start
            while at < end and word_at(out, at, end) == wanted[field].words[(at - start) >> 3]:
                at += 8
            if at >= end:
                return field
    return -1


@inlined
def _scan_record(
    data: np.ndarray,
    at: int,
    end: int,
    wanted: np.ndarray,
    out: np.ndarray,
    to: int,
    starts: np.ndarray,
    ends: np.ndarray,
    row: int,
) -> tuple[int, int]:
    """One pass over the tokens. Wanted values stay in `out`; the others are written over.

    `arrays` is the stack of open containers, a bit each. Returns the cause, and where `out` is free.
    """
    depth, arrays, field, cause = 0, 0, -1, 0
    opened = peek(data, at, end)
    while True:
        if depth > 0 and arrays & 1 == 0:  # a key and its colon come first
            at, after = read_string(data, at, end, out, to)
            at = skip_space(data, at, end)
            if peek(data, at, end) != 58:  # ":"
                return Cause.NOT_JSON.value, to
            at = skip_space(data, at + 1, end)
            if depth == 1:
                field = _field_named(wanted, out, to, after)
                if field >= 0:
                    starts[field, row] = ends[field, row] = to

        byte, after, found = peek(data, at, end), to, 0
        if byte == QUOTE:
            at, after = read_string(data, at, end, out, to)
            found = _TEXT
        elif byte == _OBJECT or byte == _ARRAY:
            found = _LIST if byte == _ARRAY and depth == 1 else 0
            at = skip_space(data, at + 1, end)
        elif byte < 65:  # not a letter
            first = at
            at, whole = number_end(data, at, end)
            after = copy_span(data, first, min(whole if whole else at, end), out, to)
            found = _WHOLE if whole else _FRACTION
        else:
            at = literal_end(data, at, end)
            found = -1 if byte == 110 else 0  # null, which any field may be

        if field >= 0:
            if wanted[field].accepts & found == 0:
                cause = wanted[field].cause
            elif depth == 2 and found == _TEXT:
                out[after] = 124  # "|"
                ends[field, row], to = after, after + 1
            elif depth == 1:
                ends[field, row] = to = after

        if byte == _OBJECT or byte == _ARRAY:
            if depth == MAX_NESTING:
                return Cause.TOO_DEEP.value, to
            if peek(data, at, end) != byte + 2:
                depth, arrays = depth + 1, arrays << 1 | (byte == _ARRAY)
                continue
            at += 1

        at = skip_space(data, at, end)
        while depth > 0 and peek(data, at, end) == (_ARRAY if arrays & 1 else _OBJECT) + 2:
            depth, arrays, at = depth - 1, arrays >> 1, skip_space(data, at + 1, end)
        if depth == 0 and at == end:
            return (cause if opened == _OBJECT else Cause.NOT_AN_OBJECT.value), to
        if depth == 0 or peek(data, at, end) != COMMA:
            return Cause.NOT_JSON.value, to
        at = skip_space(data, at + 1, end)


@kernel
def _scan(
    data: np.ndarray,
    firsts: np.ndarray,
    lasts: np.ndarray,
    wanted: np.ndarray,
    out: np.ndarray,
    starts: np.ndarray,
    ends: np.ndarray,
    causes: np.ndarray,
) -> int:
    to = np.int64(0)
    for row in range(len(firsts)):
        at, end = firsts[row], lasts[row]
        if end == at:
            causes[row] = Cause.NO_VALUE.value
        elif end - at > MAX_RECORD_BYTES:
            causes[row] = Cause.TOO_LARGE.value
        else:
            if end - at > _REGISTRY_PREFIX and load_byte(data, at) == 0:
                at += _REGISTRY_PREFIX
            elif end - at > 8 and load_word(data, at) & np.uint64(0xFFFFFF) == 0xBFBBEF:  # a byte-order mark
                at += 3
            at = skip_space(data, at, end)
            causes[row], to = _scan_record(data, at, end, wanted, out, to, starts, ends, row)
            if causes[row]:
                for field in range(len(wanted)):
                    ends[field, row] = starts[field, row]
    return to  # type: ignore[return-value]
