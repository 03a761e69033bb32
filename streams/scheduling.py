"""Fits a shard's other work, such as scoring and triggers, between its alerts."""

import asyncio
from collections.abc import Callable, Hashable
from typing import TypeVar

import numpy as np

from ebbwatch.models.state.shard import Shard

T = TypeVar("T")

_GAP_SECONDS, _LONGEST_SECONDS = 0.025, 0.5
_BRIEF_EVENTS, _EVENTS_A_ROW = 150_000, 30  # a few milliseconds' work; and what a subscriber costs besides


def is_brief(shard: Shard, rows: np.ndarray) -> bool:
    """Whether these subscribers' histories are quickly read."""
    spare = _BRIEF_EVENTS - _EVENTS_A_ROW * len(rows)
    return spare > 0 and int(shard.log.chains["length"][rows].sum()) < spare


async def do(work: Callable[[], T], *, briefly: bool) -> T:
    """Run short work inline: in a thread it would compete with the other shards and finish later."""
    return work() if briefly else await asyncio.to_thread(work)


class Stagger:
    """Spreads the start times of a worker's jobs, so that alerts never wait for several at once."""

    def __init__(self) -> None:
        self._free_at = 0.0
        self._moments: dict[Hashable, float] = {}

    def is_turn_of(self, job: Hashable, now: float) -> bool:
        """Ask again until it is. The first call takes a place in the queue."""
        if job not in self._moments:
            self._moments[job] = min(max(now, self._free_at), now + _LONGEST_SECONDS)
            self._free_at = self._moments[job] + _GAP_SECONDS
        if is_turn := now >= self._moments[job]:
            del self._moments[job]
        return is_turn
