"""When the next request may go. It does no I/O, and is told the time."""

from datetime import datetime
from zoneinfo import ZoneInfo

_TOLERATED_FAILURES = 2  # subscribers. Their messages may be at fault, and not the endpoint.
_LONGEST_BACKOFF_SECONDS = 60
_USUAL_ANSWER_SECONDS, _FEWEST_AT_ONCE, _MOST_AT_ONCE = 0.25, 16, 256
_CATCH_UP_SECONDS = 0.02  # a sleep that overruns by so much does not lower the rate


class Pace:
    def __init__(self, rate: float) -> None:
        self._gap = 1 / rate
        self.most_at_once = min(max(round(rate * _USUAL_ANSWER_SECONDS), _FEWEST_AT_ONCE), _MOST_AT_ONCE)
        """Enough open requests to reach the rate, with an endpoint that takes a while to answer."""
        self.next_at = 0.0
        self._failing: set[str] = set()  # subscribers, since the last answer that was not a failure
        self._backoff = 0.0

    def note_request(self, now: float) -> None:
        self.next_at = max(self.next_at, now - _CATCH_UP_SECONDS) + self._gap

    def note_answer(self) -> None:
        self._failing.clear()
        self._backoff = 0

    def note_failure(self, subscriber: str, retry_after: float, now: float) -> None:
        """Failures for several subscribers in a row slow all requests down, as `Retry-After` does at once."""
        self._failing.add(subscriber)
        if len(self._failing) > _TOLERATED_FAILURES and now >= self.next_at - self._gap:  # once for each round
            self._backoff = min(max(2 * self._backoff, 0.5), _LONGEST_BACKOFF_SECONDS)
        self.next_at = max(self.next_at, now + max(retry_after, self._backoff))


def is_quiet(quiet_hours: str | None, timezone: str, now: float) -> bool:
    """
    >>> [is_quiet("21:00-9:00", "Europe/Istanbul", hour * 3600 + 1_700_006_400) for hour in (5, 6, 17, 18)]
    [True, False, False, True]
    """
    if not quiet_hours:
        return False
    start, end = (tuple(map(int, clock.split(":"))) for clock in quiet_hours.split("-"))
    local = datetime.fromtimestamp(now, ZoneInfo(timezone))
    at = (local.hour, local.minute)
    return start <= at < end if start <= end else not end <= at < start
