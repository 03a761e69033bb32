"""Rows of one output, which become a frame or JSON only when they are read.

A first close may give tens of millions. As alerts they take 17 bytes each, as a frame 150, and as JSON 300.
"""

from collections.abc import Callable, Iterator
from functools import cache, cached_property, lru_cache
from itertools import groupby
from typing import Any, NamedTuple, Protocol

import numpy as np
import orjson
import polars as pl

from ebbwatch.models.engine.concatenation import Part, Words, concatenate
from ebbwatch.models.events.text import Text


class Picked(NamedTuple):
    """A column with few distinct values: each row has the one at its place. With no `places`, all have the first."""

    values: tuple[Any, ...]
    places: np.ndarray | None = None
    dtype: pl.DataType = pl.String()


Joined = list[Picked | Text | np.ndarray]
"""A column of strings, each made of a value from all of these."""


class Lists(Protocol):
    """A column of lists."""

    def to_list(self) -> list[Any]: ...

    def to_series(self) -> pl.Series: ...


Column = Picked | Text | np.ndarray | Joined | pl.Series | Lists
"""An array holds whole numbers from 0 up, or floats with NaN for null."""


class OutputRows:
    """`columns_of` gives the columns of a slice of the rows.

    >>> rows = OutputRows(range(2), lambda part: {"id": [Picked(("a",)), np.array([7, 8])[part]]})
    >>> rows.json().to_list(), rows["id"].to_list()
    (['{"id":"a7"}', '{"id":"a8"}'], ['a7', 'a8'])
    """

    def __init__(self, span: range, columns_of: Callable[[slice], dict[str, Column]]) -> None:
        self._span, self._columns_of = span, columns_of

    @staticmethod
    def of(frame: pl.DataFrame) -> "OutputRows":
        return OutputRows(range(len(frame)), lambda part: dict(frame[part].to_dict()))

    def __len__(self) -> int:
        return len(self._span)

    def __contains__(self, name: str) -> bool:
        return name in self._columns

    def __getitem__(self, name: str) -> pl.Series:
        return series_of(self._columns[name], len(self)).alias(name)

    def slices(self, most: int) -> Iterator["OutputRows"]:
        if len(self) <= most:
            return iter([self])
        return (OutputRows(self._span[at : at + most], self._columns_of) for at in range(0, len(self), most))

    def frame(self, *names: str) -> pl.DataFrame:
        """All columns, unless some are named."""
        return pl.DataFrame([self[name] for name in names or self._columns])

    def values(self, name: str) -> list[Any]:
        return _values_of(self._columns[name], len(self))

    def dicts(self) -> list[dict[str, Any]]:
        """For a few rows this is quicker than `json`, whose cost is mostly for each column."""
        columns = self._columns
        return [dict(zip(columns, row, strict=True)) for row in zip(*map(self.values, columns), strict=True)]

    def text(self, name: str, prefix: str = "") -> Text:
        """A column of strings without nulls."""
        return _text_of(self._columns[name], len(self), prefix)

    def json(self, end: bytes = b"") -> Text:
        """An object for each row, followed by `end`. They follow one another in `data`, and fill it."""
        parts: list[Part] = []
        spelled = cache(_each_escaped)  # a subscriber's id is in two columns
        for are_series, named in groupby(self._columns.items(), lambda item: _needs_polars(item[1])):
            if are_series:
                objects = Text.from_series(self.frame(*dict(named)).to_struct().struct.json_encode())
                parts += b",", _each(Text(objects.data, objects.starts + 1, objects.ends - 1))
            else:
                for name, column in named:
                    parts += b",", orjson.dumps(name), b":", *_json_parts(column, spelled)
        return concatenate([b"{", *parts[1:], b"}", end], len(self))

    @cached_property
    def _columns(self) -> dict[str, Column]:
        return self._columns_of(slice(self._span.start, self._span.stop))


def series_of(column: Column, count: int) -> pl.Series:
    if isinstance(column, Picked):
        values = _series(column.values, column.dtype)
        return values.new_from_index(0, count) if column.places is None else values[column.places.astype(np.uint32)]
    if isinstance(column, np.ndarray | pl.Series):
        return pl.Series(column, nan_to_null=True)
    return (_text_of(column, count) if isinstance(column, list) else column).to_series()


def _values_of(column: Column, count: int) -> list[Any]:
    if isinstance(column, Picked):
        values, places, _ = column
        return [values[0]] * count if places is None else [values[place] for place in places.tolist()]
    if isinstance(column, np.ndarray):
        return [None if value != value else value for value in column.tolist()]
    if isinstance(column, list):
        return ["".join(map(str, parts)) for parts in zip(*(_values_of(each, count) for each in column), strict=True)]
    return column.to_list()


def _needs_polars(column: Column) -> bool:
    """To be written as JSON."""
    return column.dtype.kind == "f" if isinstance(column, np.ndarray) else not isinstance(column, Picked | Text | list)


def _text_of(column: Column, count: int, prefix: str = "") -> Text:
    column = Text.from_series(column) if isinstance(column, pl.Series) else column
    assert isinstance(column, Picked | Text | np.ndarray | list)
    if isinstance(column, Text) and not prefix:
        return column
    return concatenate([prefix.encode(), *_parts(column, str.encode, _each)], count)


def _json_parts(column: Column, spell_text: Callable[[Text], Part]) -> list[Part]:
    if isinstance(column, Text | list):
        return [b'"', *_parts(column, _escaped, spell_text), b'"']
    return [*_parts(column, orjson.dumps, spell_text)]


def _parts(column: Column, spell: Callable[[Any], bytes], spell_text: Callable[[Text], Part]) -> Iterator[Part]:
    for each in column if isinstance(column, list) else [column]:
        if isinstance(each, Picked):
            yield spell(each.values[0]) if each.places is None else (_words(each.values, spell), each.places)
        else:
            yield spell_text(each) if isinstance(each, Text) else np.asarray(each)


def _each_escaped(text: Text) -> tuple[Words, np.ndarray]:
    words, places = _each(text)
    return _each(Text.of(map(_escaped, text.to_list()))) if _needs_escapes(words.data) else (words, places)


def _each(text: Text) -> tuple[Words, np.ndarray]:
    return Words.of(text), np.arange(len(text))


def _needs_escapes(data: np.ndarray) -> bool:
    return bool(((data < ord(" ")) | (data == ord('"')) | (data == ord("\\"))).any())


def _escaped(text: str) -> bytes:
    return orjson.dumps(text)[1:-1]


@lru_cache
def _words(values: tuple[Any, ...], spell: Callable[[Any], bytes]) -> Words:
    return Words.of(Text.of(map(spell, values)))


@lru_cache
def _series(values: tuple[Any, ...], dtype: pl.DataType) -> pl.Series:
    return pl.Series(list(values), dtype=dtype)
