"""Parquet. A row's "line" is its number, from 1."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from functools import partial
from itertools import groupby
from typing import Any

import numpy as np
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq

from ebbwatch.models.calendar import SECONDS_A_DAY
from ebbwatch.models.errors import InputError
from ebbwatch.models.events.text import Text
from ebbwatch.streams.inputs.forms.arrow_cells import cells_of, seconds_in
from ebbwatch.streams.inputs.forms.stored import Stored
from ebbwatch.streams.inputs.forms.table import Block, Table

BLOCK_ROWS = 125_000
_STREAMING = {"buffer_size": 1 << 20, "pre_buffer": False}
_REPETITIVE = ("genres", "kind", "direction")  # quicker to read as codes
_DAYS_TO_9999 = 2_932_896


class ParquetTable(Table):
    def __init__(self, stored: Stored) -> None:
        self.stored = stored
        with self._open() as file:
            self.headers = file.schema_arrow.names
            self._text_paths = [leaf.path for leaf in file.schema if leaf.logical_type.type == "STRING"]
        self.sample = []

    @contextmanager
    def _open(self, repetitive: list[str] | None = None) -> Iterator[Any]:
        path = self.stored.path
        with self._damage_reported(), pq.ParquetFile(path, read_dictionary=repetitive, **_STREAMING) as file:
            yield file

    @contextmanager
    def _damage_reported(self) -> Iterator[None]:
        try:
            yield
        except (pa.ArrowException, pl.exceptions.PolarsError, OSError, UnicodeError):
            raise InputError(f"{self.stored.name}: the Parquet file is cut short or damaged.") from None

    def sampled(self, header: str) -> list[str]:
        return next((cells["text"].head(100).to_list() for cells in self.survey([header])), [])

    def blocks(self, columns: Mapping[str, str]) -> Iterator[Block]:
        headers = [columns.get(field) for field in _REPETITIVE]
        repetitive = [path for path in self._text_paths if path.partition(".list.")[0] in headers]
        with self._open(repetitive) as file:
            done, size = 0, self.stored.size
            for batch in _batches(file, list({*columns.values()})):
                cells = {field: self._cells(field, header, batch[header]) for field, header in columns.items()}
                lines, causes = np.arange(done + 1, done + 1 + len(batch)), np.zeros(len(batch), np.uint8)
                originals, done = partial(self._originals, done), done + len(batch)
                yield Block(cells, lines, causes, originals, size * done // max(1, file.metadata.num_rows))

    def _cells(self, field: str, header: str, array: Any) -> Text | np.ndarray:
        try:
            return cells_of(field, array)
        except pl.exceptions.PolarsError:
            raise InputError(
                f"{self.stored.name}: column {header!r} holds {array.type}, not text or numbers."
            ) from None

    def _originals(self, first: int, rows: np.ndarray) -> pl.Series:
        """Only now are the other columns read."""
        with self._damage_reported():
            run = pl.scan_parquet(self.stored.path, glob=False).slice(first, int(rows[-1]) + 1).collect()
            return pl.DataFrame([_printable(column) for column in run[rows]]).to_struct().struct.json_encode()


def _batches(file: Any, headers: list[str]) -> Iterator[Any]:
    """A batch that spans row groups is copied together, so only small groups share one."""
    ends = np.cumsum([file.metadata.row_group(group).num_rows for group in range(file.num_row_groups)])
    for _, groups in groupby(range(len(ends)), lambda group: 4 * ends[group] // BLOCK_ROWS):
        yield from file.iter_batches(BLOCK_ROWS, list(groups), headers, use_threads=False)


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
