"""One file's rows, as events and rejects."""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import date

import numpy as np

from ebbwatch.models.calendar import date_of, day_at
from ebbwatch.streams.inputs.ahead import ahead
from ebbwatch.streams.inputs.chunk import Chunk
from ebbwatch.streams.inputs.forms.table import NUMBER_FIELDS, Block, Cells, Table, text_in
from ebbwatch.streams.inputs.layout import Layout, Names
from ebbwatch.streams.inputs.rejects import rejects_of
from ebbwatch.streams.inputs.spelling.cells import text_of
from ebbwatch.streams.inputs.spelling.ids import Ids
from ebbwatch.streams.inputs.spelling.numbers import Numbers
from ebbwatch.streams.inputs.spelling.records import Spelling
from ebbwatch.streams.inputs.spelling.times import Times
from ebbwatch.streams.settings.inputs import InputOptions

_ID_FIELDS = ("subscriber_id", "event_id")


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
        self._times = Times(options.date_order, options.date_language, context.today, table, columns["time"])
        self._numbers = Numbers(options.decimal, table, {f: columns[f] for f in NUMBER_FIELDS if f in columns})
        kinds = context.names.kind_words
        self._spelling = Spelling(layout.service, context.timezone, kinds, self._numbers, self._times)

    def chunks(self, skipped: tuple[str, ...]) -> Iterator[Chunk]:
        columns = {field: header for field, header in self.layout.columns.items() if field not in skipped}
        for block in ahead(self.table.blocks(columns)):
            if len(block.lines):
                yield from self._chunks_of(block, self._plain(block))

    def _plain(self, block: Block) -> Cells:
        """Respell whatever the record rules could misread, or need as one column."""
        cells = dict(block.cells)
        cells |= {field: ids.read(text_in(cells, field), block) for field, ids in self._ids.items()}
        if "time_rest" in cells:
            day = text_in(cells, "time").to_series().str.replace(r"[ T]00:00:00$", "")
            cells["time"] = text_of((day + " " + text_in(cells, "time_rest").to_series()).str.strip_chars())
        return cells

    def _chunks_of(self, block: Block, cells: Cells) -> Iterator[Chunk]:
        events, causes = self._spelling.check(cells, self._context.now)
        causes = np.where(block.causes, block.causes, causes) if block.causes.any() else causes
        rejects = rejects_of(self.table, block, causes)
        chunk = Chunk(self.layout.service, events, rejects, len(causes), block.position, cells, block.lines)
        yield chunk if rejects is None else chunk.keeping(np.flatnonzero(causes == 0))
