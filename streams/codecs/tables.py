"""Tables written for people to open in a spreadsheet."""

from pathlib import Path
from typing import IO

import polars as pl

_TEXT_TYPES = (pl.String, pl.Categorical, pl.Enum)
_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")


def write_csv(frame: pl.DataFrame, path: Path | IO[bytes], *, header: bool = True) -> None:
    """Write `frame` so that no text in it runs as a formula.

    Text that starts as a formula would gets a leading apostrophe. All else is written as it is.
    """
    names = _as_text(pl.Series(frame.columns, dtype=pl.String))
    columns = (_as_text(cells) if cells.dtype in _TEXT_TYPES else cells for cells in frame)
    pl.DataFrame(dict(zip(names, columns, strict=True))).write_csv(path, include_header=header)


def _as_text(cells: pl.Series) -> pl.Series:
    cells = cells.alias("").cast(pl.String)  # polars takes some names for patterns
    risky = cells.str.head(1).is_in(_FORMULA_STARTS).fill_null(False)
    return ("'" + cells).zip_with(risky, cells) if risky.any() else cells
