"""Tells a file's form from its first bytes, whatever its name."""

import codecs
import sys
from pathlib import Path

from ebbwatch.models.errors import InputError
from ebbwatch.streams.inputs.forms.arrow_tables import FrameTable
from ebbwatch.streams.inputs.forms.json_tables import json_table
from ebbwatch.streams.inputs.forms.stored import Stored, spool
from ebbwatch.streams.inputs.forms.table import HeaderScore, Table
from ebbwatch.streams.inputs.forms.text_tables import text_table
from ebbwatch.streams.settings.inputs import Frame, TableOptions

STANDARD_INPUT = Path("-")
_WORKBOOKS = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")
_MARKED = {
    codecs.BOM_UTF8: None,
    codecs.BOM_UTF32_LE: "utf-32",
    codecs.BOM_UTF32_BE: "utf-32",
    codecs.BOM_UTF16_LE: "utf-16",
    codecs.BOM_UTF16_BE: "utf-16",
}
_CONTROLS = bytes([*range(9), *range(14, 27), *range(28, 32)])
_PEEK_BYTES = 64 * 1024


class EmptyFile(InputError):
    """A file with nothing in it."""


def open_table(path: Path | Frame, options: TableOptions, score: HeaderScore, scratch: Path) -> Table:
    """Copies that the table needs go into `scratch`, which must outlive it."""
    return FrameTable(path) if isinstance(path, Frame) else table_in(stored_at(path, scratch), options, score, scratch)


def table_in(stored: Stored, options: TableOptions, score: HeaderScore, scratch: Path) -> Table:
    header = score if options.header else None
    head = stored.head(_PEEK_BYTES)
    if head.startswith(b"PAR1"):
        from ebbwatch.streams.inputs.forms.parquet import ParquetTable

        return ParquetTable(stored.unzipped(scratch))
    if head.startswith(_WORKBOOKS):
        from ebbwatch.streams.inputs.forms.workbook import sheet_as_csv

        return text_table(sheet_as_csv(stored.unzipped(scratch), options.sheet, score, scratch), 0, ",", header)

    encoding = next((name for mark, name in _MARKED.items() if head.startswith(mark)), options.encoding)
    if encoding and codecs.lookup(encoding).name != "utf-8":
        stored = stored.recoded(encoding, scratch)
        head = stored.head(_PEEK_BYTES)
    text = head.removeprefix(codecs.BOM_UTF8)
    _require_text(stored.name, text)
    skip = len(head) - len(text)
    return json_table(stored, skip, text) or text_table(stored, skip, options.delimiter, header)


def stored_at(path: Path, scratch: Path) -> Stored:
    """What can be read only once is copied."""
    if path == STANDARD_INPUT:
        return spool("standard input", sys.stdin.buffer, scratch)
    stored = Stored(str(path).encode(errors="replace").decode(), path)
    if path.is_file():
        return stored
    with stored.open() as (_, pipe):
        return spool(stored.name, pipe, scratch)


def _require_text(name: str, head: bytes) -> None:
    if not head.strip():
        raise EmptyFile(f"{name}: the file is empty.")
    if len(head.translate(None, _CONTROLS)) < 0.95 * len(head):
        raise InputError(f"{name}: is binary, not CSV, JSON, Parquet or xlsx. If it is text, name its --encoding.")
