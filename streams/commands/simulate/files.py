"""Writes simulated events chunk by chunk, so that a history of any length fits in memory."""

from collections.abc import Iterable
from contextlib import ExitStack
from pathlib import Path
from typing import BinaryIO

import polars as pl

from ebbwatch.models.simulation.records import csv_rows, with_iso_times

Chunks = Iterable[pl.DataFrame]


def write_events(chunks: Chunks, path: Path) -> int:
    """The suffix chooses the format, and the file appears only once it is whole. Returns its rows."""
    partial = path.with_name(f"{path.name}.partial")
    try:
        with partial.open("wb") as file:
            rows = _WRITERS[path.suffix](chunks, file)
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)
    return rows


def _write_csv(chunks: Chunks, file: BinaryIO) -> int:
    rows = 0
    for chunk in chunks:
        csv_rows(chunk).write_csv(file, include_header=not rows)
        rows += len(chunk)
    return rows


def _write_json_lines(chunks: Chunks, file: BinaryIO) -> int:
    rows = 0
    for chunk in chunks:
        with_iso_times(chunk).write_ndjson(file)
        rows += len(chunk)
    return rows


def _write_parquet(chunks: Chunks, file: BinaryIO) -> int:
    from pyarrow.parquet import ParquetWriter

    rows, writer = 0, None
    with ExitStack() as stack:
        for chunk in chunks:
            table = chunk.to_arrow()
            writer = writer or stack.enter_context(ParquetWriter(file, table.schema))
            writer.write_table(table)
            rows += len(chunk)
    return rows


_WRITERS = {".csv": _write_csv, ".jsonl": _write_json_lines, ".parquet": _write_parquet}
