"""An Arrow column of any type as the cells of a field."""

from functools import cache, partial
from typing import Any

import numpy as np
import polars as pl
import pyarrow as pa

from ebbwatch.models.calendar import LAST_DAY, SECONDS_A_DAY
from ebbwatch.models.events.deferred import Coded, Instants
from ebbwatch.models.events.numbering import distinct
from ebbwatch.models.events.text import Text
from ebbwatch.streams.inputs.forms.table import NUMBER_FIELDS
from ebbwatch.streams.inputs.spelling.cells import text_of

_TEXT_TYPES = (pa.string(), pa.large_string())
_PER_SECOND = {"s": 1, "ms": 10**3, "us": 10**6, "ns": 10**9}


def cells_of(field: str, array: Any) -> Text | np.ndarray:
    if array.type in _TEXT_TYPES:
        text = Text.from_arrow(array)
        array.validate(full=text.data.max(initial=0) > 127)  # ASCII is UTF-8 already
        return text
    if _is_coded(array):
        return _words(array)
    if isinstance(array, pa.ListArray | pa.LargeListArray) and _is_coded(array.values) and not array.values.null_count:
        return _lists(array)
    if field in NUMBER_FIELDS and (array.type == pa.float64() or pa.types.is_integer(array.type)):
        return _numbers(array, np.nan).astype(np.float64)
    if field == "revision" and pa.types.is_timestamp(array.type):  # its fractions of a second matter
        return text_of(pl.Series(array).dt.to_string("iso:strict"))
    if pa.types.is_date(array.type) or pa.types.is_timestamp(array.type):
        return _times(array)
    column = pl.Series(array)
    if column.dtype == pl.List:
        column = column.cast(pl.List(pl.String)).list.join("|")
    elif column.dtype == pl.Binary and field == "event_id":
        column = column.bin.encode("hex")
    elif column.dtype == pl.Duration:
        column = column.dt.total_milliseconds() / 1000
    elif column.dtype.is_float():
        column = column.fill_nan(None)
    return text_of(column.cast(pl.String))


def _numbers(array: Any, null: float) -> np.ndarray:
    """Not by the array's own `to_numpy`, which imports pandas."""
    return pl.Series(array).fill_null(null).to_numpy() if array.null_count else np.from_dlpack(array)


def _is_coded(array: Any) -> bool:
    return pa.types.is_dictionary(array.type) and array.type.value_type in _TEXT_TYPES


def _words(array: Any) -> Coded:
    """A null is an empty word, after the others."""
    array.dictionary.validate(full=True)
    words = Text.from_arrow(array.dictionary)
    numbers = _numbers(array.indices, len(words)).astype(np.int32)
    if numbers.view(np.uint32).max(initial=0) >= len(words):  # a null, or a code out of range
        array.validate(full=True)
    return Coded(numbers, Text(words.data, np.append(words.starts, 0), np.append(words.ends, 0)))


def _lists(array: Any) -> Coded:
    """Each run of codes is taken as a string, so that only the distinct lists are joined."""
    items, bounds = _words(array.values), _numbers(array.offsets, 0).astype(np.int64)
    runs = items.numbers.astype(np.min_scalar_type(len(items.words)))
    bounds *= runs.itemsize
    codes, lists = distinct(Text(runs.view(np.uint8), bounds[:-1], bounds[1:]))
    words = items.words.take(lists.joined().view(runs.dtype))
    return Coded(codes, text_of(words.to_lists(lists.sizes() // runs.itemsize).list.join("|")))


def seconds_in(times: Any) -> np.ndarray:
    """From 1970, of dates or of times. A null gives 0."""
    if times.type == pa.date32():
        return _numbers(times.view(pa.int32()), 0) * np.int64(SECONDS_A_DAY)
    return _numbers(times.view(pa.int64()), 0) // _PER_SECOND[getattr(times.type, "unit", "ms")]


def _times(times: Any) -> Text:
    zoned = getattr(times.type, "tz", None) is not None
    size = 10 if times.type == pa.date32() else 19 + zoned
    if times.null_count:
        return _iso(size * pl.Series(times).is_not_null().to_numpy(), seconds_in(times))
    return Instants(seconds_in(times), not zoned, partial(_iso, size))


def _iso(sizes: int | np.ndarray, seconds: np.ndarray) -> Text:
    """ISO 8601 put together from tables of days and of clock times, many times faster than formatting."""
    days, clocks = _spellings()
    day = seconds // SECONDS_A_DAY
    words, starts = days.take(day, axis=0, mode="clip"), np.arange(5, 32 * len(seconds), 32)
    words[:, 2] = clocks[seconds - day * SECONDS_A_DAY]
    return Text(words.view(np.uint8).ravel(), starts, starts + sizes)


@cache
def _spellings() -> tuple[np.ndarray, np.ndarray]:
    """Four words for each day, padded so that the third is its clock time; and that word for each second."""
    days = np.arange(LAST_DAY + 2).astype("M8[D]").astype("S10")
    padded = np.char.add(np.char.add(b" " * 5, days), b"T00:00:00Z").astype("S32")
    pairs = [b"%02d" % number for number in range(60)]
    minutes = [hour + b":" + minute + b":" for hour in pairs[:24] for minute in pairs]
    clocks = np.char.add(np.array(minutes)[:, None], np.array(pairs)).ravel()
    return padded.view(np.uint64).reshape(-1, 4), clocks.view(np.uint64)
