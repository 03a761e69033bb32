"""The old rows of change records, which take back what they were once counted as."""

import numpy as np
import polars as pl

from ebbwatch.models.events.revisions import read_revisions
from ebbwatch.models.events.text import Text
from ebbwatch.models.sql.values import as_spans
from ebbwatch.streams.codecs.changes import Image
from ebbwatch.streams.codecs.json_records import overlaid
from ebbwatch.streams.inputs.forms.table import Cells, text_in


def void_old_rows(cells: Cells, images: np.ndarray, skipped: np.ndarray, timezone: str) -> None:
    """An update's void reaches up to the new row's revision, and spares that row if it counts."""
    if not len(old := np.flatnonzero(images)):
        return
    cells["void"] = overlaid(text_in(cells, "void"), [(old, Text.of(["true"]).take(np.zeros(len(old), int)))])
    if len(replaced := np.flatnonzero(images >= Image.REPLACED)):
        revisions = text_in(cells, "revision")
        last = np.maximum(read_revisions(revisions.take(replaced + 1), timezone) - ~skipped[replaced + 1], 0)
        cells["revision"] = overlaid(revisions, [(replaced, as_spans(pl.Series(last)))])
