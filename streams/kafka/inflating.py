"""Decompresses record batches, within a limit on their size."""

from collections.abc import Callable

import cramjam
import numpy as np

MOST_INFLATED_BYTES = 32 << 20
"""Of one batch. Producers' batches are about a thousand times smaller by default."""

SNAPPY = 2

_XERIAL_MAGIC, _XERIAL_HEADER_BYTES = b"\x82SNAPPY\0", 16
_USUAL_RATIO, _LEAST_ROOM = 24, 64 << 10


def inflate(codec: int, frames: bytes) -> np.ndarray | None:
    """None if the frames inflate past the limit, or are not of this codec. Snappy takes one frame at a time."""
    if not codec:
        return np.frombuffer(frames, np.uint8)
    usual_room = min(_USUAL_RATIO * len(frames) + _LEAST_ROOM, MOST_INFLATED_BYTES)
    for room in sorted({usual_room, MOST_INFLATED_BYTES}):
        out = np.empty(room, np.uint8)
        try:
            return out[: _CODECS[codec](frames, out.data)]
        except (cramjam.DecompressionError, KeyError):
            continue
    return None


def _inflate_snappy(frame: bytes, out: memoryview) -> int:
    """Java's producer writes a header and then blocks, each after its size. librdkafka writes one bare block."""
    if not frame.startswith(_XERIAL_MAGIC):
        return cramjam.snappy.decompress_raw_into(frame, out)
    at, filled = _XERIAL_HEADER_BYTES, 0
    while at < len(frame):
        start = at + 4
        at = start + int.from_bytes(frame[at:start])
        filled += cramjam.snappy.decompress_raw_into(frame[start:at], out[filled:])
    return filled


_CODECS: dict[int, Callable[[bytes, memoryview], int]] = {
    1: cramjam.gzip.decompress_into,
    SNAPPY: _inflate_snappy,
    3: cramjam.lz4.decompress_into,
    4: cramjam.zstd.decompress_into,
}
