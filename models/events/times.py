"""Times in text, as instants and as days of the operator's time zone."""

from bisect import bisect_left
from datetime import datetime
from functools import cache
from zoneinfo import ZoneInfo

import numpy as np

from ebbwatch.models.calendar import FIRST_DAY, FIRST_DAY_OF_MONTH, LAST_DAY, SECONDS_A_DAY
from ebbwatch.models.compiled import inlined, kernel, load_byte
from ebbwatch.models.events.deferred import Instants
from ebbwatch.models.events.numbers import digit_at, read_number
from ebbwatch.models.events.text import Text

UNREADABLE = -(2**62)
ABSENT = UNREADABLE - 1
_MILLISECONDS_FROM = 1e11  # as seconds this is the year 5138; as milliseconds, 1973
_FAR = 2**40  # stands for any time far outside the calendar


def read_times(text: Text, timezone: str) -> tuple[np.ndarray, np.ndarray]:
    """Unix seconds (or `UNREADABLE` or `ABSENT`), and local days.

    >>> times = Text.of(["2024-03-31T23:59", "2024-03-31T21:01Z", "20240331", "1711918860000"])
    >>> read_times(times, "Europe/Istanbul")[1].astype("M8[D]").astype(str).tolist()
    ['2024-03-31', '2024-04-01', '2024-03-31', '2024-04-01']
    """
    seconds, days = np.empty(len(text), np.int64), np.empty(len(text), np.int64)
    if isinstance(text, Instants):
        _place_all(text.numbers, text.local, *_offsets_of(timezone), seconds, days)
    else:
        _read_times(*text.spans, *_offsets_of(timezone), seconds, days)
    return seconds, days


@cache
def _offsets_of(timezone: str) -> tuple[np.ndarray, np.ndarray]:
    """The instants at which the zone's offset changes, and the offset from each on."""
    zone = ZoneInfo(timezone)

    def offset(instant: int) -> int:
        return int(datetime.fromtimestamp(instant, zone).utcoffset().total_seconds())  # type: ignore[union-attr]

    step = 5 * SECONDS_A_DAY
    instants, offsets = [-_FAR * 2], [offset(FIRST_DAY * SECONDS_A_DAY)]
    for start in range(FIRST_DAY * SECONDS_A_DAY, LAST_DAY * SECONDS_A_DAY, step):
        if offset(start + step) != offsets[-1]:
            span = range(start, start + step + 1)
            instants.append(span[bisect_left(span, True, key=lambda at: offset(at) != offsets[-1])])
            offsets.append(offset(start + step))
    return np.array([*instants, _FAR * 2]), np.array(offsets)


@inlined
def _pair(data: np.ndarray, at: int, end: int) -> int:
    """Two digits' value, or a negative number."""
    tens, units = digit_at(data, at, end), digit_at(data, at + 1, end)
    return tens * 10 + units if tens >= 0 and units >= 0 else -10_000


@inlined
def _is(data: np.ndarray, at: int, end: int, character: int) -> int:
    return 1 if at < end and load_byte(data, at) == character else 0


@inlined
def _clock(data: np.ndarray, at: int, end: int) -> tuple[int, int]:
    """Seconds in HH[:MM[:SS]], colons optional (negative if there is no such time), and where it ends."""
    seconds, at = _pair(data, at, end) * 3600, at + 2
    for unit in (60, 1):
        after = at + _is(data, at, end, 58)  # ":"
        value = _pair(data, after, end)
        if not 0 <= value <= (59 if unit == 60 else 60):
            break
        seconds, at = seconds + min(value, 59) * unit, after + 2
    return (seconds if seconds <= SECONDS_A_DAY else -1), at


@inlined
def _iso(data: np.ndarray, at: int, end: int) -> tuple[int, bool]:
    """Seconds, and whether they are local for want of an offset."""
    year = _pair(data, at, end) * 100 + _pair(data, at + 2, end)
    dash = _is(data, at + 4, end, 45)  # "-"
    month, day = _pair(data, at + 4 + dash, end), _pair(data, at + 6 + 2 * dash, end)
    if year < 0 or not 1 <= month <= 12 or day < 1 or dash != _is(data, at + 6 + dash, end, 45):
        return UNREADABLE, False
    months, at = (year - 1970) * 12 + month - 1, at + 8 + 2 * dash
    if at < end and load_byte(data, at) | 32 not in (116, 32):  # "T", "t" or a space
        return UNREADABLE, False
    if not 0 <= months < len(FIRST_DAY_OF_MONTH) - 1:
        return (_FAR if months > 0 else -_FAR), False
    day += FIRST_DAY_OF_MONTH[months] - 1
    clock, at = _clock(data, at + 1, end) if at < end else (0, at)
    if day >= FIRST_DAY_OF_MONTH[months + 1] or clock < 0:
        return UNREADABLE, False
    if (_is(data, at, end, 46) or _is(data, at, end, 44)) and digit_at(data, at + 1, end) >= 0:  # ".", ","
        at += 1
        while digit_at(data, at, end) >= 0:
            at += 1
    seconds = day * SECONDS_A_DAY + clock
    if at == end:
        return seconds, True
    at += _is(data, at, end - 1, 32)
    sign = load_byte(data, at)
    if sign | 32 == 122 and at + 1 == end:  # "Z"
        return seconds, False
    offset, at = _clock(data, at + 1, end)
    if (sign != 43 and sign != 45) or not 0 <= offset < SECONDS_A_DAY or at != end:  # "+", "-"
        return UNREADABLE, False
    return seconds + (offset if sign == 45 else -offset), False


@inlined
def _place(time: int, local: bool, changes: np.ndarray, offsets: np.ndarray, period: int) -> tuple[int, int, int]:
    """Unix seconds, the local day, and the zone's period, which is sought from the last time's."""
    instant = time - offsets[period] if local else time
    while instant < changes[period]:
        period -= 1
    while instant >= changes[period + 1]:
        period += 1
    second = time - offsets[period] if local else time
    return second, (second + offsets[period]) // SECONDS_A_DAY, period


@kernel
def _place_all(
    times: np.ndarray, local: bool, changes: np.ndarray, offsets: np.ndarray, seconds: np.ndarray, days: np.ndarray
) -> None:
    period = np.int64(0)
    for i in range(len(times)):
        seconds[i], days[i], period = _place(min(max(times[i], -_FAR), _FAR), local, changes, offsets, period)


@kernel
def _read_times(
    data: np.ndarray,
    starts: np.ndarray,
    ends: np.ndarray,
    changes: np.ndarray,
    offsets: np.ndarray,
    seconds: np.ndarray,
    days: np.ndarray,
) -> None:
    period = np.int64(0)
    for i in range(len(starts)):
        time, local = _iso(data, starts[i], ends[i])
        if time == UNREADABLE:
            number = read_number(data, starts[i], ends[i])
            if not 1e8 <= number < 1e14:  # eight digits or fewer were meant as a date, if as anything
                seconds[i] = days[i] = -_FAR if number <= 0 else UNREADABLE if ends[i] > starts[i] else ABSENT
                continue
            time = int(number / 1000 if number >= _MILLISECONDS_FROM else number)
        seconds[i], days[i], period = _place(time, local, changes, offsets, period)
