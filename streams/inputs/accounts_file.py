"""A file of account records. Its other columns are attributes."""

from collections.abc import Iterator

import numpy as np

from ebbwatch.models.events.text import Text
from ebbwatch.streams.codecs.tables import unguarded
from ebbwatch.streams.inputs.chunk import Chunk
from ebbwatch.streams.inputs.event_file import EventFile
from ebbwatch.streams.inputs.forms.table import Block, Cells, text_in
from ebbwatch.streams.inputs.mapping import ATTRIBUTE
from ebbwatch.streams.inputs.rejects import rejects_of
from ebbwatch.streams.inputs.spelling.cells import text_of
from ebbwatch.streams.inputs.topic_accounts import attributes_in


class AccountsFile(EventFile):
    """A chunk's `cells` and `causes` are of its rows, each of which may make several events."""

    def _chunks_of(self, block: Block, cells: Cells) -> Iterator[Chunk]:
        if len(whole := np.flatnonzero(block.causes == 0)) < len(block.causes):
            cells = {field: column.take(whole) for field, column in cells.items()}
        cells |= {field: self._values(text_in(cells, field)) for field in cells if field.startswith(ATTRIBUTE)}
        cells.setdefault("attributes", Text.of([""]).take(np.zeros(len(whole), int)))
        checked = self._spelling.check_accounts(cells, attributes_in(cells), self._context.now)
        causes = block.causes.copy()
        causes[whole] = checked.causes
        chunk = Chunk(self.layout.service, checked.events, checked.causes, cells, block.lines[whole], block.position)
        chunk.rows, chunk.skipped, chunk.accounts = len(causes) + block.skipped, block.skipped, checked
        chunk.rejects = rejects_of(self.layout.table, block, causes)
        yield chunk

    def _values(self, cells: Text) -> Text:
        values = cells.to_series().replace(["NULL", "\\N"], "")
        return text_of(unguarded(values) if self.layout.table.is_text else values)
