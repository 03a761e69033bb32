"""JSON Lines and JSON arrays, read by the scanner that reads the topics."""

import re
from collections.abc import Collection, Iterator, Mapping
from functools import partial

import numpy as np
import polars as pl

from ebbwatch.models.compiled import kernel, load_byte
from ebbwatch.models.errors import InputError
from ebbwatch.models.events.text import Text
from ebbwatch.streams.codecs.changes import ENVELOPE, ChangedRows, ChangeReader
from ebbwatch.streams.codecs.connect import json_paths, read_json
from ebbwatch.streams.codecs.json_records import MAX_NAME_BYTES
from ebbwatch.streams.inputs.forms.lines import lines_of
from ebbwatch.streams.inputs.forms.stored import Stored, Window, windows
from ebbwatch.streams.inputs.forms.table import IMAGE, SAMPLE_ROWS, Block, Cells, Table

SAMPLE_RECORDS = 1000
_ARRAY = re.compile(rb"\s*+(?:(?://|#|```).*+\s*+)*+\[\s*(?:\{|\]\s*$)")
_SPREAD_OBJECTS = re.compile(rb'\s*\{[ \t]*[\r\n]\s*"')
_LINES = re.compile(rb'(?:[^\r\n]{0,4096}+(?:\r\n|\r|\n)){0,5}?[ \t\r\n]*+\{\s*"[^"\r\n]*"\s*:')

Records = Iterator[tuple[Window, Text, np.ndarray]]


def json_table(stored: Stored, skip: int, head: bytes) -> Table | None:
    if _ARRAY.match(head) or _SPREAD_OBJECTS.match(head):
        return JsonItems(stored, skip)
    return JsonLines(stored, skip) if _LINES.match(head) else None


class JsonTable(Table):
    open_ended = True

    def __init__(self, stored: Stored, skip: int) -> None:
        self.name, self.size, self._stored, self._skip = stored.name, stored.size, stored, skip
        first = next((text for _, text, _ in self._records() if len(text)), Text.of([]))
        first = first.take(slice(SAMPLE_RECORDS))
        paths = dict.fromkeys(path for row in range(len(first)) for path in json_paths(first[row]))
        parents = {path.rpartition(".")[0] for path in paths}
        self.headers = [key for key in paths if key not in parents and key.isprintable() and _is_short(key)]
        self._first = first.take(slice(SAMPLE_ROWS))
        self.has_changes = "op" in paths and not parents.isdisjoint(("before", "after"))
        if self.has_changes:
            self.headers = _of_changed_rows(self.headers)

    def sampled(self, header: str) -> list[str]:
        return [
            *filter(
                None, self._rows(self._first, {"": header}, np.arange(len(self._first))).scanned.columns[""].to_list()
            )
        ]

    def holds_numbers(self, header: str) -> bool:
        """Unless the first records give it as strings alone."""
        key = re.escape(header.rpartition(".")[2].encode())
        starts = {
            start
            for row in range(len(self._first))
            for start in re.findall(b'"%s"\\s*:\\s*([-\\d"])' % key, self._first[row])
        }
        return starts != {b'"'}

    def found(self, wanted: Collection[str]) -> list[str]:
        known = {header.casefold() for header in self.headers}
        later = [key for key in wanted if key.casefold() not in known and _is_short(key)]
        if self.has_changes:  # `after.status` is the header `status`
            later = [key for key in later if key.removeprefix("after.").casefold() not in known]
        found = [key for key in later if any(map(len, self.survey([key])))]
        return [*self.headers, *found, *[IMAGE] * self.has_changes]

    def _rows(self, records: Text, keys: Mapping[str, str], lines: np.ndarray) -> ChangedRows:
        if self.has_changes:
            return ChangeReader(read_json).rows(records, keys, lines)
        return ChangedRows(read_json(records, keys), np.arange(len(records)), None)

    def _records(self) -> Records:
        raise NotImplementedError

    def blocks(self, columns: Mapping[str, str]) -> Iterator[Block]:
        for window, records, lines in self._records():
            if self.has_changes:
                records, lines = _without_tombstones(records, lines)
            keys = {name: key for name, key in columns.items() if key != IMAGE}
            (texts, causes), rows, images = self._rows(records, keys, lines)
            cells: Cells = dict(texts)
            if IMAGE in columns and images is not None:
                cells[IMAGE] = images
            yield Block(cells, lines[rows], causes, partial(_originals, records.take(rows)), window.position)


