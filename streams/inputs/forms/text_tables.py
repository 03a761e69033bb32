"""Tables in text: columns between delimiters, or aligned with spaces."""

from collections.abc import Iterator, Mapping
from functools import partial
from statistics import mode

import numpy as np
import polars as pl

from ebbwatch.models.errors import InputError
from ebbwatch.models.events.text import Text
from ebbwatch.streams.inputs.forms.lines import lines_of
from ebbwatch.streams.inputs.forms.sniffing import HEAD_ROWS, Shape, sniff
from ebbwatch.streams.inputs.forms.splitting import ROW, split
from ebbwatch.streams.inputs.forms.stored import HEAD_BYTES, Stored, not_utf8, windows
from ebbwatch.streams.inputs.forms.table import Block, Cells, Fault, HeaderScore, Table, labels
from ebbwatch.streams.inputs.spelling.cells import text_of
from ebbwatch.streams.memory import scratch

BLOCK_ROWS = 200_000


def text_table(stored: Stored, skip: int, delimiter: str | None, score: HeaderScore | None) -> Table:
    """The table that starts after `skip` bytes of a UTF-8 file, under any title. With no `score`, it has no header."""
    head = stored.head()
    lines = head[skip:].splitlines(keepends=True)
    lines = lines[: min(10 * HEAD_ROWS, len(lines) - (len(head) == HEAD_BYTES))]
    try:
        shape = sniff([line.decode() for line in lines], delimiter, score) if lines else None
    except UnicodeDecodeError as error:
        raise not_utf8(f"{stored.name}, line {lines.index(error.object) + 1}") from None
    if shape is None:
        raise InputError(f"{stored.name}: no table found at the top of the file.")
    skip += sum(map(len, lines[: shape.header_lines]))
    return (DelimitedTable if len(shape.separator) == 1 else AlignedTable)(stored, shape, skip)


class TextTable(Table):
    is_text = True

    def __init__(self, stored: Stored, shape: Shape, skip: int) -> None:
        self.name, self.size, self.headers, self.sample = stored.name, stored.size, labels(shape.header), shape.sample
        self.decimal_point = shape.separator == ","
        self._stored, self._shape, self._skip = stored, shape, skip


class DelimitedTable(TextTable):
    def blocks(self, columns: Mapping[str, str]) -> Iterator[Block]:
        wanted = list(dict.fromkeys(columns.values()))
        slot_of = {header: slot for slot, header in enumerate(wanted)}
        slots = np.array([slot_of.get(header, -1) for header in self.headers], np.int64)
        least = self._shape.least_cells
        most = max(len(self.headers), mode([*map(len, self.sample), 0]))  # rows may all end in a delimiter
        delimiter, line = ord(self._shape.separator), self._shape.header_lines + 1
        for window in windows(self._stored, self._skip):
            size, data = window.whole_lines(), window.data
            window.require_utf8(size, line)
            room = min(BLOCK_ROWS, size // least + 1)
            starts, ends = scratch(2, len(wanted), room)
            escaped, rows, causes = np.zeros(len(wanted), bool), np.empty(room, ROW), np.empty(room, np.uint8)
            count, window.used, line = split(
                data,
                size,
                window.last,
                delimiter,
                slots,
                least,
                most,
                line,
                starts,
                ends,
                escaped,
                rows,
                causes,
            )
            texts = [Text(data, starts[slot, :count], ends[slot, :count]) for slot in range(len(wanted))]
            texts = [_unescaped(text) if doubled else text for text, doubled in zip(texts, escaped, strict=True)]
            cells: Cells = {field: texts[slot_of[header]] for field, header in columns.items()}
            originals = partial(_originals, data, rows)
            yield Block(cells, rows["line"][:count], causes[:count], originals, window.position)


def _unescaped(text: Text) -> Text:
    """Undouble the quotes in those cells that were quoted, and so are followed by a quote."""
    cells = text.to_series()
    quoted = pl.Series(text.data[text.ends] == ord('"'))
    return Text.from_arrow(cells.str.replace_all('""', '"', literal=True).zip_with(quoted, cells).to_arrow())


def _originals(data: np.ndarray, rows: np.ndarray, chosen: np.ndarray) -> pl.Series:
    return Text(data, rows["start"][chosen], rows["end"][chosen]).to_series()


class AlignedTable(TextTable):
    def blocks(self, columns: Mapping[str, str]) -> Iterator[Block]:
        for window, text, lines in lines_of(self._stored, self._skip, self._shape.header_lines + 1):
            window.require_utf8(window.used, int(lines[0]))
            rows = text.to_series()
            has_content = rows.str.contains(r"[^\s=+-]")  # not a rule under the header
            rows, lines = rows.filter(has_content), lines[has_content.to_numpy()]
            cut = rows.str.extract_all(self._shape.separator)
            spare = cut.list.len().to_numpy().astype(np.int64) - len(self.headers)
            causes = np.select([spare < 0, spare > 0], [Fault.FEW_CELLS, Fault.MANY_CELLS]).astype(np.uint8)
            cells: Cells = {}
            for field, header in columns.items():
                column = cut.list.get(self.headers.index(header), null_on_oob=True)
                cells[field] = text_of(column.str.strip_chars('"'))
            yield Block(cells, lines, causes, rows.gather, window.position)
