"""A file with a row for each subscriber and month."""

from collections.abc import Iterator

import numpy as np
import polars as pl

from ebbwatch.models.calendar import FIRST_DAY_OF_MONTH, LAST_DAY
from ebbwatch.models.errors import InputError
from ebbwatch.models.events.numbering import distinct
from ebbwatch.models.events.text import Text
from ebbwatch.models.events.times import read_times
from ebbwatch.streams.inputs.chunk import Chunk
from ebbwatch.streams.inputs.event_file import EventFile
from ebbwatch.streams.inputs.forms.table import Block, Cells, text_in
from ebbwatch.streams.inputs.headers import ALIASES, stem
from ebbwatch.streams.inputs.rejects import rejects_of
from ebbwatch.streams.inputs.spelling.cells import text_of
from ebbwatch.streams.inputs.spelling.records import directions
from ebbwatch.streams.inputs.totals import NO_DAY, Totals

_MIDNIGHT = r"[T ]00:00(?::00(?:\.0+)?)? ?(?:Z|[-+][\d:]+)$"


class TotalsFile(EventFile):
    def _chunks_of(self, block: Block, cells: Cells) -> Iterator[Chunk]:
        """A row counts whole or not at all."""
        if "direction" in cells:
            cells["direction"] = directions(text_in(cells, "direction"))
        days = self._days(text_in(cells, "time"))
        self._require_months(block, days)
        totals = Totals(cells, days, self._context.today)
        causes = np.where(block.causes, block.causes, totals.causes)
        event_cells, rows = totals.events()
        events, of_events = self._spelling.check(event_cells, self._context.now)
        faulty = (of_events != 0) & (causes[rows] == 0)
        causes[rows[faulty]] = of_events[faulty]
        chunk = Chunk(self.layout.service, events, causes[rows], event_cells, block.lines[rows], block.position)
        chunk.skipped, chunk.currencies = block.skipped, [*self._numbers.signs]
        chunk.rows, chunk.rejects = len(causes) + chunk.skipped, rejects_of(self.layout.table, block, causes)
        yield chunk

    def _days(self, text: Text) -> np.ndarray:
        """The day that each cell names, or `NO_DAY`. A month names its first; midnight needs no zone."""
        codes, spellings = distinct(text)
        cells = spellings.to_series()
        firsts = pl.Series(
            [(month := self._times.month(cell)) and month.isoformat() for cell in cells], dtype=pl.String
        )
        others = firsts.is_null().arg_true()
        firsts.scatter(others, self._times.iso(cells.gather(others)).str.replace(_MIDNIGHT, ""))
        _, days = read_times(text_of(firsts), self._context.timezone)
        return np.where((days < 0) | (days > LAST_DAY), NO_DAY, days)[codes]

    def _require_months(self, block: Block, days: np.ndarray) -> None:
        """Totals of days, read as totals of months, would hide each other."""
        header, given = self.layout.columns["time"], "month" in self.layout.given
        if given or stem(header) in {"month", *ALIASES["month"]}:
            return
        at_an_end = np.isin(days, FIRST_DAY_OF_MONTH) | np.isin(days + 1, FIRST_DAY_OF_MONTH)
        if (inside := (days != NO_DAY) & ~at_an_end).any():
            raise InputError(
                f"{self.layout.table.place(block.lines[inside.argmax()])}: the columns are totals, but this date is "
                "in the middle of a month. Sum the rows by month, or name a --column kind=HEADER."
            )
