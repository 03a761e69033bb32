"""Writes simulated events chunk by chunk, so that a history of any length fits in memory."""

import time
from collections.abc import Iterable, Iterator
from contextlib import ExitStack
from pathlib import Path
from typing import BinaryIO

import polars as pl

from ebbwatch.models.calendar import SECONDS_A_DAY
from ebbwatch.models.events.kinds import INPUT_NAMES, Service
from ebbwatch.models.simulation.feed import Feed
from ebbwatch.models.simulation.records import csv_rows, with_iso_times
from ebbwatch.models.simulation.scenario import Scenario

Chunks = Iterable[pl.DataFrame]


def write_operator(out: Path, scenario: Scenario, services: list[Service], suffix: str) -> Iterator[tuple[Path, int]]:
    """Yields each file, named as its option is, and its rows."""
    until, accounts = min(time.time(), (scenario.last_day + 1) * SECONDS_A_DAY), []
    out.mkdir(parents=True, exist_ok=True)
    for service in services:
        feed, path = Feed(service, scenario), out / f"{INPUT_NAMES[service]}.{suffix}"
        yield path, write_events(feed.history(until), path)
        accounts += [feed.accounts(until=until)] if scenario.accounts else []
    if accounts:
        path = out / f"accounts.{suffix}"
        yield path, write_events([pl.concat(accounts).sort("time", maintain_order=True)], path)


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
