"""JSON's strings, numbers and literals, for use inside kernels.

Each reader returns where its token ends. On a bad token that is past `end`, where `peek` finds
nothing, so the caller needs no separate check.
"""

import numpy as np

from ebbwatch.models.compiled import inlined, load_byte, lowest_bit, store_word
from ebbwatch.models.events.numbers import digit_at
from ebbwatch.models.events.text import U64, word_at

QUOTE, BACKSLASH, COMMA = b'"\\,'
_ONES, _HIGHS = U64(0x0101010101010101), U64(0x8080808080808080)
_TRUE, _FALSE, _NULL = (U64(int.from_bytes(word, "little")) for word in (b"true", b"false", b"null"))
_ESCAPED = np.zeros(256, np.uint8)
_ESCAPED[list(b'"\\/bfnrt')] = list(b'"\\/\b\f\n\r\t')
_HEX = np.full(256, -(2**20), np.int32)
_HEX[list(b"0123456789abcdefABCDEF")] = [*range(16), *range(10, 16)]
_EXACT_DIGITS = 15  # a longer number that ends in ".0" has been through a float, and may have changed


@inlined
def peek(data: np.ndarray, at: int, end: int) -> int:
    return load_byte(data, at) if at < end else 0


@inlined
def skip_space(data: np.ndarray, at: int, end: int) -> int:
    while at < end and load_byte(data, at) <= 32 and (0x100002600 >> load_byte(data, at)) & 1:  # \t \n \r space
        at += 1
    return at


@inlined
def literal_end(data: np.ndarray, at: int, end: int) -> int:
    four = word_at(data, at, min(at + 4, end))
    if four == _TRUE or four == _NULL:
        return at + 4
    return at + 5 if word_at(data, at, min(at + 5, end)) == _FALSE else end + 1


@inlined
def _digits_end(data: np.ndarray, at: int, end: int) -> int:
    first = at
    while digit_at(data, at, end) >= 0:
        at += 1
    return at if at > first else end + 1


@inlined
def number_end(data: np.ndarray, start: int, end: int) -> tuple[int, int]:
    """Also where the digits of a whole number such as 7 or 7.0 end; 0 for any other number."""
    at = start + (peek(data, start, end) == 45)  # "-"
    at = whole = at + 1 if peek(data, at, end) == 48 else _digits_end(data, at, end)  # "0"
    if peek(data, at, end) == 46:  # "."
        at = _digits_end(data, at + 1, end)
        if at != whole + 2 or peek(data, whole + 1, end) != 48 or whole - start > _EXACT_DIGITS:
            whole = 0
    if peek(data, at, end) | 32 == 101:  # "e" or "E"
        sign = peek(data, at + 1, end)
        at, whole = _digits_end(data, at + 1 + (sign == 43 or sign == 45), end), 0
    return at, whole


@inlined
def _unit(data: np.ndarray, at: int, end: int) -> int:
    """The value of a \\uXXXX escape, or a negative number."""
    if at + 6 > end or load_byte(data, at) != BACKSLASH or load_byte(data, at + 1) != 117:  # "u"
        return -1
    unit = 0
    for place in range(at + 2, at + 6):
        unit = unit * 16 + _HEX[load_byte(data, place)]
    return unit


@inlined
def _character(data: np.ndarray, at: int, end: int) -> tuple[int, int]:
    """The code point of an escape or of a UTF-8 sequence (negative if it is bad), and where it ends."""
    lead = load_byte(data, at)
    if lead == BACKSLASH:
        if _ESCAPED[peek(data, at + 1, end)]:
            return _ESCAPED[load_byte(data, at + 1)] + 0, at + 2
        point, low = _unit(data, at, end), _unit(data, at + 6, end)
        if 0xD800 <= point < 0xDC00 and 0xDC00 <= low < 0xE000:
            return 0x10000 + ((point - 0xD800) << 10) + low - 0xDC00, at + 12
        return point, at + 6
    if not 0xC2 <= lead <= 0xF4:
        return -1, at
    more = 1 + (lead >= 0xE0) + (lead >= 0xF0)
    point = lead & (0x3F >> more)
    for place in range(at + 1, at + 1 + more):
        if peek(data, place, end) & 0xC0 != 0x80:
            return -1, at
        point = point << 6 | load_byte(data, place) & 0x3F
    overlong = more > 1 and point < 1 << (5 * more + 1)
    return (-1 if overlong else point), at + 1 + more


@inlined
def _is_character(point: int) -> bool:
    return 0 <= point <= 0x10FFFF and not 0xD800 <= point < 0xE000


@inlined
def is_utf8(data: np.ndarray, at: int, end: int) -> bool:
    while at < end:
        if word_at(data, at, end) & _HIGHS == 0:
            at += 8
        elif load_byte(data, at) < 128:
            at += 1
        else:
            point, at = _character(data, at, end)
            if not _is_character(point):
                return False
    return True


@inlined
def _write_utf8(point: int, out: np.ndarray, to: int) -> int:
    more = (point >= 0x80) + (point >= 0x800) + (point >= 0x10000)
    out[to] = (point >> 6 * more) | ((0xFF80 >> more) & 0xFF if more else 0)
    for place in range(1, more + 1):
        out[to + place] = 0x80 | (point >> 6 * (more - place)) & 0x3F
    return to + 1 + more


@inlined
def read_string(data: np.ndarray, at: int, end: int, out: np.ndarray, to: int) -> tuple[int, int]:
    """Decode a string into `out`, eight plain bytes at a time. Also returns where the copy ends."""
    if peek(data, at, end) != QUOTE:
        return end + 1, to
    at += 1
    while True:
        word = word_at(data, at, end)
        store_word(out, to, word)
        # The lowest set bit marks the first quote, backslash, control character or byte above 127.
        quotes, slashes = word ^ (_ONES * U64(QUOTE)), word ^ (_ONES * U64(BACKSLASH))
        stops = ((quotes - _ONES) | (slashes - _ONES) | (word - _ONES * U64(32)) | word) & _HIGHS
        if stops == 0:
            at, to = at + 8, to + 8
            continue
        plain = lowest_bit(stops) >> 3
        at, to = at + plain, to + plain
        if at == end:
            return end + 1, to
        if load_byte(data, at) == QUOTE:
            return at + 1, to
        point, at = _character(data, at, end)
        if not _is_character(point):
            return end + 1, to
        to = _write_utf8(point, out, to)
