"""One file's rows, as events and rejects."""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import date

import numpy as np

from ebbwatch.models.calendar import date_of, day_at
from ebbwatch.models.events.causes import Cause
from ebbwatch.models.events.check import Checked, check
from ebbwatch.models.events.kinds import FIELDS
from ebbwatch.models.events.numbering import distinct
from ebbwatch.models.events.text import Text
from ebbwatch.streams.inputs.ahead import ahead
from ebbwatch.streams.inputs.chunk import Chunk
from ebbwatch.streams.inputs.forms.table import NUMBER_FIELDS, Block, Cells, Table, text_in
from ebbwatch.streams.inputs.layout import Layout, Names
from ebbwatch.streams.inputs.rejects import rejects_of
from ebbwatch.streams.inputs.spelling.cells import patched, text_of
from ebbwatch.streams.inputs.spelling.ids import Ids, given_event_ids
from ebbwatch.streams.inputs.spelling.numbers import Numbers
from ebbwatch.streams.inputs.spelling.times import Times
from ebbwatch.streams.settings.inputs import InputOptions

_ID_FIELDS = ("subscriber_id", "event_id")
_TIME_CAUSES = [Cause.BAD_TIME, Cause.EARLY_TIME, Cause.FUTURE_TIME]
_DIRECTIONS = {
    **dict.fromkeys(("incoming", "inbound", "received", "mt"), "in"),
    **dict.fromkeys(("outgoing", "outbound", "sent", "mo"), "out"),
}


@dataclass(frozen=True)
class Context:
    """What all the files of one command are read under."""

    options: InputOptions
    names: Names
    timezone: str
    now: float  # Unix seconds

    @property
    def today(self) -> date:
        return date_of(day_at(self.now, self.timezone))


class EventFile:
    """A file with a row for each event."""

    def __init__(self, table: Table, layout: Layout, context: Context) -> None:
        self.table, self.layout, self._context = table, layout, context
        columns, options = layout.columns, context.options
        self._ids = {field: Ids(table, columns[field]) for field in _ID_FIELDS if field in columns}
        self._times = Times(table, columns["time"], options.date_order, context.today)
        number_headers = [columns[field] for field in NUMBER_FIELDS if field in columns]
        self._numbers = Numbers(table, number_headers, options.decimal)

    def chunks(self, skipped: tuple[str, ...]) -> Iterator[Chunk]:
        columns = {field: header for field, header in self.layout.columns.items() if field not in skipped}
        for block in ahead(self.table.blocks(columns)):
            if len(block.lines):
                yield from self._chunks_of(block, self._plain(block))

    def _plain(self, block: Block) -> Cells:
        """Respell whatever the record rules could misread, or need as one column."""
        cells = dict(block.cells)
        cells |= {field: self._numbers.read(cells[field]) for field in NUMBER_FIELDS if field in cells}
        cells |= {field: ids.read(text_in(cells, field), block) for field, ids in self._ids.items()}
        if "event_id" in cells:
            cells["event_id"] = given_event_ids(text_in(cells, "event_id"))
        if "time_rest" in cells:
            day = text_in(cells, "time").to_series().str.replace(r"[ T]00:00:00$", "")
            cells["time"] = text_of((day + " " + text_in(cells, "time_rest").to_series()).str.strip_chars())
        return cells

    def _check(self, cells: Cells) -> Checked:
        service, context = self.layout.service, self._context
        columns = {field: cells[field] for field in FIELDS[service] if field in cells}
        return check(service, columns, context.timezone, context.now, context.names.kind_words)

    def _chunks_of(self, block: Block, cells: Cells) -> Iterator[Chunk]:
        """Clean rows are checked once. Only where some fail are they respelled and tried again."""
        events, causes = self._check(cells)
        if causes.any() and self._respell_times(cells, np.isin(causes, _TIME_CAUSES) & (block.causes == 0)):
            events, causes = self._check(cells)
        if (causes == Cause.BAD_DIRECTION).any():
            cells["direction"] = directions(text_in(cells, "direction"))
            events, causes = self._check(cells)
        causes = np.where(block.causes, block.causes, causes) if block.causes.any() else causes
        rejects = rejects_of(self.table, block, causes)
        chunk = Chunk(self.layout.service, events, rejects, len(causes), block.position, cells, block.lines)
        yield chunk if rejects is None else chunk.keeping(np.flatnonzero(causes == 0))

    def _respell_times(self, cells: Cells, failed: np.ndarray) -> bool:
        """Returns whether any has changed."""
        rows, times = np.flatnonzero(failed), text_in(cells, "time")
        if not len(rows):
            return False
        written = times.take(rows)
        if np.array_equal((iso := self._times.respelled(written)).hashes(), written.hashes()):
            return False
        cells["time"] = iso if len(rows) == len(times) else patched(times, rows, iso)
        return True


def directions(text: Text) -> Text:
    codes, words = distinct(text)
    return Text.of(_DIRECTIONS.get(word.lower(), word) for word in words.to_list()).take(codes)
