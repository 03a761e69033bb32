"""Folders named `date=2024-01-31`, as Hive and Spark write them, are columns of the files inside."""

from collections.abc import Iterator, Mapping
from pathlib import Path
from urllib.parse import unquote

import numpy as np

from ebbwatch.models.events.deferred import Coded
from ebbwatch.models.events.text import Text
from ebbwatch.streams.inputs.forms.table import Block, Table, TableView

_NULL = "__HIVE_DEFAULT_PARTITION__"


def with_partitions(table: Table, path: Path) -> Table:
    pairs = (part.partition("=") for part in path.parent.parts if "=" in part[1:])
    values = {unquote(key): "" if value == _NULL else unquote(value) for key, _, value in pairs}
    if {"year", "month", "day"} <= values.keys() and "date" not in values:
        values["date"] = "-".join(values.pop(part).zfill(2) for part in ("year", "month", "day"))
    values = {key: value for key, value in values.items() if key not in table.headers}
    return PartitionedTable(table, values) if values else table


class PartitionedTable(TableView):
    def __init__(self, table: Table, values: dict[str, str]) -> None:
        super().__init__(table, list(values))
        self._values = values

    def blocks(self, columns: Mapping[str, str]) -> Iterator[Block]:
        constants = {name: self._values[header] for name, header in columns.items() if header in self._values}
        for block in self._table.blocks({name: header for name, header in columns.items() if name not in constants}):
            codes = np.zeros(len(block.lines), np.int32)
            block.cells |= {name: Coded(codes, Text.of([value])) for name, value in constants.items()}
            yield block

    def is_indirect(self, header: str) -> bool:
        return header in self._values or super().is_indirect(header)

    def holds_numbers(self, header: str) -> bool:
        return header not in self._values and super().holds_numbers(header)

    def sampled(self, header: str) -> list[str]:
        return [*filter(None, [self._values[header]])] if header in self._values else super().sampled(header)
