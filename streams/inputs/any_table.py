"""Any table, whole and in memory, with its numbers recognised."""

import re
import tempfile
from pathlib import Path

import numpy as np
import polars as pl

from ebbwatch.models.errors import InputError
from ebbwatch.streams.codecs.tables import unguarded
from ebbwatch.streams.inputs.forms.opening import open_table
from ebbwatch.streams.inputs.forms.sniffing import is_number
from ebbwatch.streams.inputs.forms.table import Table, text_in, unnumbered
from ebbwatch.streams.inputs.headers import ALIASES, stem
from ebbwatch.streams.inputs.rejects import MESSAGES
from ebbwatch.streams.inputs.spelling.cells import BLANK_WORDS, TOTALS_WORD, shown, text_of
from ebbwatch.streams.inputs.spelling.numbers import Numbers
from ebbwatch.streams.settings.inputs import Frame, TableOptions

_ID_HEADER = re.compile(r"(?:^|[\W_])(?i:id)$|[a-z](?:Id|ID)$")
_ABSENT = (*BLANK_WORDS, "", "nan", "-", "#n/a")


def read_table(path: Path | Frame, options: TableOptions) -> pl.DataFrame:
    """Columns of numbers are Float64, with null for an empty cell. Ids and all others are text.

    Blank rows, a row of units and a totals row are left out. Any other row that cannot be read is an
    error, since results are matched to rows by their order.
    """
    with tempfile.TemporaryDirectory(prefix="ebbwatch-") as scratch:
        table = open_table(path, options, lambda _: 0, Path(scratch))
        frame = _without_margins(_cells(table))
        if frame.is_empty():
            raise InputError(f"{table.name}: has no rows of data under its header.")
        lines = frame.drop_in_place("line")
        columns = dict(zip(table.headers, map(unguarded, frame) if table.is_text else frame, strict=True))
        measures = [header for header, cells in columns.items() if not _is_id(header, cells)]
        numbers = Numbers(options.decimal, table, {header: header for header in measures})
        columns |= {header: _typed(table, header, columns[header], lines, numbers) for header in measures}
    return pl.DataFrame({header: cells for header, cells in columns.items() if not _is_spare(header, cells)})


def _cells(table: Table) -> pl.DataFrame:
    """Columns go by their numbers here, since polars takes some headers for patterns."""
    if table.is_text and _is_data(table.headers):
        raise InputError(
            f"{table.name}: its first row holds numbers, not names. Add a header row, or give --no-header."
        )
    numbered = {str(number): header for number, header in enumerate(table.headers)}
    frames = [pl.DataFrame(schema={**dict.fromkeys(numbered, pl.String), "line": pl.Int64})]
    for block in table.blocks(numbered):
        for row in np.flatnonzero(block.causes):
            if not block.originals(np.array([row])).str.contains(TOTALS_WORD).any():
                raise InputError(f"{table.place(block.lines[row])}: {MESSAGES[block.causes[row]]}.")
        columns = {number: text_in(block.cells, number).to_series() for number in numbered}
        frames.append(pl.DataFrame({**columns, "line": block.lines}).filter(pl.Series(block.causes == 0)))
    return pl.concat(frames)


def _is_data(headers: list[str]) -> bool:
    """Numbers make a header only if they count up, as years do and the columns of an array."""
    names = [unnumbered(header) for header in headers]
    counting = all(name.isdecimal() for name in names) and bool(np.all(np.diff([*map(float, names)]) == 1))
    return all(map(is_number, names)) and not counting


def _without_margins(frame: pl.DataFrame) -> pl.DataFrame:
    if len(frame) < 2:
        return frame
    first, second, last = (frame.drop("line").row(at) for at in (0, 1, -1))
    if pl.Series([next(filter(None, last), "")]).str.contains(TOTALS_WORD + r"\W*$").any():
        frame = frame.head(-1)
    above_numbers = [cell.lower() for cell, below in zip(first, second, strict=True) if is_number(below)]
    has_units = any(cell not in _ABSENT for cell in above_numbers) or set(first) <= {"", "-"}
    return frame.tail(-1) if has_units and not any(map(is_number, first)) else frame


def _is_id(header: str, cells: pl.Series) -> bool:
    named = _ID_HEADER.search(header) or stem(header) in {"subscriberid", *ALIASES["subscriber_id"]}
    is_index = header == "column_1" and cells.head(3).to_list() in (["0", "1", "2"], ["1", "2", "3"])
    return bool(named) or is_index or bool(cells.str.contains(r"^(?:0\d+|\d{17,})$").any())


def _is_spare(header: str, cells: pl.Series) -> bool:
    """A column with neither a name nor a value, as a delimiter at each row's end makes."""
    return cells.null_count() == len(cells) and bool(re.fullmatch(r"column_\d+", header))


def _typed(table: Table, header: str, cells: pl.Series, lines: pl.Series, numbers: Numbers) -> pl.Series:
    """A column that is mostly numbers must be all numbers: as text it would silently change its meaning."""
    values = numbers.read(text_of(cells.set(cells.str.to_lowercase().is_in(_ABSENT), None)), header)
    wrong = np.flatnonzero(np.isinf(values)).tolist()
    if len(wrong) > np.isfinite(values).sum():
        return cells.replace("", None)
    if wrong:
        line, cell = lines[wrong[0]], cells[wrong[0]]
        raise InputError(f"{table.place(line)}: {shown(cell)} in {shown(header)} is not a number.")
    return pl.Series(values, nan_to_null=True)
