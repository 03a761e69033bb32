"""Files that list subscribers."""

import re
from pathlib import Path

import polars as pl

from ebbwatch.models.errors import InputError
from ebbwatch.streams.inputs.headers import ALIASES, plain
from ebbwatch.streams.inputs.spelling.ids import POINTED, RUINED

_SEPARATORS = ",;\t"
_TITLE_LINES = 20


def read_ids(path: Path) -> pl.Series:
    """From UTF-8 text with one id a line, or a table with a column of a usual name, such as `subscriber_id`."""
    try:
        lines = path.read_text("utf-8-sig").strip("\n").split("\n", _TITLE_LINES)
        top = next((at for at, line in enumerate(lines[:_TITLE_LINES]) if _is_header(line)), 0)
        text, separator = "\n".join(lines[top:]), max(_SEPARATORS, key=lines[top].count)
        table = pl.read_csv(text.encode(), has_header=False, separator=separator, infer_schema=False)
    except (pl.exceptions.PolarsError, UnicodeDecodeError) as error:
        cause = str(error).splitlines()[0]
        raise InputError(f"{path}: cannot be read as UTF-8 text with one id a line: {cause}") from None
    columns = [column.str.strip_chars() for column in table]
    named = [column[1:] for column in columns if _is_header(column[0] or "")]
    if len(named or columns) > 1:
        raise InputError(f"{path}: has several columns. Head the one with the ids subscriber_id, and no other so.")
    ids = (named or columns)[0].replace("", None).drop_nulls()
    if len(ruined := ids.filter(ids.str.contains(RUINED))):
        raise InputError(f"{path}: holds {ruined[0]}, an id that a spreadsheet has rounded. Export the ids as text.")
    digits = ids.str.extract(POINTED)
    return ids if digits.has_nulls() else digits


def _is_header(line: str) -> bool:
    return any(plain(cell) in ALIASES["subscriber_id"] for cell in re.split(f"[{_SEPARATORS}]", line))
