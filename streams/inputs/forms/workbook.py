"""Spreadsheets. The sheet is copied to CSV, row for line, and read as that."""

import csv
import re
import zipfile
import zlib
from datetime import timedelta
from functools import reduce
from itertools import islice
from pathlib import Path
from typing import Any

from python_calamine import CalamineError, CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

from ebbwatch.models.errors import InputError
from ebbwatch.streams.inputs.forms.sniffing import HEAD_ROWS
from ebbwatch.streams.inputs.forms.stored import Stored, new_path
from ebbwatch.streams.inputs.forms.table import HeaderScore

MAX_UNZIPPED_BYTES = 2 << 30
MAX_CELLS = 100_000_000
_CORNER = re.compile(rb'<dimension ref="\w+:([A-Z]{1,3})(\d{1,9})"')
_EXACT_BELOW = 1e15  # a spreadsheet keeps 15 digits


def sheet_as_csv(stored: Stored, chosen: str | None, score: HeaderScore, scratch: Path) -> Stored:
    try:
        _require_modest(stored)
        with stored.path.open("rb") as file:
            book = CalamineWorkbook.from_filelike(file)
        if chosen is not None and chosen not in book.sheet_names:
            raise InputError(f"{stored.name}: has no sheet {chosen!r}. Its sheets: {', '.join(book.sheet_names)}.")
        sheet = _sheet(book, chosen) if chosen else _sheet_with_data(stored, book, score)
    except (CalamineError, zipfile.BadZipFile, zlib.error, RuntimeError):
        raise InputError(f"{stored.name}: is cut short, locked, or no workbook. Unzip an archive first.") from None
    if sheet.start is None:
        raise InputError(f"{stored.name}: the sheet {sheet.name!r} is empty.")
    copy = Stored(stored.name, new_path(scratch))
    with copy.path.open("w", encoding="utf-8", newline="") as file:
        csv.writer(file).writerows(map(_text, row) for row in sheet.iter_rows())
    return copy


def _require_modest(stored: Stored) -> None:
    """A sheet is held whole, as a grid that reaches its furthest cell."""
    if stored.head(2) != b"PK":
        return
    with zipfile.ZipFile(stored.path) as archive:
        if sum(part.file_size for part in archive.infolist()) > MAX_UNZIPPED_BYTES:
            raise InputError(f"{stored.name}: unzips to over {MAX_UNZIPPED_BYTES >> 30} GiB. Save it as CSV.")
        sheets = [name for name in archive.namelist() if name.startswith("xl/worksheets/")]
        for corner in filter(None, (_CORNER.search(archive.open(name).read(4096)) for name in sheets)):
            width = reduce(lambda number, letter: 26 * number + letter - ord("@"), corner[1], 0)
            if width * int(corner[2]) > MAX_CELLS:
                raise InputError(f"{stored.name}: a sheet spans over {MAX_CELLS:,} cells. Save it as CSV.")


def _sheet(book: CalamineWorkbook, name: str) -> Any:
    return book.get_sheet_by_name(name, load_merged_cells=False)


def _sheet_with_data(stored: Stored, book: CalamineWorkbook, score: HeaderScore) -> Any:
    """Sheets with known headers come before other tables, and those before notes."""
    shown = (sheet for sheet in book.sheets_metadata if sheet.visible == SheetVisibleEnum.Visible)
    sheets = [_sheet(book, sheet.name) for sheet in shown if sheet.typ == SheetTypeEnum.WorkSheet]
    sheets = [sheet for sheet in sheets if sheet.start is not None]
    if not sheets:
        raise InputError(f"{stored.name}: the workbook is empty.")
    merits = [(_has_headers(sheet, score), min(sheet.width, sheet.height) > 1) for sheet in sheets]
    best = [sheet for sheet, merit in zip(sheets, merits, strict=True) if merit == max(merits)]
    if len(best) > 1:
        names = ", ".join(sheet.name for sheet in best)
        raise InputError(f"{stored.name}: several sheets hold a table ({names}). Choose one with --sheet.")
    return best[0]


def _has_headers(sheet: Any, score: HeaderScore) -> bool:
    return any(score([_text(cell) for cell in row]) > 1 for row in islice(sheet.iter_rows(), HEAD_ROWS))


def _text(cell: object) -> str:
    if isinstance(cell, float):
        if abs(cell) >= _EXACT_BELOW:
            return f"{cell:.14E}"
        if cell.is_integer():
            return str(int(cell))
        return f"{cell}0" if str(cell)[-4:-3] == "." else str(cell)  # 1.2340 cannot be taken for thousands
    if isinstance(cell, timedelta):
        return str(cell.total_seconds())
    return str(cell).replace("\r", " ").replace("\n", " ")
