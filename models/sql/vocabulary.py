"""Columns such as a status hold few distinct words. An expression over them need be worked out only once a word."""

from collections.abc import Sequence
from itertools import product
from typing import NamedTuple

import numpy as np

from ebbwatch.models.events.deferred import coded
from ebbwatch.models.events.text import Text
from ebbwatch.models.sql.values import Column

_MOST_COMBINATIONS = 256
_FIRST_ROWS, _MOST_IN_FIRST_ROWS = 64, 24

Words = tuple[tuple[bytes, ...], ...]
"""Each column's, in order, so that batches with the same words compare equal."""


class Vocabulary(NamedTuple):
    words: Words
    codes: np.ndarray  # of each row, into `combinations(words)`


def vocabulary_of(columns: Sequence[Column], count: int) -> Vocabulary | None:
    """None unless the columns are text with few combinations of words."""
    every, codes, size = [], np.zeros(count, np.int32), 1
    for column in columns:
        if (
            not isinstance(column, Text)
            or len({*column.take(slice(_FIRST_ROWS)).hashes().tolist()}) > _MOST_IN_FIRST_ROWS
        ):
            return None
        numbers, found = coded(column)
        if not 0 < (size := size * len(found)) <= _MOST_COMBINATIONS:
            return None
        words = [found[at] for at in range(len(found))]
        every.append(tuple(sorted(words)))
        codes = codes * len(words) + np.array([*map(every[-1].index, words)], np.int32).take(numbers)
    return Vocabulary(tuple(every), codes)


def combinations(words: Words) -> list[Text]:
    """Columns with a row for each combination."""
    return [Text.of(column) for column in zip(*product(*words), strict=True)]
