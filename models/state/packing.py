"""Stores a log's columns in as few bits as their values need: a usage event takes about 14 bytes and not 32.

A column is cut into blocks. Each holds four numbers (count, bits, least value, scale) and then every
value less the least, in that many bits. Decimals such as prices are first scaled to whole numbers.
"""

from collections.abc import Mapping

import numpy as np

from ebbwatch.models.compiled import kernel
from ebbwatch.models.errors import DamagedState

_BLOCK = 1 << 15  # rows, few enough to stay in the processor's cache
_HEAD = 4
_SCALES = (1, 100, 10_000, 1_000_000)
_AS_IS = 0  # the scale of whole numbers, and of floats that are stored by their bits


def packed(columns: Mapping[str, np.ndarray]) -> dict[str, np.ndarray]:
    """
    >>> prices, back = np.array([2.5, np.nan, -0.99]), np.zeros(3)
    >>> unpack_into({"price": back}, packed({"price": prices}))
    >>> back.tolist()
    [2.5, nan, -0.99]
    """
    blocks: dict[str, list[np.ndarray]] = {name: [] for name in columns}
    for first in range(0, max(map(len, columns.values())), _BLOCK):
        for name, column in columns.items():
            blocks[name].append(_packed_block(column[first : first + _BLOCK]))
    return {name: np.concatenate(blocks.pop(name)) for name in columns}


def unpack_into(columns: Mapping[str, np.ndarray], stored: Mapping[str, np.ndarray]) -> None:
    """A column that was not stored is left as it is."""
    left = {name: stored[name] for name in columns if name in stored}
    for first in range(0, max(map(len, columns.values())), _BLOCK):
        for name, words in left.items():
            left[name] = words[_unpack_block(words, columns[name][first : first + _BLOCK]) :]


def _packed_block(column: np.ndarray) -> np.ndarray:
    numbers, scale = np.empty(len(column), np.int64), _AS_IS
    if column.dtype.kind == "f":
        values, is_single = column.astype(np.float64), column.itemsize == 4
        scale = next((scale for scale in _SCALES if _to_whole(values, scale, is_single, numbers)), _AS_IS)
    if scale == _AS_IS:
        numbers[:] = _as_integers(column)
    least = int(numbers.min())
    bits = (int(numbers.max()) - least).bit_length()
    words = np.zeros(_size(len(column), bits), np.int64)
    words[:_HEAD] = len(column), bits, least, scale
    _pack_bits(numbers, least, bits, words[_HEAD:].view(np.uint64))
    return words


def _unpack_block(words: np.ndarray, column: np.ndarray) -> int:
    """Returns how many words the block takes."""
    count, bits, least, scale = words[:_HEAD].tolist() if len(words) >= _HEAD else (-1, 0, 0, 0)
    if count != len(column) or not 0 <= bits <= 64 or len(words) < _size(count, bits):
        raise DamagedState("a column of events is cut short")
    numbers = np.empty(count, np.int64)
    _unpack_bits(np.require(words[_HEAD : _size(count, bits)].view(np.uint64), None, ["A", "W"]), least, bits, numbers)
    if scale == _AS_IS:
        _as_integers(column)[:] = numbers
    else:
        _from_whole(numbers, scale, numbers.view(np.float64))
        column[:] = numbers.view(np.float64)
    return _size(count, bits)


def _as_integers(column: np.ndarray) -> np.ndarray:
    return column.view(f"i{column.itemsize}") if column.dtype.kind == "f" else column


def _size(count: int, bits: int) -> int:
    return _HEAD + count * bits // 64 + 2  # the kernels touch one word past the last value


@kernel
def _to_whole(values: np.ndarray, scale: int, is_single: bool, numbers: np.ndarray) -> bool:
    """0 stands for NaN, odd numbers for 0 and above, even ones for the rest. False if a value would change."""
    for at in range(len(values)):
        whole = np.rint(values[at] * scale)
        back = np.float64(np.float32(whole / scale)) if is_single else whole / scale
        if np.isnan(values[at]):
            numbers[at] = 0
        elif back == values[at] and abs(whole) < 2.0**52:
            numbers[at] = 2 * int(abs(whole)) + (whole >= 0)
        else:
            return False
    return True


@kernel
def _from_whole(numbers: np.ndarray, scale: int, values: np.ndarray) -> None:
    for at in range(len(numbers)):
        size = (numbers[at] >> 1) / scale
        values[at] = np.nan if numbers[at] == 0 else size if numbers[at] & 1 else -size


@kernel
def _pack_bits(numbers: np.ndarray, least: int, bits: int, words: np.ndarray) -> None:
    word, filled, to = np.uint64(0), 0, 0
    for at in range(len(numbers) if bits else 0):
        value = np.uint64(numbers[at]) - np.uint64(least)
        word |= value << np.uint64(filled)
        filled += bits
        if filled >= 64:
            words[to], to, filled = word, to + 1, filled - 64
            word = value >> np.uint64(bits - filled) if filled else np.uint64(0)
    words[to] = word


@kernel
def _unpack_bits(words: np.ndarray, least: int, bits: int, numbers: np.ndarray) -> None:
    mask = ~np.uint64(0) >> np.uint64(64 - bits) if bits else np.uint64(0)
    for at in range(len(numbers)):
        word, shift = np.uint64(at * bits) >> np.uint64(6), np.uint64(at * bits & 63)
        value = words[word] >> shift | words[word + np.uint64(1)] << np.uint64(1) << np.uint64(63) - shift
        numbers[at] = (value & mask) + np.uint64(least)
