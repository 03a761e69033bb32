"""Finds a text table's delimiter and header row from its first lines."""

import csv
import re
from collections import Counter
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from itertools import islice

from ebbwatch.streams.inputs.forms.table import HeaderScore

DELIMITERS = ("\t", ";", ",", "|")
WIDE_GAPS = r"\S+(?: \S+)*"
ANY_GAPS = r'"[^"]*"|\S+(?: \d\d?:\d\d\S*(?: [AP]M)?)?'
"""A cell among columns that are aligned with spaces. A time of day stays with its date."""

HEAD_ROWS = 100
_NUMBER = re.compile(r"[-+(]?[\d.,]*\d[\d.,:/ ()T-]*(?:[eE][-+]?\d+)?")


@dataclass(frozen=True)
class Shape:
    separator: str  # a delimiter, or the pattern of a cell
    header: list[str]
    header_lines: int  # lines up to and including the header's last
    sample: list[list[str]]
    least_cells: int  # that a row must have
    known: int  # the header's score
    regularity: float  # the share of the rows below that are as wide as it


def sniff(lines: list[str], delimiter: str | None, score: HeaderScore | None) -> Shape | None:
    """Try each separator: known headers decide, then rows of even width, then the order of trying."""
    if stated := re.fullmatch(r'"?sep=([^"\s]|\t)"?\s*', lines[0], re.ASCII):  # a hint for spreadsheets
        delimiter, lines = delimiter or stated[1], ["\n", *lines[1:]]
    separators = {None: (*DELIMITERS, WIDE_GAPS, ANY_GAPS), " ": (WIDE_GAPS, ANY_GAPS)}.get(delimiter)
    text, shape_by = "".join(lines[:HEAD_ROWS]), cache(lambda separator: _shape(lines, separator, score))
    likely = _best(shape_by(each) for each in separators or () if each in DELIMITERS and each in text)
    is_unbeatable = likely is not None and _merit(likely)[:2] == (1, True)
    return likely if is_unbeatable else _best(map(shape_by, separators or [str(delimiter)]))


def _best(shapes: Iterable[Shape | None]) -> Shape | None:
    return max(filter(None, shapes), key=_merit, default=None)


def _merit(shape: Shape) -> tuple[float, ...]:
    several, delimited = len(shape.header) > 1, len(shape.separator) == 1
    is_table = several and (shape.regularity > 0.5 or (delimited and shape.known > 1))
    if not is_table:
        return 0, delimited and not several
    return 1, shape.known > 1, delimited, shape.known, round(shape.regularity, 1)


def _shape(lines: list[str], separator: str, score: HeaderScore | None) -> Shape | None:
    numbered = [(line, cells) for line, cells in _rows(lines, separator) if any(cells)]
    if not numbered:
        return None
    rows = [cells for _, cells in numbered]
    if score is None:
        width = Counter(map(len, rows)).most_common(1)[0][0]
        even = sum(len(row) == width for row in rows) / len(rows)
        return Shape(separator, [""] * width, int(lines[0] == "\n"), rows, width, 0, even)
    at = _header_row(rows, score)
    header, below = rows[at], rows[at + 1 :]
    least = max(named_width(header), min(len(header), 2))  # one stray mark does not make a delimiter
    even = sum(least <= len(row) and named_width(row) <= len(header) for row in below)
    regularity = even / len(below) if below else 0.6
    return Shape(separator, header, numbered[at][0], below, named_width(header), score(header), regularity)


def _rows(lines: list[str], separator: str) -> list[tuple[int, list[str]]]:
    if len(separator) > 1:
        cut = ([cell.strip('"') for cell in re.findall(separator, line)] for line in lines[:HEAD_ROWS])
        return list(enumerate(cut, 1))
    rows, reader = [], csv.reader(lines, delimiter=separator, skipinitialspace=True)
    with suppress(csv.Error):  # an open quote ends the sample
        for cells in islice(reader, HEAD_ROWS):
            rows.append((reader.line_num, [cell.strip() for cell in cells]))
    return rows


def named_width(cells: list[str]) -> int:
    """The width without the empty cells at the end."""
    return max((number for number, cell in enumerate(cells, 1) if cell), default=0)


def _header_row(rows: list[list[str]], score: HeaderScore) -> int:
    """The first row with the most known headers, if any has two."""
    scores = [score(row) - sum(map(is_number, row)) for row in rows]
    if max(scores) < 2:
        return _wordiest_row(rows)
    widths = Counter(map(len, rows))
    return max(range(len(rows)), key=lambda at: (scores[at], widths[len(rows[at])]))


def _wordiest_row(rows: list[list[str]]) -> int:
    """Titles are narrower or emptier than the table. A full first row is the header whatever it holds."""
    widths = Counter(len(row) for row in rows if len(row) > 1) or Counter([1])
    usual = max(widths, key=lambda width: (widths[width], width))
    wide = [at for at, row in enumerate(rows) if len(row) >= min(usual, 2) and named_width(row) <= usual]
    filled = {at: 1 + sum(map(bool, rows[at][1:])) for at in wide}  # an index column has no header
    fullest = max(filled.values())
    full = [at for at in wide if filled[at] >= max(fullest - 1, min(fullest, 2))]
    words = {at: sum(bool(cell) and not is_number(cell) for cell in rows[at]) for at in full}
    most = max(words.values())
    return next(at for at in full if words[at] == most or (at == 0 and filled[0] == usual))


def is_number(cell: str) -> bool:
    return len(cell) < 64 and bool(_NUMBER.fullmatch(cell))
