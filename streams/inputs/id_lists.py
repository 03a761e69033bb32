"""Files that list subscribers."""

import re
import tempfile
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import polars as pl

from ebbwatch.models.errors import InputError
from ebbwatch.models.events.ids import normalized_ids
from ebbwatch.models.events.text import Text
from ebbwatch.streams.codecs.tables import unguarded
from ebbwatch.streams.inputs.forms.opening import stored_at, table_in
from ebbwatch.streams.inputs.forms.table import text_in
from ebbwatch.streams.inputs.headers import ALIASES, stem
from ebbwatch.streams.inputs.rejects import MESSAGES
from ebbwatch.streams.inputs.spelling.ids import Ids
from ebbwatch.streams.settings.inputs import TableOptions


def typed_ids(ids: Sequence[str], form: str) -> list[str]:
    """As events have them, where a person gives them: also copied from a CSV file of ours, with its apostrophe."""
    return normalized_ids(Text.from_series(unguarded(pl.Series(ids, dtype=pl.String))), form).to_list()


def read_ids(path: Path) -> pl.Series:
    """From one id a line, or from any table with a column of a usual name, such as `subscriber_id`."""
    with tempfile.TemporaryDirectory(prefix="ebbwatch-") as scratch:
        stored = stored_at(path, Path(scratch))
        table = table_in(stored, TableOptions(), lambda cells: 2 * bool(_id_headers(cells)), Path(scratch))
        if not (headed := _id_headers(table.headers)):
            table = table_in(stored, TableOptions(header=False), lambda _: 0, Path(scratch))
        headers = headed or table.headers
        if len(headers) != 1 or (not headed and re.search("[,;\t]", "".join(table.sampled(headers[0])))):
            raise InputError(f"{path}: has several columns. Head the one with the ids subscriber_id.")
        ids, parts = Ids(table, headers[0]), [pl.Series(dtype=pl.String)]
        for block in table.blocks({"subscriber_id": headers[0]}):
            for row in np.flatnonzero(block.causes):
                raise InputError(f"{table.place(block.lines[row])}: {MESSAGES[block.causes[row]]}. No ids were read.")
            parts.append(ids.read(text_in(block.cells, "subscriber_id"), block).to_series())
    return pl.concat(parts).replace("", None).drop_nulls()


def _id_headers(cells: list[str]) -> list[str]:
    own = [cell for cell in cells if stem(cell) == "subscriberid"]
    return own or [cell for cell in cells if stem(cell) in ALIASES["subscriber_id"]]
