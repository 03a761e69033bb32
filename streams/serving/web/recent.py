"""How a service's counts have grown lately, from samples of their totals."""

from collections import Counter, deque
from collections.abc import Mapping
from typing import NamedTuple

_KEPT_SECONDS = 300
_RATE_EVENTS = 50
_RATE_SECONDS = (5, 60)


class _Totals(NamedTuple):
    seconds: float
    accepted: int
    rejected: Counter[str]


class RecentCounts:
    def __init__(self) -> None:
        self._samples: deque[_Totals] = deque()

    def note(self, seconds: float, accepted: int, rejected: Mapping[str, int]) -> None:
        self._samples.append(_Totals(seconds, accepted, Counter(rejected)))
        while seconds - self._samples[0].seconds > _KEPT_SECONDS:
            self._samples.popleft()

    def since_first_reject(self) -> tuple[int, Counter[str]]:
        """The records accepted, and those rejected by cause. A load before the rejects began does not dilute them."""
        if not self._samples:
            return 0, Counter()
        oldest, last = self._samples[0], self._samples[-1]
        before = next(each for each in reversed(self._samples) if each.rejected == oldest.rejected)
        return last.accepted - before.accepted, last.rejected - before.rejected

    @property
    def rate(self) -> float:
        """Accepted events a second: over a few seconds of a busy feed, and up to a minute of a sparse one."""
        events, seconds = 0, 0.0
        for earlier in reversed(self._samples):
            events, seconds = self._samples[-1].accepted - earlier.accepted, self._samples[-1].seconds - earlier.seconds
            if seconds >= _RATE_SECONDS[0 if events >= _RATE_EVENTS else 1]:
                break
        return events / seconds if events > 0 else 0.0
