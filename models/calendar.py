"""Days and months as integers: both count from January 1970, in the operator's time zone."""

from datetime import date, datetime, timedelta
from functools import cache
from zoneinfo import ZoneInfo

import numpy as np

SECONDS_A_DAY = 86_400
_EPOCH = date(1970, 1, 1)


def day_of(when: date) -> int:
    return (when - _EPOCH).days


def date_of(day: int) -> date:
    return _EPOCH + timedelta(days=int(day))


def day_at(unix_seconds: float, timezone: str) -> int:
    return day_of(datetime.fromtimestamp(unix_seconds, ZoneInfo(timezone)).date())


@cache
def start_of(day: int, timezone: str) -> int:
    """In Unix seconds."""
    return int(datetime.combine(date_of(day), datetime.min.time(), ZoneInfo(timezone)).timestamp())


FIRST_DAY = day_of(date(1990, 1, 1))
LAST_DAY = day_of(date(2074, 12, 31))

MONTH_OF_DAY = np.arange(LAST_DAY + 400).astype("M8[D]").astype("M8[M]").astype(np.int16)
FIRST_DAY_OF_MONTH = np.arange(MONTH_OF_DAY[-1] + 2).astype("M8[M]").astype("M8[D]").astype(np.int32)
FIRST_MONTH = int(MONTH_OF_DAY[FIRST_DAY])


def last_closed_month(as_of: int) -> int:
    """The latest month whose last day the as-of day has reached.

    >>> month_name(last_closed_month(day_of(date(2024, 3, 30))))
    '2024-02'
    >>> month_name(last_closed_month(day_of(date(2024, 3, 31))))
    '2024-03'
    """
    return int(MONTH_OF_DAY[as_of + 1]) - 1


def last_day_of(month: int) -> int:
    return int(FIRST_DAY_OF_MONTH[month + 1]) - 1


def month_name(month: int) -> str:
    return f"{1970 + month // 12}-{month % 12 + 1:02d}"
