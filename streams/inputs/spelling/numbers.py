"""Numbers with decimal commas, thousands separators and currency signs.

Most say for themselves what their marks mean. Only the likes of `1,234` and `1.234` do not, and
those follow the rest of their file.
"""

from collections.abc import Mapping

import numpy as np
import polars as pl

from ebbwatch.models.events.numbering import distinct
from ebbwatch.models.events.numbers import read_numbers
from ebbwatch.models.events.text import Text
from ebbwatch.streams.inputs.forms.table import MONEY_FIELDS, Table
from ebbwatch.streams.inputs.questions.question import Question, answer
from ebbwatch.streams.inputs.spelling.cells import BLANK_WORDS, bytes_at, shown, text_of
from ebbwatch.streams.inputs.spelling.measures import without_units

ENOUGH_EVIDENCE = 1000
_CURRENCY = r"(?:[A-Z]{0,3}\p{Sc}|[A-Z]{3}|(?i:eur|euros?|usd|gbp|tl|zł|kr|kč|ft|lei|rs|rp|rm|fr|ksh|руб|元|円)\.?)"
_EXPONENT = r"(?:[eE][-+]?\d+)?"
_EITHER = r"^-?[1-9]\d{0,2}[.,]\d{3}$"
_WITH_POINT = rf"^-?(?:\d*\.\d+{_EXPONENT}|[1-9]\d{{0,2}}(?:,\d{{2,3}})*,\d{{3}}(?:\.\d+)?)$"
_WITH_COMMA = rf"^-?(?:\d*,\d+{_EXPONENT}|[1-9]\d{{0,2}}(?:\.\d{{3}})+(?:,\d+)?)$"


class Numbers:
    """`mark` is `point` or `comma`, if the user has said. Else the `columns` of `table` settle it, given as a
    header for each name. With no table to consult, `1.234` is a fraction and `1,234` is not read.
    """

    def __init__(
        self, mark: str | None = None, table: Table | None = None, columns: Mapping[str, str] | None = None
    ) -> None:
        self._mark, self._table, self._headers = mark, table, list({*(columns or {}).values()})
        self.signs: dict[tuple[str, str], None] = {}
        """Each name and currency sign that has been read together."""
        self._in_text = {name for name, header in (columns or {}).items() if table and not table.holds_numbers(header)}

    def read(self, cells: Text | np.ndarray, name: str = "", *, with_units: bool = False) -> np.ndarray:
        """NaN where a cell of that column is empty, and infinity where it holds no number."""
        if isinstance(cells, np.ndarray):
            return cells
        values = read_numbers(cells)
        doubtful = np.isinf(values)
        if self._mark != "point" and name in self._in_text:
            pointed = np.flatnonzero(bytes_at(cells, cells.ends - 4) == ord("."))
            doubtful[pointed[cells.ends[pointed] - cells.starts[pointed] > 4]] = True
        if doubtful.any():
            rows = np.flatnonzero(doubtful)
            codes, spellings = distinct(cells.take(rows))
            numbers, factors = without_units(spellings.to_series()) if with_units else (spellings.to_series(), 1)
            read = read_numbers(text_of(self._plain(bare(numbers))))
            if name in MONEY_FIELDS:
                signs = numbers.filter(np.isfinite(read) & (read != 0)).str.extract(f"({_CURRENCY})").drop_nulls()
                self.signs |= {(name, sign): None for sign in signs.unique(maintain_order=True)}
            values[rows] = np.multiply(read, np.asarray(factors), out=read, where=np.isfinite(read))[codes]
        return values

    def _plain(self, cells: pl.Series) -> pl.Series:
        either = cells.str.contains(_EITHER)
        comma = cells.str.contains(_WITH_COMMA) & ~either
        point = cells.str.contains(_WITH_POINT) & ~either
        if either.any() and self._mark is None and self._table:
            self._mark = self._settled_mark(self._table)
        if self._mark:
            comma, point = (comma | either, point) if self._mark == "comma" else (comma, point | either)
        if comma.any():
            cells = cells.str.replace_all(".", "", literal=True).str.replace(",", ".").zip_with(comma, cells)
        return cells.str.replace_all(",", "", literal=True).zip_with(point, cells)

    def _settled_mark(self, table: Table) -> str:
        """The mark that the file's plain cases use. One slip in a hundred is forgiven."""
        text = pl.col("text")
        either = text.str.contains(_EITHER)
        kinds = {
            "point": text.str.contains(_WITH_POINT) & ~either,
            "comma": text.str.contains(_WITH_COMMA) & ~either,
            "1.234": either & text.str.contains(".", literal=True),
            "1,234": either & text.str.contains(",", literal=True),
        }
        counts, examples = dict.fromkeys(kinds, 0), {}
        for cells in table.survey(self._headers):
            cells = cells.filter(text.str.contains("[.,]"))
            cells = cells.with_columns(text=bare(without_units(cells["text"])[0]))
            for kind, test in kinds.items():
                found = cells.filter(test)
                counts[kind] += len(found)
                if len(found) and kind not in examples:
                    examples[kind] = found.row(0)
            if counts["point"] + counts["comma"] >= ENOUGH_EVIDENCE:
                break
        for mark, other in (("point", "comma"), ("comma", "point")):
            if counts[mark] > 100 * counts[other]:
                return mark
        if table.decimal_point and not counts["comma"] and not counts["1,234"]:
            return "point"
        line, value = examples.get("1,234") or examples.get("1.234") or examples["comma"]
        others = "use both decimal marks" if counts["comma"] else "do not say"
        raise Question(
            f"{table.place(line)}: {shown(value)} may be thousands or a fraction, and the file's other "
            f"numbers {others}",
            answer("decimal", "point"),
            answer("decimal", "comma"),
        )


def bare(cells: pl.Series) -> pl.Series:
    """Without currency or spaces between thousands, and with any minus sign first.

    >>> bare(pl.Series(["€ 1 234,50", "(12.00)", "3,10- TL", "-$4", "n/a"])).to_list()
    ['1234,50', '-12.00', '-3,10', '-4', '']
    """
    text = pl.first().str.normalize("NFKC").str.replace("[−–]", "-").str.strip_chars()
    text = text.str.replace(r"^\((.*)\)$", "-${1}").str.replace(r"^\+\s*([\d.,])", "${1}")
    text = text.str.replace(rf"^(-?)\s*{_CURRENCY}\s*([-(]?[\d.,])", "${1}${2}")
    text = text.str.replace(rf"([\d.,][-)]?)\s*{_CURRENCY}$", "${1}")
    text = text.str.replace(r"^(?:\((\d.*)\)|(\d.*\d|\d)-|- +(\d.*))$", "-${1}${2}${3}")
    text, frame = pl.first(), cells.to_frame().select(text)
    grouped = text.str.contains(r"^-?\d{1,3}(?:[ '’]\d{3})+(?:[.,]\d+)?$")
    blank = text.str.to_lowercase().is_in(BLANK_WORDS)
    plain = pl.when(grouped).then(text.str.replace_all("[ '’]", "")).when(blank).then(pl.lit("")).otherwise(text)
    return frame.select(plain).to_series()
