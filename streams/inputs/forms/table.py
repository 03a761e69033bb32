"""What every form of file looks like to the rest of the reader."""

import re
from collections.abc import Callable, Collection, Iterator, Mapping
from dataclasses import dataclass
from enum import IntEnum

import numpy as np
import polars as pl

from ebbwatch.models.events.text import Text

Cells = dict[str, Text | np.ndarray]
"""Columns by field. Only a column that the file stores as numbers may be an array."""

HeaderScore = Callable[[list[str]], int]
"""How many of a row's cells are headers that the caller knows."""

MONEY_FIELDS = ("price", "amount", "recharge_amount")
NUMBER_FIELDS = (
    *MONEY_FIELDS,
    "quantity",
    "units",
    "duration",
    "bytes",
    "more_bytes",
    "calls",
    "sms",
    "data",
    "recharges",
)
SAMPLE_ROWS = 100
IMAGE = "(image)"
"""A table of change records has this column beside its headers: the `Image` that each row is."""


class Fault(IntEnum):
    """Causes of rejection that only files have. They share one range of codes with `Cause`."""

    FEW_CELLS = 100
    MANY_CELLS = 101
    OPEN_QUOTE = 102
    TOTALS_ROW = 103
    BAD_MONTH = 104
    BAD_TOTAL = 105
    BAD_RECHARGES = 106


@dataclass
class Block:
    """Some successive rows. Blank ones are left out."""

    cells: Cells
    lines: np.ndarray
    causes: np.ndarray  # not 0 where a row cannot be cut into cells, which then mean nothing
    originals: Callable[[np.ndarray], pl.Series]  # the given rows, as the file has them
    position: int  # bytes of the file read so far
    skipped: int = 0  # rows among these that a `where` has left out

    def keeping(self, rows: np.ndarray) -> "Block":
        """The other rows are skipped."""
        cells = {name: column.take(rows) for name, column in self.cells.items()}
        skipped, originals = len(self.lines) - len(rows), lambda chosen: self.originals(rows[chosen])
        return Block(cells, self.lines[rows], self.causes[rows], originals, self.position, skipped)


class Table:
    """A file whose rows can be read any number of times."""

    name: str  # as the user knows it
    size: int  # what a block's `position` reaches
    headers: list[str]
    sample: list[list[str]]  # the first rows
    open_ended = False  # whether later rows may have columns that the first lack
    decimal_point = True  # whether 1.234 is a fraction here, unless other numbers say otherwise
    has_changes = False  # whether it has the column `IMAGE`
    is_text = False  # whether it may be a CSV file of ours, whose cells are guarded against spreadsheets

    def blocks(self, columns: Mapping[str, str]) -> Iterator[Block]:
        """Read the column under each header in `columns`, and name it by its key."""
        raise NotImplementedError

    def survey(self, headers: list[str]) -> Iterator[pl.DataFrame]:
        """The `line` and `text` of every filled cell under `headers`, to settle how they are spelled."""
        for block in self.blocks({f"#{header}": header for header in headers}):
            for text in (text_in(block.cells, field) for field in block.cells):
                rows = np.flatnonzero((block.causes == 0) & (text.sizes() > 0))
                yield pl.DataFrame({"line": block.lines[rows], "text": text.take(rows).to_series()})

    def found(self, wanted: Collection[str]) -> list[str]:
        """The headers, and any of those `wanted` that only later rows have."""
        return self.headers

    def is_indirect(self, header: str) -> bool:
        """Whether the column is a nested field or a folder's name. A plain column of the file comes before it."""
        return "." in header and not self.is_text

    def holds_numbers(self, header: str) -> bool:
        """Whether the file stores the column as numbers, so that 1.234 has one meaning."""
        return False

    def sampled(self, header: str) -> list[str]:
        """The column's filled cells in the first rows."""
        index = self.headers.index(header)
        return [row[index] for row in self.sample if index < len(row) and row[index]]

    def place(self, line: int) -> str:
        return f"{self.name}, line {line}"


class TableView(Table):
    """Another table, with more columns."""

    def __init__(self, table: Table, more: list[str]) -> None:
        self._table, self.name, self.size, self.headers = table, table.name, table.size, [*table.headers, *more]
        self.open_ended, self.decimal_point, self.is_text = table.open_ended, table.decimal_point, table.is_text
        self.has_changes = table.has_changes

    def found(self, wanted: Collection[str]) -> list[str]:
        return list(dict.fromkeys([*self.headers, *self._table.found(set(wanted) - set(self.headers))]))

    def is_indirect(self, header: str) -> bool:
        return self._table.is_indirect(header)

    def holds_numbers(self, header: str) -> bool:
        return self._table.holds_numbers(header)

    def sampled(self, header: str) -> list[str]:
        return self._table.sampled(header) if header in self._table.headers else []


def text_in(cells: Cells, field: str) -> Text:
    text = cells[field]
    assert isinstance(text, Text)
    return text


def labels(cells: list[str]) -> list[str]:
    """A header row's cells as distinct names. An empty one is named by its position."""
    names: dict[str, None] = {}
    for number, cell in enumerate(cells, 1):
        name = cell or f"column_{number}"
        while name in names:
            name = f"{name} ({number})"
        names[name] = None
    return list(names)


def unnumbered(label: str) -> str:
    """The header as the file has it, where `labels` has told it from an equal one."""
    return re.sub(r" \(\d+\)$", "", label)
