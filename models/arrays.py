"""Arrays that grow, and arrays as stored bytes."""

import math
import struct
from collections.abc import Sequence
from typing import Any

import numpy as np
import orjson

from ebbwatch.models.errors import EbbwatchError, require_format

FORMAT = 1
"""The version of everything that `pack` stores: routed batches, changelog entries and snapshots."""

_SMALL_BYTES, _LARGE_BYTES = 2 << 20, 1 << 30
_MAPPED_BYTES = 40 << 20  # from 32 MiB on, the C library maps fresh pages and does not clear reused ones
_CACHE_LINE = 64
_PADDING = np.zeros(8, np.uint8)
_MAGIC = b"EBBW"
_PREFIX = struct.Struct("<4sIQ")  # magic, format, length of the JSON header


def as_bytes(array: np.ndarray) -> np.ndarray:
    return np.ascontiguousarray(array).reshape(-1).view(np.uint8)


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


def pack(meta: dict[str, Any], arrays: Sequence[np.ndarray] = ()) -> list[np.ndarray]:
    """Pieces that, joined, hold a JSON header and the arrays. The arrays are not copied.

    >>> meta, arrays = unpack(b"".join(pack({"day": 3}, [np.array([1, 2], "u2")])))
    >>> meta, arrays[0].view("u2").tolist()
    ({'day': 3}, [1, 2])
    """
    header = orjson.dumps([meta, [array.nbytes for array in arrays]])
    pieces = []
    for piece in (np.frombuffer(_PREFIX.pack(_MAGIC, FORMAT, len(header)) + header, np.uint8), *arrays):
        if size := piece.nbytes:
            pieces += [as_bytes(piece), _PADDING[: -size % 8]]
    return pieces


def unpack(stored: Any) -> tuple[dict[str, Any], list[np.ndarray]]:
    """The header, and each array's bytes as a view of `stored`."""
    data = np.frombuffer(stored, np.uint8)
    if len(data) < _PREFIX.size or data[:4].tobytes() != _MAGIC:
        raise EbbwatchError("stored state is damaged: it holds a record that Ebbwatch did not write")
    _, version, length = _PREFIX.unpack_from(stored)
    require_format("Stored state", version, FORMAT)
    at = _PREFIX.size + length
    meta, sizes = orjson.loads(data[_PREFIX.size : at].data)
    arrays = []
    for size in sizes:
        at += -at % 8
        arrays.append(data[at : at + size])
        at += size
    return meta, arrays
