"""Fits a shard's other work, such as scoring and triggers, between its alerts."""

import asyncio
from collections.abc import Callable
from typing import TypeVar

import numpy as np

from ebbwatch.models.state.shard import Shard

T = TypeVar("T")

_GAP_SECONDS, _LONGEST_SECONDS = 0.05, 0.5
_BRIEF_EVENTS, _EVENTS_A_ROW = 150_000, 30  # a few milliseconds' work; and what a subscriber costs besides


def is_brief(shard: Shard, rows: np.ndarray) -> bool:
    """Whether these subscribers' histories are quickly read."""
    spare = _BRIEF_EVENTS - _EVENTS_A_ROW * len(rows)
    return spare > 0 and int(shard.log.chains["length"][rows].sum()) < spare


async def do(work: Callable[[], T], *, briefly: bool) -> T:
    """Run short work inline: in a thread it would compete with the other shards and finish later."""
    return work() if briefly else await asyncio.to_thread(work)


class Stagger:
    """Spreads the shards' start times, so that they do not all run at once."""

    def __init__(self) -> None:
        self._free_at = 0.0

    def moment(self, now: float) -> float:
        moment = min(max(now, self._free_at), now + _LONGEST_SECONDS)
        self._free_at = moment + _GAP_SECONDS
        return moment
