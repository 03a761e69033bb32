"""Columns that no field reads, but that could change which rows count or what they mean."""

from collections.abc import Sequence

from ebbwatch.streams.inputs.chunk import Chunk
from ebbwatch.streams.inputs.forms.table import Table
from ebbwatch.streams.inputs.layout import Layout
from ebbwatch.streams.inputs.questions import words
from ebbwatch.streams.inputs.questions.column import Column
from ebbwatch.streams.inputs.questions.doubts import DOUBTS, Doubt, doubt_about
from ebbwatch.streams.inputs.questions.watch import Watch


class UnreadColumns(Watch):
    """`tables` are all of the command's, since an option that settles one file reaches the others too."""

    def __init__(self, tables: Sequence[Table]) -> None:
        self._tables = tables
        self._columns: dict[tuple[Doubt, str], Column] = {}
        self._of_file: list[Column] = []

    def begin(self, layout: Layout) -> list[str]:
        keys = [(doubt, header) for header in layout.unread if (doubt := doubt_about(header, layout))]
        self._of_file = [self._columns.setdefault(key, Column(key[1], layout)) for key in keys]
        return [column.header for column in self._of_file]

    def see(self, chunk: Chunk) -> None:
        for column in self._of_file:
            column.add(chunk)

    def settle(self) -> None:
        for (doubt, _), column in sorted(self._columns.items(), key=lambda item: DOUBTS.index(item[0][0])):
            sampled = (table.sampled(column.header) for table in self._tables if column.header in table.headers)
            column.elsewhere = {word for cells in sampled for word in cells if not words.failed(word)}
            doubt(column)
