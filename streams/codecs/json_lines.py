"""Frames as JSON, one object a row."""

import polars as pl

from ebbwatch.models.events.text import Text


def json_rows(frame: pl.DataFrame) -> Text:
    return Text.from_series(frame.to_struct().struct.json_encode())
