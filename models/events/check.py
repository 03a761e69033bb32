"""The rules that a record must meet, applied to whole columns. Files and topics both come through here."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from ebbwatch.models.calendar import FIRST_DAY, LAST_DAY, SECONDS_A_DAY
from ebbwatch.models.compiled import kernel, load_byte
from ebbwatch.models.errors import InputError
from ebbwatch.models.events.batch import EVENT, VERSION, Events
from ebbwatch.models.events.causes import MAX_GENRES, MAX_GENRES_BYTES, MAX_ID_BYTES, MAX_MONEY, MAX_QUANTITY, Cause
from ebbwatch.models.events.deferred import coded
from ebbwatch.models.events.kinds import IS_PURCHASE, IS_USAGE, Kind, Service
from ebbwatch.models.events.numbers import read_numbers
from ebbwatch.models.events.revisions import BAD_REVISION, EVERY_REVISION, NO_REVISION, TRUTH_WORDS, read_revisions
from ebbwatch.models.events.text import Text
from ebbwatch.models.events.times import ABSENT, UNREADABLE, read_times

Columns = Mapping[str, Text | np.ndarray]

KIND_WORDS = {
    "": Kind.OTHER,
    "call": Kind.CALL,
    "sms": Kind.SMS,
    "data": Kind.DATA,
    "recharge": Kind.RECHARGE,
    "refund": Kind.REFUND,
}
_OUTGOING_WORDS = {"": 1, "out": 1, "in": 0}
UNKNOWN_WORD = 255
_TEXT_FIELDS = ("subscriber_id", "time", "event_id", "genres")
_NO_GENRES = Text.of([""])


class Checked(NamedTuple):
    events: Events  # one for every row; only those whose cause is 0 mean anything
    causes: np.ndarray


def check(
    service: Service,
    columns: Columns,
    timezone: str,
    arrival: float | np.ndarray,
    kinds: Mapping[str, int] = KIND_WORDS,
) -> Checked:
    """Read `FIELDS[service]`. `arrival` is when the rows arrived, in Unix seconds.

    >>> rows = {"subscriber_id": Text.of(["7", "8"]), "time": Text.of(["2024-03-01", "2024-02-30"])}
    >>> [Cause(cause).name for cause in check(Service.VOD, rows, "UTC", 1.8e9).causes]
    ['FINE', 'BAD_TIME']
    """
    count = len(columns["time"])
    subscribers, times, ids, genres = (text_column(columns, name) for name in _TEXT_FIELDS)
    assert subscribers is not None and times is not None
    rental = service is Service.VOD
    codes, genre_lists = coded(genres) if genres else (np.zeros(count, np.int32), _NO_GENRES)
    bad_lists = _bad_genre_lists(genre_lists)
    records, causes = np.empty(count, EVENT), np.empty(count, np.uint8)
    _check(
        *subscribers.spans,
        *read_times(times, timezone),
        np.full(count, arrival, np.float64),
        ids.hashes() if ids else np.zeros(count, np.uint64),
        _numbers(columns.get("price" if rental else "amount"), count),
        _numbers(columns.get("quantity"), count),
        read_words(text_column(columns, "kind"), {"": Kind.RENTAL} if rental else kinds, count),
        read_words(text_column(columns, "direction"), _OUTGOING_WORDS, count),
        codes,
        bad_lists,
        records,
        causes,
    )
    good_lists = Text(genre_lists.data, genre_lists.starts, np.where(bad_lists, genre_lists.starts, genre_lists.ends))
    return Checked(Events(subscribers, records, good_lists, _versions(columns, timezone, records, causes)), causes)


def _versions(columns: Columns, timezone: str, records: np.ndarray, causes: np.ndarray) -> np.ndarray | None:
    """None if no row has a revision or is a void. Adds to `causes`, and takes the usage out of voids."""
    revision_cells, void_cells = (_unless_empty(text_column(columns, name)) for name in ("revision", "void"))
    if revision_cells is None and void_cells is None:
        return None
    revisions = read_revisions(revision_cells, timezone) if revision_cells else np.full(len(records), NO_REVISION)
    voids = read_words(void_cells, TRUTH_WORDS, len(records))
    for cause, rows in (
        (Cause.BAD_REVISION, revisions == BAD_REVISION),
        (Cause.BAD_VOID, voids == UNKNOWN_WORD),
        (Cause.VOID_WITHOUT_ID, (voids == 1) & (records["id"] == 0)),
    ):
        causes[rows & (causes == 0)] = cause
    versions = np.zeros(len(records), VERSION)
    versions["void"] = voids == 1
    versions["revision"] = np.where(revisions >= 0, revisions, np.where(voids == 1, EVERY_REVISION, 0))
    records["used"] &= voids == 0
    return versions if versions["revision"].any() or voids.any() else None


def _unless_empty(column: Text | None) -> Text | None:
    return column if column and (column.ends > column.starts).any() else None


def kind_words(pairs: list[str]) -> dict[str, int]:
    """The usual words for kinds, and an operator's own, each given as `WORD=KIND`."""
    words: dict[str, int] = dict(KIND_WORDS)
    for pair in pairs:
        word, _, kind = (part.strip().lower() for part in pair.rpartition("="))
        if not word or not kind or kind not in KIND_WORDS:
            raise InputError(f"--kind {pair}: the kinds are call, sms, data, recharge and refund.")
        words[word] = KIND_WORDS[kind]
    return words


