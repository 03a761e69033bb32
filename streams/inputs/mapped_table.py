"""A file's table under its source's `where` and `set`."""

from collections.abc import Iterator, Mapping
from functools import partial
from typing import cast

import numpy as np

from ebbwatch.models.events.causes import Cause
from ebbwatch.models.sql import Dialect
from ebbwatch.models.sql.values import as_spans
from ebbwatch.streams.codecs.changes import Image
from ebbwatch.streams.inputs.forms.table import IMAGE, NUMBER_FIELDS, SAMPLE_ROWS, Block, Cells, Table, TableView
from ebbwatch.streams.inputs.mapping import SourceMapping
from ebbwatch.streams.inputs.old_rows import void_old_rows
from ebbwatch.streams.inputs.spelling.numbers import Numbers


class MappedTable(TableView):
    """The rows that every `where` keeps, with a further column for each field that is computed.

    Each mapping comes with the header of each column that it names. A later one's fields replace an earlier one's.
    """

    def __init__(
        self, table: Table, mappings: list[tuple[SourceMapping, dict[str, str]]], timezone: str, decimal: str | None
    ) -> None:
        self.fields: dict[str, str] = {}
        """The header of each field that is set."""
        for mapping, headers in mappings:
            self.fields |= {field: headers[column] for field, column in mapping.renames.items()}
            self.fields |= {field: _label(field) for field in mapping.computed}
        self.computed = [header for field, header in self.fields.items() if header == _label(field)]
        self.applied = {mapping.label for mapping, _ in mappings}
        self._mappings = [(mapping, headers) for mapping, headers in mappings if mapping.where or mapping.computed]
        self.read_by_expressions = {headers[name] for mapping, headers in mappings for name in mapping.columns}
        super().__init__(table, [header for header in self.fields.values() if header not in table.headers])
        numbers = Numbers(decimal, table, {header: header for header in self.read_by_expressions})
        in_text = (
            "" if any(map(table.holds_numbers, self.read_by_expressions)) else min(self.read_by_expressions, default="")
        )
        self._dialect = Dialect(timezone, partial(numbers.read, name=in_text, with_units=True))

    def blocks(self, columns: Mapping[str, str]) -> Iterator[Block]:
        if not self._mappings and not self.has_changes:
            return self._table.blocks(columns)
        stored = {name: header for name, header in columns.items() if header not in self.computed}
        operands = {f"#{header}": header for header in self.read_by_expressions}
        operands |= {IMAGE: IMAGE} if self.has_changes else {}
        return (self._mapped(block, columns) for block in self._table.blocks(stored | operands))

    def _mapped(self, block: Block, columns: Mapping[str, str]) -> Block:
        count, images = len(block.lines), cast(np.ndarray | None, block.cells.get(IMAGE))
        computed: Cells = {}
        skipped, failed = np.zeros((2, count), bool)
        for mapping, headers in self._mappings:
            operands = {column: block.cells[f"#{headers[column]}"] for column in mapping.columns}
            mapped = mapping.apply(operands, count, self._dialect, images)
            computed |= {_label(field): cells for field, cells in mapped.cells.items()}
            skipped, failed = skipped | mapped.skipped, failed | mapped.failed
        block.cells = {name: block.cells[name] for name in columns if name in block.cells}
        for name, header in columns.items():
            if header in computed:
                cells = computed[header]
                block.cells[name] = cells if name in NUMBER_FIELDS else as_spans(cells)
        if images is not None and {"revision", "void"} <= block.cells.keys():
            void_old_rows(block.cells, images, skipped, self._dialect.timezone)
        elif images is not None:
            skipped |= images != Image.NEW
        uncut = block.causes != 0
        block.causes = np.where(failed & ~uncut, np.uint8(Cause.BAD_EXPRESSION), block.causes)
        return block.keeping(np.flatnonzero(~skipped | uncut)) if skipped.any() else block

    def holds_numbers(self, header: str) -> bool:
        sources = self.read_by_expressions if header in self.computed else [header]
        return all(map(self._table.holds_numbers, sources))

    def sampled(self, header: str) -> list[str]:
        if header not in self.computed:
            return super().sampled(header)
        return next((cells["text"].head(SAMPLE_ROWS).to_list() for cells in self.survey([header])), [])


def _label(field: str) -> str:
    return f"{field} (computed)"
