"""The `catalogue`: each title's genres, for rentals that carry none."""

import tempfile
from collections.abc import Mapping
from pathlib import Path

import numpy as np

from ebbwatch.models.errors import InputError
from ebbwatch.models.events.deferred import Coded
from ebbwatch.models.events.numbering import Numbering
from ebbwatch.models.events.text import Text
from ebbwatch.streams.codecs.json_records import overlaid
from ebbwatch.streams.inputs.forms.opening import open_table
from ebbwatch.streams.inputs.forms.table import Cells, Table, text_in
from ebbwatch.streams.inputs.headers import ALIASES, plain
from ebbwatch.streams.inputs.rejects import MESSAGES
from ebbwatch.streams.settings.inputs import Input, TableOptions

_HEADERS = {
    "content_id": [{"contentid"}, ALIASES["content_id"], {"id"}],
    "genres": [{"genres"}, ALIASES["genres"]],
}
"""The names of each column, best first."""


class Catalogue:
    """
    >>> cells = {"content_id": Text.of(["m1", "m1", "m2"]), "genres": Text.of(["", "Comedy", ""])}
    >>> Catalogue({"m1": "Drama|War"}).fill(cells)
    >>> cells["genres"].to_list()
    ['Drama|War', 'Comedy', '']
    """

    def __init__(self, genres: Mapping[str, str]) -> None:
        self._titles, lists = Numbering(), Numbering()
        self._titles.number(Text.of(genres))
        self._list_of_title = lists.number(Text.of([*genres.values(), ""]))  # the last is for unknown titles
        self._lists = lists.strings

    def fill(self, cells: Cells) -> None:
        if "content_id" not in cells or not len(self._titles):
            return
        codes = self._list_of_title[self._titles.find(text_in(cells, "content_id"))]
        used, codes = np.unique(codes, return_inverse=True)
        listed = Coded(codes.astype(np.int32), self._lists.take(used))
        own = text_in(cells, "genres") if "genres" in cells else None
        if own is None or not own.sizes().any():
            cells["genres"] = listed
        elif len(rows := np.flatnonzero(own.sizes() == 0)):
            cells["genres"] = overlaid(own, [(rows, listed.take(rows))])


def read_catalogue(path: Input) -> dict[str, str]:
    """Each title's genres. A title that has several rows, as with one for each genre, gets them all."""
    genres: dict[str, dict[str, None]] = {}
    with tempfile.TemporaryDirectory(prefix="ebbwatch-") as scratch:
        table = open_table(path, TableOptions(), _score, Path(scratch))
        for block in table.blocks({field: _header(table, field) for field in _HEADERS}):
            for row in np.flatnonzero(block.causes):
                raise InputError(f"{table.place(block.lines[row])}: {MESSAGES[block.causes[row]]}.")
            for title, listed in zip(*(text_in(block.cells, field).to_list() for field in _HEADERS), strict=True):
                if title and listed:
                    genres.setdefault(title, {})[listed] = None
    if not genres:
        raise InputError(f"{table.name}: no row has both a content_id and genres.")
    return {title: "|".join(lists) for title, lists in genres.items()}


def _score(cells: list[str]) -> int:
    return sum(any(plain(cell) in names for cell in cells for names in choices) for choices in _HEADERS.values())


def _header(table: Table, field: str) -> str:
    for names in _HEADERS[field]:
        if len(found := [header for header in table.headers if plain(header) in names]) == 1:
            return found[0]
    headers = ", ".join(map(repr, table.headers[:40]))
    raise InputError(f"{table.name}: a catalogue needs one column named {field}. Headers found: {headers}.")
