"""A column of strings that kernels can read: spans of one byte buffer."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
import polars as pl
import pyarrow as pa

from ebbwatch.models.compiled import inlined, kernel, load_byte, load_word, store_word
from ebbwatch.models.errors import DamagedState
from ebbwatch.models.stored import Arrays

U64 = np.uint64


class Text:
    """String `i` is `data[starts[i]:ends[i]]`. An absent value is an empty span; a null starts at -1.

    >>> Text.of(["007", "", "é"]).take(np.array([2, 0])).to_list()
    ['é', '007']
    """

    __slots__ = ("data", "ends", "starts")

    def __init__(self, data: np.ndarray, starts: np.ndarray, ends: np.ndarray) -> None:
        # One array type throughout, so that each kernel compiles once.
        self.data = _frozen(data, np.uint8)
        self.starts = _frozen(starts, np.int64)
        self.ends = _frozen(ends, np.int64)

    @staticmethod
    def of(strings: Iterable[str | bytes | None]) -> "Text":
        encoded = [string.encode() if isinstance(string, str) else string for string in strings]
        sizes = np.array([len(string or b"") for string in encoded], np.int64)
        text = Text.from_sizes(np.frombuffer(b"".join(filter(None, encoded)), np.uint8), sizes)
        null = np.array([string is None for string in encoded], bool)
        return Text(text.data, np.where(null, -1, text.starts), np.where(null, -1, text.ends))

    @staticmethod
    def from_sizes(data: np.ndarray, sizes: np.ndarray) -> "Text":
        offsets = _offsets(sizes)
        return Text(data, offsets[:-1], offsets[1:])

    @staticmethod
    def from_arrow(array: Any) -> "Text":
        if isinstance(array, pa.ChunkedArray):
            array = array.combine_chunks()
        if array.type not in (pa.string(), pa.binary(), pa.large_string(), pa.large_binary()):
            array = array.cast(pa.large_string())
        _, offsets, data = array.buffers()
        width = np.int32 if array.type in (pa.string(), pa.binary()) else np.int64
        bounds = np.frombuffer(offsets, width)[array.offset :][: len(array) + 1].astype(np.int64, copy=False)
        return Text(np.frombuffer(data or b"", np.uint8), bounds[:-1], bounds[1:])

    @staticmethod
    def from_series(series: pl.Series) -> "Text":
        return Text.from_arrow(series.cast(pl.String).to_arrow())

    @staticmethod
    def from_arrays(arrays: Arrays, name: str) -> "Text":
        """Undoes `to_arrays`."""
        sizes, data = arrays.read(f"{name}.sizes", np.uint16), arrays.read(f"{name}.bytes", np.uint8)
        offsets = _offsets(sizes)
        if offsets[-1] != len(data):
            raise DamagedState(f"the sizes of {name} do not add up")
        return Text(data, offsets[:-1], offsets[1:])

    @staticmethod
    def join(parts: "Sequence[Text]") -> "Text":
        """All their strings, in a buffer of their own."""
        offsets, row = _offsets(np.concatenate([part.sizes() for part in parts])), 0
        data = np.empty(offsets[-1] + 8, np.uint8)
        for part in parts:
            _join(*part.spans, data[offsets[row] :])
            row += len(part)
        return Text(data, offsets[:-1], offsets[1:])

    def to_arrays(self, name: str) -> dict[str, np.ndarray]:
        """For storing strings of under 64 KiB."""
        return {f"{name}.sizes": self.sizes().astype(np.uint16), f"{name}.bytes": self.joined()}

    def __len__(self) -> int:
        return len(self.starts)

    def __getitem__(self, index: int) -> bytes:
        return self.data[self.starts[index] : self.ends[index]].tobytes()

    @property
    def spans(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        return self.data, self.starts, self.ends

    def sizes(self) -> np.ndarray:
        return self.ends - self.starts

    def take(self, indices: np.ndarray | slice) -> "Text":
        return Text(self.data, self.starts[indices], self.ends[indices])

    def joined(self) -> np.ndarray:
        """The strings' bytes, one after another."""
        out = np.empty(int(self.sizes().sum()) + 8, np.uint8)
        _join(*self.spans, out)
        return out[:-8]

    def hashes(self) -> np.ndarray:
        """A 64-bit hash of each string: 0 for an empty one, and the same in every release."""
        out = np.empty(len(self), U64)
        _hash_all(*self.spans, out)
        return out

    def to_arrow(self) -> Any:
        buffers = [None, pa.py_buffer(_offsets(self.sizes())), pa.py_buffer(self.joined())]
        return pa.Array.from_buffers(pa.large_string(), len(self), buffers)

    def to_series(self, name: str = "") -> pl.Series:
        return pl.Series(name, self.to_arrow())

    def to_lists(self, sizes: np.ndarray, name: str = "") -> pl.Series:
        """A list of each run of so many strings."""
        shape, buffers = pa.large_list(pa.large_string()), [None, pa.py_buffer(_offsets(sizes))]
        return pl.Series(name, pa.Array.from_buffers(shape, len(sizes), buffers, children=[self.to_arrow()]))

    def to_list(self) -> list[str]:
        data, spans = self.data.data, zip(self.starts.tolist(), self.ends.tolist(), strict=True)
        return [str(data[start:end], "utf-8") for start, end in spans]


def _frozen(array: np.ndarray, dtype: Any) -> np.ndarray:
    view = np.ascontiguousarray(array, dtype).view()
    view.flags.writeable = False
    return view


def _offsets(sizes: np.ndarray) -> np.ndarray:
    offsets = np.zeros(len(sizes) + 1, np.int64)
    np.cumsum(sizes, dtype=np.int64, out=offsets[1:])
    return offsets


@inlined
def word_at(data: np.ndarray, at: int, end: int) -> Any:
    """Up to eight bytes from `at`, with zeros from `end` on."""
    if at + 8 <= len(data):
        word = load_word(data, at)
        return word if end - at >= 8 else word & ((U64(1) << U64(8 * (end - at))) - U64(1))
    word = U64(0)
    for place in range(at, end):
        word |= U64(load_byte(data, place)) << U64(8 * (place - at))
    return word


@inlined
def copy_span(data: np.ndarray, start: int, end: int, out: np.ndarray, to: int) -> int:
    """Copy by whole words: `out` needs eight spare bytes. Returns where the copy ends."""
    for at in range(start, end, 8):
        store_word(out, to + at - start, word_at(data, at, end))
    return to + end - start


@inlined
def mix(word: Any) -> Any:
    """SplitMix64's finaliser: a bijection in which every bit depends on every other."""
    word = (word ^ (word >> U64(30))) * U64(0xBF58476D1CE4E5B9)
    word = (word ^ (word >> U64(27))) * U64(0x94D049BB133111EB)
    return word ^ (word >> U64(31))


@kernel
def _hash_all(data: np.ndarray, starts: np.ndarray, ends: np.ndarray, out: np.ndarray) -> None:
    for i in range(len(starts)):
        at, end = starts[i], ends[i]
        state = U64(end - at) * U64(0x9E3779B97F4A7C15)
        while at < end:
            state, at = mix(state ^ word_at(data, at, end)), at + 8
        out[i] = state


@kernel
def _join(data: np.ndarray, starts: np.ndarray, ends: np.ndarray, out: np.ndarray) -> None:
    to = np.int64(0)
    for i in range(len(starts)):
        to = copy_span(data, starts[i], ends[i], out, to)
