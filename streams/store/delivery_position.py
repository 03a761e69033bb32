"""How far a delivery group is, as stored in the progress topic. It holds offsets, and no subscriber's id."""

import base64
import zlib
from collections.abc import Collection
from dataclasses import dataclass, field

import numpy as np


@dataclass(frozen=True)
class Offsets:
    """A set of offsets, as a compressed bitmap: a wave of a million that waits for the morning takes a few bytes.

    >>> Offsets.of({7, 9, 300}).to_set() == {7, 9, 300}, Offsets.of(set()).to_set()
    (True, set())
    """

    first: int = 0
    bits: str = ""

    @staticmethod
    def of(offsets: Collection[int]) -> "Offsets":
        if not offsets:
            return Offsets()
        values = np.fromiter(offsets, np.int64, len(offsets))
        bits = np.zeros(np.ptp(values) + 1, bool)
        bits[values - values.min()] = True
        return Offsets(int(values.min()), base64.b64encode(zlib.compress(np.packbits(bits).tobytes())).decode())

    def to_set(self) -> set[int]:
        packed = zlib.decompress(base64.b64decode(self.bits)) if self.bits else b""
        return set((self.first + np.flatnonzero(np.unpackbits(np.frombuffer(packed, np.uint8)))).tolist())


@dataclass(frozen=True)
class PartitionPosition:
    read_to: int = 0  # nothing from this offset on has been posted
    unsettled: Offsets = field(default_factory=Offsets)  # before that offset
    refused: dict[int, Offsets] = field(default_factory=dict)  # by HTTP status


@dataclass(frozen=True)
class GroupPosition:
    owner: str = ""  # tells one `deliver` process from another
    resent: str | None = None  # the last request to resend that was met
    partitions: dict[int, PartitionPosition] = field(default_factory=dict)
    counts: dict[str, int] = field(default_factory=dict)  # by outcome
