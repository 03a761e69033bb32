"""What people have asked of a clock, and which months must be looked at before it moves."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import NamedTuple

from ebbwatch.models.calendar import last_closed_month
from ebbwatch.models.clock.live import OUTAGES, Closable, FeedVolume, Released
from ebbwatch.models.clock.regulars import Months
from ebbwatch.models.state.churn import NO_DAY

_JUDGED_MONTHS = 12  # an older silence triggers nothing


@dataclass(frozen=True)
class ClockRequest:
    """From a person: close through a day, or release what holds the clock."""

    close: int | None = None
    release: bool = False
    load: int = 0  # the one that asked for the close


class CloseByHand(NamedTuple):
    name: str = ""  # of its request
    day: int = NO_DAY
    is_released: bool = False

    @staticmethod
    def among(requests: Mapping[str, ClockRequest], yesterday: int) -> "CloseByHand":
        """The latest replaces all before it. A release counts for it only if it came afterwards."""
        close = CloseByHand()
        for name, request in requests.items():
            if request.close is None:
                close = close._replace(is_released=True)
            else:
                close = CloseByHand(name, min(request.close, yesterday))
        return close

    def objection(self, feed: FeedVolume, was_doubted: bool) -> str | None:
        """A close that once looked mistyped waits until the feed is really there, and not just near."""
        if self.is_released:
            return None
        return feed.objection_to(self.day, leap=0) if was_doubted else feed.objection_to(self.day)


def months_to_judge(feed: FeedVolume, as_of: int, released: Released, *closables: Closable) -> Months | None:
    """Those that are about to close, and those that a release would close. None if there are none."""
    accepted = last_closed_month(max(as_of, released.get(OUTAGES, NO_DAY)))
    closing = last_closed_month(max(closable.day for closable in closables))
    wanted = last_closed_month(max(closable.wanted for closable in closables))
    first = max(accepted + 1, feed.first_month + 1, closing + 1 - _JUDGED_MONTHS)
    last = min(wanted, first + 2 * _JUDGED_MONTHS)
    return Months(first, last, feed.first_month) if first <= last else None
