"""Decimal numbers in text."""

import numpy as np

from ebbwatch.models.compiled import inlined, kernel, load_byte
from ebbwatch.models.events.deferred import Reals
from ebbwatch.models.events.text import Text

_POWERS = 10.0 ** np.arange(309)


def read_numbers(text: Text) -> np.ndarray:
    """NaN where the text is empty; infinity where it is no number, or overflows.

    >>> read_numbers(Text.of(["2.19", "-1e3", "", "NaN", "1e999"])).tolist()
    [2.19, -1000.0, nan, inf, inf]
    """
    if isinstance(text, Reals):
        return text.numbers.copy()
    out = np.empty(len(text))
    _read_numbers(*text.spans, out)
    return out


@inlined
def digit_at(data: np.ndarray, at: int, end: int) -> int:
    """The digit's value, or -1."""
    value = load_byte(data, at) - ord("0") if at < end else -1
    return value if 0 <= value <= 9 else -1


@inlined
def _sign(data: np.ndarray, at: int, end: int) -> tuple[int, int]:
    byte = load_byte(data, at) if at < end else 0
    return -1 if byte == 45 else 1, at + (byte == 45 or byte == 43)  # "-", "+"


@inlined
def read_number(data: np.ndarray, start: int, end: int) -> float:
    sign, at = _sign(data, start, end)
    mantissa, exponent, digits, point = 0, 0, 0, 0
    while at < end:
        digit = digit_at(data, at, end)
        if digit >= 0:
            digits += 1
            if mantissa < 10**17:
                mantissa, exponent = mantissa * 10 + digit, exponent - point
            else:
                exponent += 1 - point
        elif load_byte(data, at) == 46 and point == 0:  # "."
            point = 1
        else:
            break
        at += 1
    if at + 1 < end and load_byte(data, at) | 32 == 101:  # "e" or "E"
        direction, at = _sign(data, at + 1, end)
        power, digits = 0, digits * (at < end)
        while digit_at(data, at, end) >= 0:
            power, at = min(power * 10 + digit_at(data, at, end), 10**6), at + 1
        exponent += direction * power
    if digits == 0 or at < end or (exponent > 308 and mantissa > 0):
        return np.inf
    scale = _POWERS[min(abs(exponent), 308)]
    return sign * (mantissa / scale if exponent < 0 else mantissa * scale) + 0.0


@kernel
def _read_numbers(data: np.ndarray, starts: np.ndarray, ends: np.ndarray, out: np.ndarray) -> None:
    for i in range(len(starts)):
        out[i] = read_number(data, starts[i], ends[i]) if ends[i] > starts[i] else np.nan
