"""The fields that correct an event: `revision` and `void`."""

import numpy as np
import polars as pl

from ebbwatch.models.events.text import Text
from ebbwatch.models.events.times import read_times

NO_REVISION, BAD_REVISION = -1, -2
EVERY_REVISION = np.iinfo(np.int64).max
TRUTH_WORDS = {
    "": 0,
    **dict.fromkeys(("false", "f", "no", "n", "0"), 0),
    **dict.fromkeys(("true", "t", "yes", "y", "1"), 1),
}


def read_revisions(text: Text, timezone: str) -> np.ndarray:
    """Whole numbers from 0 up. A date or time is read as Unix milliseconds.

    >>> read_revisions(Text.of(["7", "8.0", "", "2024-03-01T00:00:00.25Z", "-1", "soon"]), "UTC").tolist()
    [7, 8, -1, 1709251200250, -2, -2]
    """
    revisions, given = np.full(len(text), NO_REVISION), np.flatnonzero(text.ends > text.starts)
    cells = text.take(given).to_series()
    numbers = cells.cast(pl.Int64, strict=False)
    whole = numbers.fill_null(0).to_numpy()
    revisions[given] = np.where(whole < 0, BAD_REVISION, whole)
    if len(others := np.flatnonzero(numbers.is_null().to_numpy())):
        revisions[given[others]] = _other_spellings(cells.gather(others).str.strip_chars(), timezone)
    return revisions


def _other_spellings(cells: pl.Series, timezone: str) -> np.ndarray:
    whole = cells.str.extract(r"^(\d+)(?:\.0*)?$").cast(pl.Int64, strict=False).fill_null(BAD_REVISION).to_numpy()
    seconds = read_times(Text.from_series(cells), timezone)[0]
    thousandths = cells.str.extract(r"[.,](\d{1,3})").fill_null("").str.pad_end(3, "0").cast(pl.Int64).to_numpy()
    is_time = (whole < 0) & (seconds > 0)
    return np.where(is_time, seconds * 1000 + thousandths, np.where(cells == "", NO_REVISION, whole))
