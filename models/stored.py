"""Arrays as stored bytes. Each keeps its name and type, so a new array or field needs no migration."""

import struct
from ast import literal_eval
from collections.abc import Callable, Mapping
from functools import lru_cache
from typing import Any

import numpy as np
import orjson
from numpy.lib.format import descr_to_dtype, dtype_to_descr
from numpy.typing import DTypeLike

from ebbwatch.models.arrays import as_bytes
from ebbwatch.models.errors import DamagedState, require_format

FORMAT = 2
"""The version of everything that `pack` stores: routed batches, changelog entries and the trigger ledger."""

Layout = list[tuple[str, DTypeLike]]

_PADDING = np.zeros(8, np.uint8)
_MAGIC = b"EBBW"
_PREFIX = struct.Struct("<4sIQ")  # magic, format, length of the JSON header


class Arrays(dict[str, np.ndarray]):
    """Stored arrays by name, as views of the stored bytes."""

    def read(self, name: str, dtype: DTypeLike) -> np.ndarray:
        """The array in today's type. Fields are matched by name, and new ones are 0. A missing array is empty."""
        return conformed(self[name], np.dtype(dtype)) if name in self else np.zeros(0, dtype)

    def under(self, prefix: str) -> "Arrays":
        """Undoes `prefixed`."""
        return Arrays({name[len(prefix) + 1 :]: array for name, array in self.items() if name.startswith(f"{prefix}.")})


def prefixed(prefix: str, arrays: Mapping[str, np.ndarray]) -> dict[str, np.ndarray]:
    return {f"{prefix}.{name}": array for name, array in arrays.items()}


def conformed(array: np.ndarray, dtype: np.dtype) -> np.ndarray:
    if array.dtype == dtype or dtype.names is None:
        return array.astype(dtype, copy=False)
    records = np.zeros(array.shape, dtype)
    for name in set(dtype.names).intersection(array.dtype.names or ()):
        records[name] = conformed(array[name], dtype[name].base)
    return records


def pack(meta: dict[str, Any], arrays: Mapping[str, np.ndarray]) -> list[np.ndarray]:
    """Pieces that, joined, hold a JSON header and the arrays, which are flat. They are not copied.

    >>> stored = b"".join(pack({"day": 3}, {"visits": np.array([(7,), (8,)], [("row", "u2")])}))
    >>> meta, arrays = unpack(stored)
    >>> meta, arrays.read("visits", [("price", "f4"), ("row", "u4")]).tolist()
    ({'day': 3}, [(0.0, 7), (0.0, 8)])
    """
    arrays = {name: array for name, array in arrays.items() if array.size}
    header = orjson.dumps([meta, [(name, _spelled(array.dtype), array.nbytes) for name, array in arrays.items()]])
    pieces = []
    for piece in (np.frombuffer(_PREFIX.pack(_MAGIC, FORMAT, len(header)) + header, np.uint8), *arrays.values()):
        pieces += [as_bytes(piece), _PADDING[: -piece.nbytes % 8]]
    return pieces


def unpack(stored: Any, layout_1: Callable[[dict[str, Any]], Layout] = lambda _: []) -> tuple[dict[str, Any], Arrays]:
    """Format 1 stored no names and types: `layout_1` gives them, from the header."""
    data = np.frombuffer(stored, np.uint8)
    if len(data) < _PREFIX.size or data[:4].tobytes() != _MAGIC:
        raise DamagedState("it holds a record that Ebbwatch did not write")
    _, version, length = _PREFIX.unpack_from(stored)
    require_format("Stored state", version, FORMAT)
    try:
        meta, listed = orjson.loads(data[_PREFIX.size :][:length].data)
        if version == 1:
            listed = [(name, dtype, size) for (name, dtype), size in zip(layout_1(meta), listed, strict=True)]
        return meta, _arrays(data, _PREFIX.size + length, listed)
    except (ValueError, TypeError, SyntaxError) as error:
        raise DamagedState(f"a record's header does not describe its content ({error})") from None


def _arrays(data: np.ndarray, at: int, listed: list[Any]) -> Arrays:
    arrays = Arrays()
    for name, dtype, size in listed:
        at += -at % 8
        if size and not 0 < size <= len(data) - at:
            raise ValueError(f"{name} does not fit")
        arrays[name] = data[at : at + size].view(_parsed(dtype) if isinstance(dtype, str) else dtype)
        at += size
    return arrays


@lru_cache(maxsize=256)
def _spelled(dtype: np.dtype) -> str:
    """As in numpy's own files."""
    return repr(dtype_to_descr(dtype)).replace(", ", ",")


@lru_cache(maxsize=256)
def _parsed(spelling: str) -> np.dtype:
    return descr_to_dtype(literal_eval(spelling))