class JsonLines(JsonTable):
    def _records(self) -> Records:
        for window, text, lines in lines_of(self._stored, self._skip, 1):
            odd = np.flatnonzero(text.data[text.starts] <= ord(" ")).tolist()
            blank = [row for row in odd if text.starts[row] == text.ends[row] or text[row].isspace()]
            kept = np.delete(np.arange(len(text)), blank)
            yield window, text.take(kept), lines[kept]


class JsonItems(JsonTable):
    """Objects that may span lines or share one: the items of an array, or one after another."""

    def _records(self) -> Records:
        line, arrays = 1, 0
        for window in windows(self._stored, self._skip):
            starts, ends, lines = np.empty((3, window.size // 2 + 1), np.int64)
            size = window.whole_lines() if window.last else window.size
            count, window.used, line, arrays = _items(window.data, size, line, arrays, starts, ends, lines)
            if window.last and (arrays or window.used < window.size):
                raise InputError(f"{self.place(line)}: the JSON is cut short, or a bracket or quote is missing.")
            yield window, Text(window.data, starts[:count], ends[:count]), lines[:count]


def _of_changed_rows(keys: list[str]) -> list[str]:
    """The columns of the database's table, and the fields that a change adds."""
    columns = [key.partition(".")[2] for key in keys if key.startswith(("before.", "after."))]
    headers = [f"after.{column}" if column.partition(".")[0] in ENVELOPE else column for column in columns]
    return list(dict.fromkeys([*headers, *["event_id"] * ("id" in headers), "revision", "void"]))


def _without_tombstones(records: Text, lines: np.ndarray) -> tuple[Text, np.ndarray]:
    """Kafka's console consumer prints a tombstone as `null`."""
    short = np.flatnonzero(records.sizes() <= len("null\r")).tolist()
    kept = np.delete(np.arange(len(records)), [row for row in short if records[row].strip() == b"null"])
    return records.take(kept), lines[kept]


def _is_short(key: str) -> bool:
    return len(key.encode()) <= MAX_NAME_BYTES


def _originals(records: Text, rows: np.ndarray) -> pl.Series:
    return pl.Series([records[row].decode(errors="backslashreplace") for row in rows], dtype=pl.String)


@kernel
def _items(
    data: np.ndarray,
    size: int,
    line: int,
    arrays: int,
    starts: np.ndarray,
    ends: np.ndarray,
    lines: np.ndarray,
) -> tuple[int, int, int, int]:
    """Find whole items by their brackets; the scanner judges what is inside.

    Returns their count, the bytes used, the line there, and whether the outer array is open.
    """
    at, count = np.int64(0), np.int64(0)
    while at < size and count < len(starts):
        byte = load_byte(data, at)
        if byte <= 32 or byte == 44 or byte == (93 if arrays else 91):  # blank, ",", the outer "]" or "["
            at, line, arrays = at + 1, line + (byte == 10), arrays ^ (byte > 44)
            continue
        end, depth, breaks, quoted, whole = at, 0, 0, False, False
        while end < size and not whole:
            byte = load_byte(data, end)
            if not quoted and depth == 0 and end > at and (byte == 44 or byte == 93 or byte == 10):
                whole = True  # an item that is no object
                break
            breaks += byte == 10
            end += 1 + (quoted and byte == 92)  # a backslash
            if byte == 34:
                quoted = not quoted
            elif not quoted and byte | 32 == 123:  # "[", "{"
                depth += 1
            elif not quoted and byte | 32 == 125:  # "]", "}"
                depth -= 1
                whole = depth <= 0
        if not whole:
            break
        starts[count], ends[count], lines[count] = at, end, line
        at, count, line = end, count + 1, line + breaks
    return count, at, line, arrays  # type: ignore[return-value]
