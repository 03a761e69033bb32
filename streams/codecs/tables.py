"""Tables written for people to open in a spreadsheet."""

from pathlib import Path
from typing import IO

import polars as pl

_TEXT_TYPES = (pl.String, pl.Categorical, pl.Enum)
_RISKY = r"^'*[=+\-@\x00- ]"
_GUARDED = r"(?s)^'('*[=+\-@\x00- ].*)$"
_ENDS_IN_SPACE = r"[\x00- ]'*$"
_QUOTED = r"(?s)^'(.*[\x00- ]'*)'$"
_ID = "subscriber_id"


def write_csv(frame: pl.DataFrame, path: Path | IO[bytes], *, header: bool = True) -> None:
    """Write `frame` so that no text in it runs as a formula, and each id reads back as itself.

    Text that starts as a formula would, or with a space, gets a leading apostrophe. An id that ends
    in a space gets one at each end. `unguarded` takes them off again.
    """
    names = _guarded(pl.Series(frame.columns, dtype=pl.String))
    columns = (_guarded(cells) if len(cells) and cells.dtype in _TEXT_TYPES else cells for cells in frame)
    pl.DataFrame(dict(zip(names, columns, strict=True))).write_csv(path, include_header=header)


def unguarded(cells: pl.Series) -> pl.Series:
    """
    >>> unguarded(pl.Series(["'+44", "'t Hooft", "'7 '"])).to_list()
    ['+44', "'t Hooft", '7 ']
    """
    cells = cells.alias("")
    return cells.str.extract(_QUOTED).fill_null(cells.str.extract(_GUARDED)).fill_null(cells)


def _guarded(column: pl.Series) -> pl.Series:
    cells = column.alias("").cast(pl.String)  # polars takes some names for patterns
    risky = cells.str.contains(_RISKY).fill_null(False)
    guarded = ("'" + cells).zip_with(risky, cells) if risky.any() else cells
    if column.name == _ID and (spaced := cells.str.contains(_ENDS_IN_SPACE).fill_null(False)).any():
        return ("'" + cells + "'").zip_with(spaced, guarded)
    return guarded
