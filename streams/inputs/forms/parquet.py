"""Parquet files."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from itertools import groupby
from typing import Any

import numpy as np
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq

from ebbwatch.models.errors import InputError
from ebbwatch.streams.inputs.forms.arrow_tables import ArrowTable
from ebbwatch.streams.inputs.forms.stored import Stored

_STREAMING = {"buffer_size": 1 << 20, "pre_buffer": False}
_REPETITIVE = ("genres", "kind", "direction")  # quicker to read as codes


class ParquetTable(ArrowTable):
    def __init__(self, stored: Stored) -> None:
        self.name, self._path = stored.name, stored.path
        with self._damage_reported(), pq.ParquetFile(self._path) as file:
            super().__init__(stored.name, stored.size, file.schema_arrow, file.metadata.num_rows)
            self._text_paths = [leaf.path for leaf in file.schema if leaf.logical_type.type == "STRING"]

    def _batches(self, columns: Mapping[str, str], rows: int) -> Iterator[Any]:
        """A batch that spans row groups is copied together, so only small groups share one."""
        headers = [columns.get(field) for field in _REPETITIVE]
        repetitive = [path for path in self._text_paths if path.partition(".list.")[0] in headers]
        with self._damage_reported(), pq.ParquetFile(self._path, read_dictionary=repetitive, **_STREAMING) as file:
            ends = np.cumsum([file.metadata.row_group(group).num_rows for group in range(file.num_row_groups)])
            for _, groups in groupby(range(len(ends)), lambda group: 4 * ends[group] // rows):
                yield from file.iter_batches(rows, list(groups), list({*columns.values()}), use_threads=False)

    def _slice(self, first: int, count: int) -> pl.DataFrame:
        with self._damage_reported():
            return pl.scan_parquet(self._path, glob=False).slice(first, count).collect()

    @contextmanager
    def _damage_reported(self) -> Iterator[None]:
        try:
            yield
        except (pa.ArrowException, pl.exceptions.PolarsError, OSError, UnicodeError):
            raise InputError(f"{self.name}: the Parquet file is cut short or damaged.") from None
