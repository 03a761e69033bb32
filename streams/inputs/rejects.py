"""Rows that cannot be counted: why, how many, and where they are written."""

import re
from collections import Counter
from pathlib import Path

import numpy as np
import polars as pl

from ebbwatch.models.errors import InputError
from ebbwatch.models.events.causes import MAX_MONTHLY_RECHARGES, Cause
from ebbwatch.streams.codecs.tables import write_csv
from ebbwatch.streams.inputs.chunk import Chunk
from ebbwatch.streams.inputs.forms.table import Block, Fault, Table
from ebbwatch.streams.inputs.layout import Layout
from ebbwatch.streams.inputs.questions.question import Question, answer, sql_column
from ebbwatch.streams.inputs.spelling.cells import TOTALS_WORD, shown

COLUMNS = {"file": pl.String, "line": pl.Int64, "cause": pl.String, "row": pl.String}

MESSAGES: dict[int, str] = {
    **{cause: cause.message for cause in Cause},
    Cause.BAD_TIME: "time is unreadable: not a real date in a known spelling",
    Fault.FEW_CELLS: "the row has fewer cells than the header, or is cut short",
    Fault.MANY_CELLS: "the row has more cells than the header",
    Fault.OPEN_QUOTE: "a quote in the row is never closed",
    Fault.TOTALS_ROW: "a totals row, not an event",
    Fault.BAD_MONTH: "month is missing or unreadable",
    Fault.BAD_TOTAL: "a monthly total is negative or not a number",
    Fault.BAD_RECHARGES: f"recharges is not a whole number up to {MAX_MONTHLY_RECHARGES}",
}
_REMEDIES = {
    MESSAGES[Cause.NO_ID]: "Name the right column with --column subscriber_id=HEADER.",
    MESSAGES[Cause.NO_TIME]: "Name the right column with --column time=HEADER.",
    MESSAGES[Cause.BAD_TIME]: "Write dates as 2024-03-31, or check --column time=HEADER and --date-order.",
    MESSAGES[Cause.BAD_KIND]: "Map your words with --kind WORD=KIND, as in --kind voice=call.",
    MESSAGES[Fault.FEW_CELLS]: "Check --delimiter.",
    MESSAGES[Fault.MANY_CELLS]: "Quote the cells that hold the delimiter, or check --delimiter.",
}
_MAY_BE_TOTALS = [Cause.NO_ID, Cause.NO_TIME, Cause.BAD_TIME, Fault.BAD_MONTH, Fault.FEW_CELLS]


def rejects_of(table: Table, block: Block, causes: np.ndarray) -> pl.DataFrame | None:
    if not causes.any():
        return None
    rows = np.flatnonzero(causes)
    originals, codes = block.originals(rows), causes[rows]
    codes[originals.str.contains(TOTALS_WORD).to_numpy() & np.isin(codes, _MAY_BE_TOTALS)] = Fault.TOTALS_ROW
    messages = pl.Series(codes).replace_strict({int(code): text for code, text in MESSAGES.items()})
    files = pl.repeat(table.name, len(rows), eager=True)
    return pl.DataFrame(dict(zip(COLUMNS, (files, block.lines[rows], messages, originals), strict=True)), COLUMNS)


class FileCounts:
    """The rows of one file, and its rejects by cause."""

    def __init__(self) -> None:
        self.rows = self.skipped = self._null_ids = 0
        self.rejected: Counter[str] = Counter()
        self._examples: dict[str, tuple[int, str]] = {}

    def add(self, chunk: Chunk) -> None:
        self.rows, self.skipped = self.rows + chunk.rows, self.skipped + chunk.skipped
        self._null_ids += chunk.null_ids
        if chunk.rejects is not None:
            by_cause = chunk.rejects.group_by("cause", maintain_order=True).agg(pl.len(), pl.first("line", "row"))
            for cause, count, line, row in by_cause.iter_rows():
                self.rejected[cause] += count
                self._examples.setdefault(cause, (line, row))

    def failure(self, layout: Layout) -> InputError | None:
        """If most rows are rejected, the file has been misread. Totals rows and NULL ids are no sign of that."""
        expected = Counter({MESSAGES[Fault.TOTALS_ROW]: self.rejected[MESSAGES[Fault.TOTALS_ROW]]})
        expected[MESSAGES[Cause.NO_ID]] = self._null_ids if self._null_ids < self.rows - self.skipped else 0
        failures, rows = self.rejected - expected, self.rows - self.skipped - expected.total()
        if 2 * failures.total() <= rows:
            return None
        [(cause, count)] = failures.most_common(1)
        line, row = self._examples[cause]
        problem = (
            f"{layout.table.name}: {failures.total():,} of {rows:,} rows are rejected. The leading cause, in "
            f"{count:,}: {cause} (first on line {line}: {shown(row)})"
        )
        times = layout.table.sampled(header := layout.columns["time"])
        if cause == MESSAGES[Cause.EARLY_TIME] and all(re.fullmatch(r"\d{4,5}", time) for time in times):
            days = answer("set", f"time=CAST({sql_column(header)} AS DATE)", "it counts days from 1970")
            return Question(problem, days)
        return InputError(f"{problem}. {_REMEDIES.get(cause, '')}".strip())


class RejectedFile:
    """`rejected.csv`, written as the rejects are found. With no path, they are only counted."""

    def __init__(self, path: Path | None) -> None:
        self._path = path
        if path:
            write_csv(pl.DataFrame(schema=COLUMNS), path)

    def append(self, rejects: pl.DataFrame | None) -> None:
        if self._path and rejects is not None:
            with self._path.open("ab") as file:
                write_csv(rejects, file, header=False)
