"""Arrays that grow."""

import math
from collections.abc import Callable
from typing import Protocol

import numpy as np

_SMALL_BYTES, _LARGE_BYTES = 2 << 20, 1 << 30
_MAPPED_BYTES = 40 << 20  # from 32 MiB on, the C library maps fresh pages and does not clear reused ones
_CACHE_LINE = 64


def as_bytes(array: np.ndarray) -> np.ndarray:
    return np.ascontiguousarray(array).reshape(-1).view(np.uint8)


def is_among(values: np.ndarray, rising: np.ndarray) -> np.ndarray:
    """Like `np.isin`, but quick for a small batch, however long the sorted array is.

    >>> is_among(np.array([5, 1, 9]), np.array([1, 5])).tolist()
    [True, True, False]
    """
    return (
        rising.take(rising.searchsorted(values), mode="clip") == values if len(rising) else np.zeros(len(values), bool)
    )


def rising_set(values: np.ndarray) -> np.ndarray:
    """Like `np.unique`, which takes several times as long over whole numbers, since it hashes them.

    >>> rising_set(np.array([5, 1, 5])).tolist()
    [1, 5]
    """
    values, is_first = np.sort(values), np.ones(len(values), bool)
    is_first[1:] = values[1:] != values[:-1]
    return values[is_first]


def grown(array: np.ndarray, rows: int) -> np.ndarray:
    """`array` itself if it has `rows` rows; else a larger copy. The new rows are zero, and take no
    memory until they are written."""
    if rows <= len(array):
        return array
    row_bytes = array.itemsize * math.prod(array.shape[1:])
    size = 2 * rows * row_bytes
    if size > _SMALL_BYTES:  # room costs only addresses, and each copy costs page faults
        size = max(size, min(4 * size, _LARGE_BYTES), _MAPPED_BYTES)
    memory = np.zeros(size + _CACHE_LINE, np.uint8)
    larger = memory[-memory.ctypes.data % _CACHE_LINE :][: size - size % row_bytes]  # so that no row straddles two
    larger[: array.nbytes] = as_bytes(array)
    return larger.view(array.dtype).reshape(-1, *array.shape[1:])


class ArrayStorage(Protocol):
    """Holds one array that grows."""

    def grown(self, rows: int) -> np.ndarray:
        """The array, with at least so many rows. New ones are zero."""


Allocator = Callable[[np.dtype], ArrayStorage]
"""Says where a shard keeps its log."""


class InMemory:
    def __init__(self, dtype: np.dtype) -> None:
        self._array = np.zeros(0, dtype)

    def grown(self, rows: int) -> np.ndarray:
        self._array = grown(self._array, rows)
        return self._array
