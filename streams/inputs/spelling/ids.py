"""Ids stay text. Only what a program did to them in saving is undone."""

from functools import cached_property

import numpy as np
import polars as pl

from ebbwatch.models.compiled import kernel, load_byte
from ebbwatch.models.errors import InputError
from ebbwatch.models.events.numbering import distinct
from ebbwatch.models.events.text import Text
from ebbwatch.streams.codecs.json_records import overlaid
from ebbwatch.streams.codecs.tables import unguarded
from ebbwatch.streams.inputs.forms.table import Block, Table
from ebbwatch.streams.inputs.spelling.cells import shown, text_of

POINTED = r"^(0|[1-9]\d*)[.,]00?$"
RUINED = r"^\d(?:(?:[.,]\d+)?[eE]\+\d\d|\.\d+[eE]\d\d?)$"
_EXACT_BELOW = 2**53
_NULLS = {"null", "(null)", "<null>", "\\n", "none", "n/a", "#n/a", "<na>", "undefined", "-", "nan"}
_NULLS_OF = {"subscriber_id": {*_NULLS, "guest", "anonymous", "unknown"}, "event_id": {*_NULLS, "na"}}
_LONGEST_NULL = max(map(len, _NULLS))
_POINT, _COMMA, _PLUS, _APOSTROPHE, _ZERO, _NINE = b".,+'09"


class Ids:
    def __init__(self, table: Table, header: str) -> None:
        self._table, self._header = table, header

    def read(self, text: Text, block: Block) -> Text:
        """Take `17850.0` as `17850` in a column of such, and `'+44` as `+44`. Refuse ids that have lost digits."""
        rows = _odd_rows(text)
        rows = rows[block.causes[rows] == 0]
        if not len(rows):
            return text
        codes, spellings = distinct(text.take(rows))
        cells = spellings.to_series()
        digits = cells.str.extract(POINTED)
        ruined = cells.str.contains(RUINED) | (digits.cast(pl.Float64) >= _EXACT_BELOW).fill_null(False)
        if ruined.any():
            at = ruined.arg_true()[0]
            place = self._table.place(block.lines[rows[np.argmax(codes == at)]])
            raise InputError(
                f"{place}: {shown(self._header)} holds {shown(cells[at])}, an id that a spreadsheet has "
                "rounded, so different ids would merge. Export that column as text."
            )
        whole = digits.fill_null(cells)
        plain = whole if not whole.equals(cells) and self._saved_as_floats else cells
        plain = unguarded(plain) if self._table.is_text else plain
        return text if plain.equals(cells) else overlaid(text, [(rows, text_of(plain).take(codes))])

    @cached_property
    def _saved_as_floats(self) -> bool:
        """Whether all the ids are whole numbers, or most are pointed and none is a fraction."""
        pointed = whole = count = 0
        for cells in self._table.survey([self._header]):
            ids = cells["text"]
            is_pointed = ids.str.contains(POINTED)
            if ids.filter(~is_pointed).str.contains(r"^\d+\.\d+$").any():
                return False
            pointed, count = pointed + int(is_pointed.sum()), count + len(ids)
            whole += int(ids.str.contains(r"^(?:[1-9]\d*|nan|NaN)$").sum())
        return 2 * pointed > count or (pointed > 0 and pointed + whole == count)


def _odd_rows(text: Text) -> np.ndarray:
    """Those that four bytes show may be floats (17850.0, 17850,00, 1.03e19, 1E+19) or guarded ('+44)."""
    odd = np.zeros(len(text), bool)
    _mark_odd(*text.spans, odd)
    return np.flatnonzero(odd)


@kernel
def _mark_odd(data: np.ndarray, starts: np.ndarray, ends: np.ndarray, odd: np.ndarray) -> None:
    for i in range(len(odd)):
        if ends[i] - starts[i] > 1 and load_byte(data, starts[i]) == _APOSTROPHE:
            odd[i] = True
        elif ends[i] - starts[i] > 2:
            second = load_byte(data, starts[i] + 1)
            third_last, second_last = load_byte(data, ends[i] - 3), load_byte(data, ends[i] - 2)
            marked = third_last in (_POINT, _COMMA, _PLUS) or second_last in (_POINT, _COMMA)
            odd[i] = marked or second == _POINT


def without_nulls(text: Text, field: str) -> Text:
    """Taken as an id, `NULL` would make one person of many, or one event of all that a subscriber did."""
    rows = np.empty(len(text), np.int64)
    rows = rows[: _find_short_words(*text.spans, rows)]
    if not len(rows):
        return text
    codes, words = distinct(text.take(rows))
    rows = rows[words.to_series().str.to_lowercase().is_in(list(_NULLS_OF[field])).to_numpy()[codes]]
    ends = text.ends.copy()
    ends[rows] = text.starts[rows]
    return Text(text.data, text.starts, ends)


@kernel
def _find_short_words(data: np.ndarray, starts: np.ndarray, ends: np.ndarray, rows: np.ndarray) -> int:
    """Write to `rows` those whose cell is short and has no digit. Returns their count."""
    count = 0
    for i in range(len(starts)):
        if 0 < ends[i] - starts[i] <= _LONGEST_NULL:
            at = ends[i]
            while at > starts[i] and not _ZERO <= load_byte(data, at - 1) <= _NINE:
                at -= 1
            if at == starts[i]:
                rows[count] = i
                count += 1
    return count
