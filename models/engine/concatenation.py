"""Puts one string together for each row, from parts that are columns. Table libraries make a column for each step."""

from collections.abc import Iterable
from itertools import accumulate
from typing import NamedTuple

import numpy as np

from ebbwatch.models.compiled import inlined, kernel, load_word, store_word
from ebbwatch.models.events.text import Text

_DIGITS = -1  # in place of a part's first word: the part is a column of numbers
_MOST_DIGITS = 19
_SLACK = 16  # bytes that a copy may read and write past its end


class Words(NamedTuple):
    """Strings that follow one another in `data`."""

    data: np.ndarray
    sizes: np.ndarray
    longest: int

    @staticmethod
    def of(text: Text) -> "Words":
        sizes = text.sizes()
        return Words(text.joined(), sizes, int(sizes.max(initial=0)))


Part = bytes | np.ndarray | tuple[Words, np.ndarray]
"""The same bytes for all rows; a whole number from 0 up for each; or words, with each row's place among them."""


def concatenate(parts: Iterable[Part], count: int) -> Text:
    """The strings follow one another in `data`, from its start.

    >>> words = Words.of(Text.of(["a", "bc"]))
    >>> concatenate([b"<", (words, np.array([1, 0])), b":", np.array([7, 120]), b">"], 2).to_list()
    ['<bc:7>', '<a:120>']
    """
    fixed: list[bytes] = [b""]  # what comes before each column, and after the last
    columns: list[tuple[Words | None, np.ndarray]] = []
    for part in parts:
        if isinstance(part, bytes):
            fixed[-1] += part
        else:
            columns.append(part if isinstance(part, tuple) else (None, part))
            fixed.append(b"")
    lists = [words for words, _ in columns if words]
    data = np.frombuffer(b"".join([*fixed, *(words.data.data for words in lists), bytes(_SLACK)]), np.uint8)
    bounds = np.concatenate([[0, *map(len, fixed)], *(words.sizes for words in lists)]).cumsum()
    next_first = accumulate((len(words.sizes) for words in lists), initial=len(fixed))
    firsts = np.array([next(next_first) if words else _DIGITS for words, _ in columns], np.int64)
    values = np.array([column for _, column in columns], np.int64).reshape(len(columns), count)
    longest = sum(map(len, fixed)) + sum(words.longest if words else _MOST_DIGITS for words, _ in columns)
    out, ends = np.empty(count * longest + _SLACK, np.uint8), np.zeros(count + 1, np.int64)
    _concatenate(data, bounds, firsts, values, out, ends)
    return Text(out[: ends[-1]], ends[:-1], ends[1:])


@kernel
def _concatenate(
    data: np.ndarray, bounds: np.ndarray, firsts: np.ndarray, values: np.ndarray, out: np.ndarray, ends: np.ndarray
) -> None:
    to = np.int64(0)
    for row in range(len(ends) - 1):
        for column in range(len(firsts)):
            to = _copy_word(data, bounds, column, out, to)
            if firsts[column] == _DIGITS:
                to = _write_digits(np.uint64(values[column, row]), out, to)
            else:
                to = _copy_word(data, bounds, firsts[column] + values[column, row], out, to)
        to = ends[row + 1] = _copy_word(data, bounds, len(firsts), out, to)


@inlined
def _copy_word(data: np.ndarray, bounds: np.ndarray, word: int, out: np.ndarray, to: int) -> int:
    at, end = bounds[np.uint64(word)], bounds[np.uint64(word + 1)]
    shift = to - at
    while True:
        store_word(out, at + shift, load_word(data, at))
        store_word(out, at + shift + 8, load_word(data, at + 8))
        at += _SLACK
        if at >= end:
            return end + shift


@inlined
def _write_digits(number: np.uint64, out: np.ndarray, to: int) -> int:
    ten, end = np.uint64(10), to + 1
    rest = number // ten
    while rest:
        rest, end = rest // ten, end + 1
    for at in range(end - 1, to - 1, -1):
        out[at], number = np.uint64(48) + number % ten, number // ten
    return end
