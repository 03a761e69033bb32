"""What the reader yields."""

from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from ebbwatch.models.events.batch import Events
from ebbwatch.models.events.kinds import Service
from ebbwatch.models.events.text import Text
from ebbwatch.streams.inputs.forms.table import Cells


@dataclass
class Chunk:
    service: Service
    events: Events  # of the good rows
    rejects: pl.DataFrame | None  # file, line, cause, row
    rows: int  # good and bad; a row of monthly totals makes several events
    position: int  # bytes read so far
    cells: Cells  # in plain spelling, a row for each event
    lines: np.ndarray  # of each event

    def text(self, field: str) -> Text | None:
        cells = self.cells.get(field)
        return cells if isinstance(cells, Text) else None

    def keeping(self, rows: np.ndarray) -> "Chunk":
        cells = {field: column.take(rows) for field, column in self.cells.items()}
        return replace(self, events=self.events.take(rows), cells=cells, lines=self.lines[rows])
