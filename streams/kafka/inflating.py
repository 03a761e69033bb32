"""Decompresses record batches, within a limit on their size."""

from collections.abc import Callable
from itertools import pairwise

import cramjam
import numpy as np

MOST_INFLATED_BYTES = 32 << 20
"""Of one batch. Producers' batches are about a thousand times smaller by default."""

_MOST_BYTES = 16 << 20  # one read stops here, so that memory does not depend on the compression ratio
_SNAPPY = 2
_XERIAL_MAGIC, _XERIAL_HEADER_BYTES = b"\x82SNAPPY\0", 16
_USUAL_RATIO, _LEAST_ROOM, _USUAL_ROOM = 24, 64 << 10, _MOST_BYTES + (4 << 20)
_SMALL_BYTES = 2048


def inflate_batches(fetched: bytes, batches: np.ndarray) -> tuple[np.ndarray, int]:
    """A buffer with the records of the first batches, and how many batches those are. It stops before one that
    inflates past the limit, or is not of its codec. Their `body` and `body_end` are moved to the buffer.

    Small neighbours go to the codec together, since every codec but snappy reads frames in a row. They share an end,
    and all but the first start at -1, which means after the one before.
    """
    starts, ends, codecs = batches["body"], batches["body_end"], batches["codec"]
    if not codecs.any():
        return np.frombuffer(fetched, np.uint8), len(batches)
    blocks = starts // _SMALL_BYTES
    joins = (blocks[1:] == blocks[:-1]) & (codecs[1:] == codecs[:-1]) & (codecs[1:] != _SNAPPY)
    firsts = [0, *(np.flatnonzero(~joins) + 1).tolist(), len(batches)]
    frames = [fetched[start:end] for start, end in zip(starts.tolist(), ends.tolist(), strict=True)]
    out, read = _Buffer(min(_USUAL_RATIO * len(fetched) + _LEAST_ROOM, _USUAL_ROOM)), 0
    for first, last in pairwise(firsts):
        start = out.size
        if start > _MOST_BYTES or not out.inflate(int(codecs[first]), b"".join(frames[first:last])):
            break
        starts[first], starts[first + 1 : last], ends[first:last], read = start, -1, out.size, last
    if not read and firsts[1] > 1:  # the first batch may be sound, and a neighbour at fault
        return inflate_batches(fetched, batches[:1])
    return out.data[: out.size], read


class _Buffer:
    def __init__(self, room: int) -> None:
        self.data, self.size = np.empty(room, np.uint8), 0

    def inflate(self, codec: int, frames: bytes) -> bool:
        """Appends the frames' content. A codec fails in the same way for want of room as on bad data."""
        while True:
            room = self.data[self.size : self.size + MOST_INFLATED_BYTES]
            try:
                self.size += _CODECS[codec](frames, room.data)
            except (cramjam.DecompressionError, KeyError, ValueError):
                if len(room) == MOST_INFLATED_BYTES:
                    return False
                filled, self.data = self.data[: self.size], np.empty(_MOST_BYTES + MOST_INFLATED_BYTES, np.uint8)
                self.data[: self.size] = filled
            else:
                return True


def _copy(frames: bytes, out: memoryview) -> int:
    out[: len(frames)] = frames
    return len(frames)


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
    0: _copy,
    1: cramjam.gzip.decompress_into,
    _SNAPPY: _inflate_snappy,
    3: cramjam.lz4.decompress_into,
    4: cramjam.zstd.decompress_into,
}
