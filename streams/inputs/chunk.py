"""What the reader yields."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from ebbwatch.models.events.accounts import CheckedAccounts
from ebbwatch.models.events.batch import Events
from ebbwatch.models.events.kinds import IS_PURCHASE
from ebbwatch.models.events.text import Text
from ebbwatch.streams.inputs.forms.table import Cells, text_in


@dataclass
class Chunk:
    """The events of some successive rows of one file. Those that a `Reader` yields are all good."""

    service: str
    events: Events
    causes: np.ndarray  # of each event; 0 where it is good
    cells: Cells  # in plain spelling, a row for each event
    lines: np.ndarray  # of each event
    position: int  # bytes read so far
    rows: int = 0  # good, rejected and skipped; a row of monthly totals makes several events
    skipped: int = 0
    rejects: pl.DataFrame | None = None  # file, line, cause, row
    null_ids: int = 0  # rejected rows that say themselves that they have no subscriber
    currencies: Sequence[tuple[str, str]] = ()  # the signs in the file so far, each with its field
    accounts: CheckedAccounts | None = None  # in a chunk of account records

    def text(self, field: str) -> Text | None:
        cells = self.cells.get(field)
        return cells if isinstance(cells, Text) else None

    def column(self, header: str) -> Text:
        """The cells of a column that is watched."""
        return text_in(self.cells, f"#{header}")

    def counted(self) -> np.ndarray:
        """Which events are good, and count as usage or as a purchase."""
        records = self.events.records
        counted = (self.causes == 0) & (records["used"] | IS_PURCHASE[records["kind"]])
        return counted if (versions := self.events.versions) is None else counted & ~versions["void"]

    def good(self) -> "Chunk":
        if not self.causes.any():
            return self
        rows = np.flatnonzero(self.causes == 0)
        cells = {field: column.take(rows) for field, column in self.cells.items()}
        events = self.events if self.accounts else self.events.take(rows)
        return replace(self, events=events, causes=self.causes[rows], cells=cells, lines=self.lines[rows])
