"""An arm of a campaign is a rule with one of its actions, or with none for its hold-out."""

import zlib
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from ebbwatch.models.triggers.options import TriggerRule
from ebbwatch.models.triggers.records import TrackedLog

ARM = np.dtype([("key", "<u4"), ("rule", "<U500"), ("action", "<U500")])
UNKNOWN_ARM = 0
"""Of a trigger that was stored without its rule."""

_HOLD_OUT_SALT = 0x686F6C642D6F7574
_ROUNDS = ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB), (31, 1))  # SplitMix64's finaliser


class Arm(NamedTuple):
    rule: str
    action: str

    @property
    def key(self) -> int:
        return zlib.crc32(f"{self.rule}\0{self.action}".encode()) or 1


class Arms(TrackedLog):
    """The names behind the keys that sent triggers hold. They outlive any edit of the rules."""

    def __init__(self) -> None:
        super().__init__(ARM, "key")

    def include(self, arms: Iterable[Arm]) -> None:
        new = {arm.key: arm for arm in arms if arm.key not in self.records["key"]}
        self.append(np.array([(key, *arm) for key, arm in new.items()], ARM))

    def by_key(self) -> dict[int, Arm]:
        return {key: Arm(rule, action) for key, rule, action in self.records.tolist()}

    def keys_of(self, rule: str) -> np.ndarray:
        return self.records["key"][self.records["rule"] == rule]


def is_held_out(hashes: np.ndarray, share: float) -> np.ndarray:
    """A larger share keeps all of a smaller.

    >>> int(is_held_out(np.arange(100_000, dtype=np.uint64), 0.1).sum().round(-3))
    10000
    """
    return _lots(hashes, _HOLD_OUT_SALT) < share


def variants_of(hashes: np.ndarray, rule: TriggerRule) -> np.ndarray:
    """Each subscriber's place among the rule's actions. It is independent of the hold-out and of other rules."""
    bounds = np.cumsum(list(rule.weights.values()))
    return bounds.searchsorted(_lots(hashes, zlib.crc32(rule.label.encode())) * bounds[-1], "right")


def _lots(hashes: np.ndarray, salt: int) -> np.ndarray:
    """Evenly spread from 0 to 1. Shards and samples go by the same hashes, so these are mixed again."""
    mixed = hashes ^ np.uint64(salt)
    for shift, factor in _ROUNDS:
        mixed = (mixed ^ mixed >> np.uint64(shift)) * np.uint64(factor)
    return (mixed >> np.uint64(32)) / 2**32
