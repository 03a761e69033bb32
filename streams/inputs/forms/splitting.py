"""Cuts delimited text into cells without copying it.

Table libraries copy every cell, and tell neither a row's line nor its original text; rejects need both.
"""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.extending import intrinsic

from ebbwatch.models.compiled import inlined, kernel, load_byte, lowest_bit
from ebbwatch.streams.inputs.forms.table import Fault

MAX_QUOTED_BYTES = 256 * 1024
ROW = np.dtype([("start", "i4"), ("end", "i4"), ("line", "i8")])
_QUOTE, _SPACE, _LF, _CR = 34, 32, 10, 13
_STRIDE = 64


def _find_stops(_typing: Any, data: Any, at: Any, mark: Any) -> Any:
    """A bit for each byte of the stride from `at` that is `mark` or a line end: one vector comparison."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        vector = ir.VectorType(ir.IntType(8), _STRIDE)
        base = context.make_array(signature.args[0])(context, builder, arguments[0]).data
        chunk = builder.load(builder.bitcast(builder.gep(base, [arguments[1]]), vector.as_pointer()), align=1)
        first = builder.insert_element(vector(None), builder.trunc(arguments[2], ir.IntType(8)), ir.IntType(32)(0))
        marks = builder.shuffle_vector(first, first, ir.VectorType(ir.IntType(32), _STRIDE)(None))
        stops = builder.icmp_unsigned("==", chunk, marks)
        for line_end in (_LF, _CR):
            stops = builder.or_(stops, builder.icmp_unsigned("==", chunk, vector([line_end] * _STRIDE)))
        return builder.bitcast(stops, ir.IntType(_STRIDE))

    return types.uint64(data, types.int64, types.int64), generate


_stops: Any = intrinsic(_find_stops)


@inlined
def _to_stop(data: np.ndarray, at: int, mark: int) -> int:
    return lowest_bit(_stops(data, at, mark))


@inlined
def _next_stop(data: np.ndarray, at: int, mark: int) -> int:
    while True:
        distance = _to_stop(data, at, mark)
        at += distance
        if distance < _STRIDE:
            return at


@inlined
def _past_blanks(data: np.ndarray, at: int, delimiter: int) -> int:
    while load_byte(data, at) <= _SPACE and _to_stop(data, at, delimiter) != 0:
        at += 1
    return at


@inlined
def _closing_quote(data: np.ndarray, at: int, limit: int) -> tuple[int, int, int]:
    """Where it is (`limit` or more if nowhere), and the line breaks and doubled quotes before it."""
    breaks, doubled = 0, 0
    while at < limit:
        at = _next_stop(data, at, _QUOTE)
        if load_byte(data, at) != _QUOTE:
            breaks += load_byte(data, at) == _LF or load_byte(data, at + 1) != _LF
        elif load_byte(data, at + 1) == _QUOTE:
            at, doubled = at + 1, 1
        else:
            break
        at += 1
    return at, breaks, doubled


@kernel
def split(
    data: np.ndarray,
    size: int,
    last: bool,
    delimiter: int,
    slots: np.ndarray,
    least: int,
    most: int,
    line: int,
    starts: np.ndarray,
    ends: np.ndarray,
    escaped: np.ndarray,
    rows: np.ndarray,
    causes: np.ndarray,
) -> tuple[Any, Any, int]:
    """Cut whole lines until `rows` is full. Returns the count of rows, the bytes used and the next line.

    Cell `i` of a row goes, trimmed, to `starts[slots[i]]` and `ends[slots[i]]` unless that slot is -1.
    A row has from `least` to `most` cells, and any past `slots` are empty. `escaped[slot]` is set if a
    cell there holds doubled quotes.
    """
    at, count = np.int64(0), np.int64(0)
    while at < size and count < len(rows):
        first, cell, filled, breaks, cause = at, 0, 0, 0, 0
        stops = _stops(data, at, delimiter)  # those to come, counted from the row's start, while its cells are plain
        while True:
            start, doubled = at, 0
            if load_byte(data, at) > _QUOTE:
                at = end = first + lowest_bit(stops) if stops else _next_stop(data, at, delimiter)
                stops &= stops - np.uint64(1)
            else:
                stops = np.uint64(0)
                start = _past_blanks(data, at, delimiter)
                at = end = _next_stop(data, start, delimiter)
                if load_byte(data, start) == _QUOTE:
                    limit = min(start + MAX_QUOTED_BYTES, size)
                    close, inside, doubled = _closing_quote(data, start + 1, limit)
                    if close >= size == limit and not last:
                        return count, first, line
                    after = _past_blanks(data, close + 1, delimiter) if close < limit else close
                    if close < limit and _to_stop(data, after, delimiter) == 0:
                        start, end, at, breaks = start + 1, close, after, breaks + inside
                        while start < end and load_byte(data, start) <= _SPACE:
                            start += 1
                    elif inside or close >= limit:
                        cause = Fault.OPEN_QUOTE.value
                    else:  # as in: "Big" Film
                        doubled = 0
            while end > start and load_byte(data, end - 1) <= _SPACE:
                end -= 1
            filled |= end - start
            if cell >= len(slots):
                if end > start and cause == 0:
                    cause = Fault.MANY_CELLS.value
            elif slots[cell] >= 0:
                starts[slots[cell], count], ends[slots[cell], count] = start, end
                if doubled:
                    escaped[slots[cell]] = True
            cell += 1
            if load_byte(data, at) != delimiter:
                break
            at += 1

        if cause == 0 and not least <= cell <= most:
            cause = Fault.FEW_CELLS.value if cell < least else Fault.MANY_CELLS.value
        for absent in range(cell, len(slots)):
            if slots[absent] >= 0:
                starts[slots[absent], count] = ends[slots[absent], count] = first
        rows[count].start, rows[count].end, rows[count].line, causes[count] = first, at, line, cause
        count += filled != 0
        line += 1 + breaks
        at += 1 + (load_byte(data, at) == _CR and load_byte(data, at + 1) == _LF)
    return count, at, line
