"""Small tools for columns of text."""

import numpy as np
import polars as pl

from ebbwatch.models.events.text import Text

BLANK_WORDS = ("na", "n/a", "null", "none", "\\n")
"""How databases and statistics packages write an absent value, in lower case."""

TOTALS_WORD = r"(?i)^\W*(?:(?:grand|sub)[ -]?)?(?:totals?|totale|totaal|sum|summe|gesamt|toplam)\b"


def text_of(cells: pl.Series) -> Text:
    return Text.from_arrow(cells.fill_null("").to_arrow())


def bytes_at(text: Text, places: np.ndarray) -> np.ndarray:
    """A quick look at one byte of each cell. In a cell that is too short, it sees a neighbour's."""
    return text.data.take(places, mode="clip") if len(text.data) else np.zeros(len(places), np.uint8)


def listed(values: list[str], most: int = 40) -> str:
    more = f" and {len(values) - most} more" if len(values) > most else ""
    return (", ".join(map(shown, values[:most])) or "none") + more


def shown(value: str) -> str:
    """A user's text, made safe and short for a message."""
    return repr(value if len(value) <= 60 else value[:60] + "…")
