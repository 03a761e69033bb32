"""A column as text, numbers, truth values or times. A value that cannot be converted becomes null."""

from collections.abc import Callable, Iterable
from typing import NamedTuple

import numpy as np
import polars as pl
import pyarrow as pa

from ebbwatch.models.events.numbers import read_numbers
from ebbwatch.models.events.revisions import TRUTH_WORDS
from ebbwatch.models.events.text import Text
from ebbwatch.models.events.times import UNREADABLE, read_times

Column = Text | np.ndarray | pl.Series
"""An empty string in a `Text`, and NaN in an array, are SQL's NULL."""

EXACT_BELOW = 2**53
"""Whole numbers from here on lose digits as floats."""

_TRUTHS = {word: bool(truth) for word, truth in TRUTH_WORDS.items() if word}


class Dialect(NamedTuple):
    """How the input spells its values."""

    timezone: str = "UTC"
    numbers: Callable[[Text], np.ndarray] = read_numbers  # NaN for an empty cell, infinity for a bad one


def as_series(column: Column) -> pl.Series:
    if isinstance(column, Text):
        cells = column.to_arrow()
        filled = pa.py_buffer(np.packbits(column.ends > column.starts, bitorder="little"))
        return pl.Series(pa.Array.from_buffers(cells.type, len(cells), [filled, *cells.buffers()[1:]]))
    return pl.Series(column, nan_to_null=True) if isinstance(column, np.ndarray) else column


def as_text(column: Column) -> pl.Series:
    """Whole floats lose their `.0`, and a list is joined by `|`.

    >>> as_text(np.array([7.0, 0.5, np.nan])).to_list()
    ['7', '0.5', None]
    """
    values = as_series(column)
    if values.dtype == pl.List:
        return values.cast(pl.List(pl.String)).list.join("|")
    if values.dtype == pl.Datetime:
        return values.dt.to_string("iso:strict")
    if values.dtype.is_float():
        return values.cast(pl.String).str.strip_suffix(".0")
    return values.cast(pl.String)


def as_spans(column: Column) -> Text:
    return column if isinstance(column, Text) else Text.from_series(as_text(column).fill_null(""))


def as_numbers(column: Column, dialect: Dialect) -> np.ndarray:
    """NaN for a null, and infinity for what is no number."""
    if isinstance(column, np.ndarray):
        return column.astype(np.float64, copy=False)
    if isinstance(column, pl.Series) and (column.dtype.is_numeric() or column.dtype in (pl.Boolean, pl.Null)):
        return column.cast(pl.Float64).to_numpy()
    return dialect.numbers(as_spans(column))


def as_truths(column: Column) -> pl.Series:
    values = as_series(column)
    if values.dtype == pl.Boolean:
        return values
    return as_text(values).str.to_lowercase().replace_strict(_TRUTHS, default=None, return_dtype=pl.Boolean)


def as_times(column: Column, dialect: Dialect) -> pl.Series:
    """As the operator's clock shows them."""
    seconds = pl.Series(read_times(as_spans(column), dialect.timezone)[0])
    instants = pl.from_epoch(seconds.set(seconds <= UNREADABLE, None)).dt.replace_time_zone("UTC")
    return instants.dt.convert_time_zone(dialect.timezone).dt.replace_time_zone(None)


def as_dates(column: Column, dialect: Dialect) -> pl.Series:
    """A number of up to five digits counts days from 1970."""
    days = as_text(column).str.extract(r"^(\d{1,5})$").cast(pl.Int32).cast(pl.Date)
    return days.fill_null(as_times(column, dialect).dt.date())


def as_lists(column: Column) -> pl.Series:
    values = as_series(column)
    return values if values.dtype == pl.List else as_text(values).str.split("|")


def side_by_side(columns: Iterable[pl.Series]) -> pl.DataFrame:
    """A column of one row is a constant, and is repeated."""
    return pl.select(pl.lit(column).first() if len(column) == 1 else column for column in columns)


def dtype_of(column: Column) -> pl.DataType:
    if isinstance(column, Text):
        return pl.String()
    return (pl.Series(column[:0]) if isinstance(column, np.ndarray) else column).dtype
