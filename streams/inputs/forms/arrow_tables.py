"""Tables whose columns have types: Parquet files, and frames in memory. A row's "line" is its number, from 1."""

from collections.abc import Iterator, Mapping
from functools import cached_property, partial
from typing import Any

import numpy as np
import polars as pl
import pyarrow as pa

from ebbwatch.models.calendar import SECONDS_A_DAY
from ebbwatch.models.errors import InputError
from ebbwatch.models.events.text import Text
from ebbwatch.streams.inputs.forms.arrow_cells import cells_of, seconds_in
from ebbwatch.streams.inputs.forms.table import SAMPLE_ROWS, Block, Table, labels
from ebbwatch.streams.settings.inputs import Frame

BLOCK_ROWS = 125_000
_DAYS_TO_9999 = 2_932_896


class ArrowTable(Table):
    """The fields of a struct are columns of their own, such as `customer.id`."""

    def __init__(self, name: str, size: int, schema: Any, rows: int) -> None:
        self.name, self.size, self._rows = name, size, rows
        self._types = dict(_leaves(schema))
        self.headers = list(self._types)

    def _batches(self, columns: Mapping[str, str], rows: int) -> Iterator[Any]:
        """Record batches of at most so many rows, which hold at least those columns."""
        raise NotImplementedError

    def _slice(self, first: int, count: int) -> pl.DataFrame:
        raise NotImplementedError

    def blocks(self, columns: Mapping[str, str]) -> Iterator[Block]:
        done = 0
        for batch in self._batches(columns, BLOCK_ROWS):
            cells = {field: self._cells(field, header, batch) for field, header in columns.items()}
            lines, causes = np.arange(done + 1, done + 1 + len(batch)), np.zeros(len(batch), np.uint8)
            originals, done = partial(self._originals, done), done + len(batch)
            yield Block(cells, lines, causes, originals, self.size * done // max(1, self._rows))

    def holds_numbers(self, header: str) -> bool:
        return pa.types.is_floating(self._types[header]) or pa.types.is_decimal(self._types[header])

    def sampled(self, header: str) -> list[str]:
        try:
            cells = cells_of("", _column(self._head, header)) if self._head else None
        except (pl.exceptions.PolarsError, pa.ArrowException):
            return []
        return list(filter(None, cells.to_list())) if isinstance(cells, Text) else []

    @cached_property
    def _head(self) -> Any:
        return next(self._batches({f"#{header}": header for header in self.headers}, SAMPLE_ROWS), None)

    def _cells(self, field: str, header: str, batch: Any) -> Text | np.ndarray:
        try:
            return cells_of(field, _column(batch, header))
        except (pl.exceptions.PolarsError, pa.ArrowException):
            kind = self._types[header]
            raise InputError(f"{self.name}: column {header!r} holds {kind}, not text or numbers.") from None

    def _originals(self, first: int, rows: np.ndarray) -> pl.Series:
        """Only now are the other columns read."""
        run = self._slice(first, int(rows[-1]) + 1)
        return pl.DataFrame([_printable(column) for column in run[rows]]).to_struct().struct.json_encode()


class FrameTable(ArrowTable):
    def __init__(self, frame: Frame) -> None:
        data = frame.data
        self._table = data.to_arrow() if isinstance(data, pl.DataFrame) else _from_pandas(data)
        super().__init__(frame.name, self._table.nbytes, self._table.schema, len(self._table))

    def _batches(self, columns: Mapping[str, str], rows: int) -> Iterator[Any]:
        return iter(self._table.to_batches(rows))

    def _slice(self, first: int, count: int) -> pl.DataFrame:
        return pl.DataFrame(self._table.slice(first, count))


def _from_pandas(frame: Any) -> Any:
    """An index that has a name is a column. A column of mixed types is read as the text of its values."""
    frame = frame.reset_index([name for name in frame.index.names if name not in (None, *frame.columns)])
    arrays = []
    for _, column in frame.items():
        try:
            arrays.append(pa.array(column.astype("string") if column.dtype.name.startswith("period") else column))
        except (pa.ArrowException, OverflowError, TypeError):
            arrays.append(pa.array(column.astype("string")))
    return pa.table(arrays, labels([*map(str, frame.columns)]))


def _leaves(fields: Any, prefix: str = "") -> Iterator[tuple[str, Any]]:
    for field in fields:
        if pa.types.is_struct(field.type):
            yield from _leaves(field.type, f"{prefix}{field.name}.")
        else:
            yield prefix + field.name, field.type


def _column(batch: Any, header: str) -> Any:
    if header in batch.schema.names:
        return batch[header]
    table = pa.Table.from_batches([batch])
    while header not in table.schema.names:
        table = table.flatten()
    return table[header].combine_chunks()


def _printable(column: pl.Series) -> pl.Series:
    """JSON has no bytes, and no spelling for a time beyond the year 9999."""
    if column.dtype == pl.Binary:
        return column.bin.encode("hex")
    if "Binary" in str(column.dtype):
        return pl.Series(column.name, map(repr, column.to_list()), pl.String)
    if column.dtype in (pl.Date, pl.Datetime):
        beyond = np.abs(seconds_in(column.rechunk().to_arrow())) > _DAYS_TO_9999 * SECONDS_A_DAY
        return column.to_physical() if beyond.any() else column
    return column