def text_column(columns: Columns, name: str) -> Text | None:
    column = columns.get(name)
    assert not isinstance(column, np.ndarray)
    return column


def _numbers(column: Text | np.ndarray | None, count: int) -> np.ndarray:
    if column is None:
        return np.full(count, np.nan)
    return read_numbers(column) if isinstance(column, Text) else np.require(column, np.float64, ["C", "W"])


def read_words(column: Text | None, meanings: Mapping[str, int], count: int) -> np.ndarray:
    if column is None:
        return np.full(count, meanings[""], np.uint8)
    codes, words = coded(column)
    return np.array([meanings.get(word.strip().lower(), UNKNOWN_WORD) for word in words.to_list()], np.uint8).take(
        codes
    )


def _bad_genre_lists(lists: Text) -> np.ndarray:
    sizes = lists.sizes()
    bad = sizes > MAX_GENRES_BYTES
    for index in np.flatnonzero(sizes > MAX_GENRES).tolist():
        bad[index] |= lists[index].count(b"|") >= MAX_GENRES
    return bad


@kernel
def _check(
    names: np.ndarray,
    starts: np.ndarray,
    ends: np.ndarray,
    seconds: np.ndarray,
    days: np.ndarray,
    arrivals: np.ndarray,
    ids: np.ndarray,
    money: np.ndarray,
    quantities: np.ndarray,
    kinds: np.ndarray,
    outgoing: np.ndarray,
    genres: np.ndarray,
    bad_lists: np.ndarray,
    records: np.ndarray,
    causes: np.ndarray,
) -> None:
    for i in range(len(records)):
        first = starts[i]
        while first < ends[i] and load_byte(names, first) <= 32:
            first += 1
        quantity = 1.0 if np.isnan(quantities[i]) else quantities[i]
        if first == ends[i]:
            cause = Cause.NO_ID
        elif ends[i] - starts[i] > MAX_ID_BYTES:
            cause = Cause.LONG_ID
        elif seconds[i] <= UNREADABLE:
            cause = Cause.NO_TIME if seconds[i] == ABSENT else Cause.BAD_TIME
        elif days[i] < FIRST_DAY:
            cause = Cause.EARLY_TIME
        elif seconds[i] > arrivals[i] + SECONDS_A_DAY or days[i] > LAST_DAY:
            cause = Cause.FUTURE_TIME
        elif abs(money[i]) > MAX_MONEY:
            cause = Cause.BAD_MONEY
        elif kinds[i] == UNKNOWN_WORD:
            cause = Cause.BAD_KIND
        elif not 0 <= quantity <= MAX_QUANTITY:
            cause = Cause.BAD_QUANTITY
        elif outgoing[i] == UNKNOWN_WORD:
            cause = Cause.BAD_DIRECTION
        elif bad_lists[genres[i]]:
            cause = Cause.BAD_GENRES
        else:
            cause = Cause.FINE
        causes[i] = cause.value
        record, kind = records[i], kinds[i] if kinds[i] != UNKNOWN_WORD else np.uint8(Kind.OTHER.value)
        is_refund = kind == Kind.REFUND.value or (money[i] < 0 and IS_PURCHASE[kind])
        record.kind = Kind.REFUND.value if is_refund else kind
        record.money = -abs(money[i]) if is_refund else abs(money[i])  # negative usage is a debit
        record.id, record.quantity, record.genres = ids[i], quantity, genres[i]
        record.second, record.day = seconds[i], days[i]
        record.used = IS_USAGE[record.kind] and quantity > 0 and outgoing[i] == 1
