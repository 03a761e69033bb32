"""One date or month as people write it. A column has few distinct ones, so these take one at a time."""

import re
from datetime import date
from itertools import islice

from ebbwatch.streams.inputs.spelling.month_names import ENGLISH, USUAL_LANGUAGES, in_english

_MONTHS = {name[:size]: number for number, name in enumerate(ENGLISH, 1) for size in (3, 4, 9)}
_WEEKDAY = re.compile(r"^(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*\W+")
_PARTS = re.compile(r"([0-9]+)(?:st|nd|rd|th)?|([a-z]+)")
_MARKS = re.compile(r"[-/.,'\s0-9a-z年月日]{3,40}")
_MONTH_WORD = re.compile(r"[^\W\d_]{3,}(?=.*\d\d$)")
_MOST_WORDS_TRIED = 100
_ORDERS = {"dmy": (2, 1, 0), "mdy": (2, 0, 1), "ymd": (0, 1, 2)}

ANY_ORDER = "any"


def readings(text: str, today: date) -> dict[str, date]:
    """The date under each order that can read it, or under `ANY_ORDER` if its spelling fixes the order.

    >>> today = date(2025, 1, 1)
    >>> sorted(readings("01/02/2024", today)), sorted(readings("31.01.24", today))
    (['dmy', 'mdy'], ['dmy'])
    >>> readings("Jan 31st, 2024", today)
    {'any': datetime.date(2024, 1, 31)}
    """
    parts = _parts(text.removesuffix(".0") if len(text) == 10 and text[:8].isdigit() else text)
    if len(parts) == 1 and len(digits := parts[0]) == 8:
        year_last = digits[4:6] in ("19", "20")
        parts = [digits[:2], digits[2:4], digits[4:]] if year_last else [digits[:4], digits[4:6], digits[6:]]
    if len(parts) != 3:
        return {}
    if len(parts[0]) == 4 and parts[0].isdigit():
        orders = {ANY_ORDER: "ymd"}
    elif parts[0] in _MONTHS or parts[1] in _MONTHS:
        orders = {ANY_ORDER: "mdy" if parts[0] in _MONTHS else "dmy"}
    else:
        orders = {order: order for order in _ORDERS}
    found = {name: _date(*(parts[at] for at in _ORDERS[order])) for name, order in orders.items()}
    if (year_first := found.get("ymd")) and year_first > today:
        del found["ymd"]
    return {name: day for name, day in found.items() if day}


def month_of(text: str) -> date | None:
    """The first day of a month that is written without a day.

    >>> {month_of(text) for text in ("2024-03", "202403", "3/2024", "Mar-24", "2024M03")}
    {datetime.date(2024, 3, 1)}
    """
    parts = [part for part in _parts(text.removesuffix(".0")) if part != "m"]
    if len(parts) == 1 and len(parts[0]) == 6:
        parts = [parts[0][:4], parts[0][4:]]
    if len(parts) != 2 or re.fullmatch(r"\d{4}\.1", text):  # as a number, October has lost its zero
        return None
    year, month = parts if len(parts[0]) == 4 and parts[0].isdigit() else parts[::-1]
    return _date(year, month, "1") if len(year) == 4 or parts[0] in _MONTHS else None


def foreign_date(texts: list[str]) -> tuple[str, str] | None:
    """One of these that is a date or month only in another language than English, and the language that fits most.

    >>> foreign_date(["15-APR-24", "15-MAI-24", "15-OKT-24", "15-DEZ-24"]), foreign_date(["31 Feb 2024", "soon"])
    (('15-MAI-24', 'de'), None)
    """
    by_word = {
        word[0]: text for text in texts if (word := _MONTH_WORD.search(text[:60].lower())) and word[0] not in _MONTHS
    }
    best: list[str] = []
    for language in USUAL_LANGUAGES if by_word else ():
        translated = {text: in_english(text, language) for text in islice(by_word.values(), _MOST_WORDS_TRIED)}
        read = [text for text, english in translated.items() if _is_date(english) and not _is_date(text)]
        if len(read) > len(best):
            best, fitting = read, language
    return (best[0], fitting) if best else None


def _is_date(text: str) -> bool:
    return bool(readings(text, date.max) or month_of(text))


def _parts(text: str) -> list[str]:
    text = text.lower()
    if not _MARKS.fullmatch(text):
        return []
    return [number or word for number, word in _PARTS.findall(_WEEKDAY.sub("", text)) if word not in ("at", "of")]


def _date(year: str, month: str, day: str) -> date | None:
    if len(year) not in (2, 4) or len(day) > 2 or (len(month) > 2 and month not in _MONTHS):
        return None
    try:
        century = 0 if len(year) == 4 else 1900 if int(year) >= 70 else 2000
        return date(century + int(year), _MONTHS.get(month) or int(month), int(day))
    except ValueError:
        return None
