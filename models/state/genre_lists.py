"""Numbers the distinct lists of genres, so that a rental keeps one number."""

from collections.abc import Iterable
from unicodedata import normalize

import numpy as np

from ebbwatch.models.events.numbering import Numbering
from ebbwatch.models.events.text import Text


class GenreLists:
    """List 0 is the empty one. Order, repeats and surrounding spaces do not make a new list.

    >>> lists = GenreLists()
    >>> lists.number(Text.of(["Drama|Action", "", "Action| Drama|Drama"])).tolist(), lists.names
    ([1, 0, 1], [(), ('Action', 'Drama')])
    """

    def __init__(self, names: Iterable[Iterable[str]] = ((),)) -> None:
        self.names = [tuple(genres) for genres in names]
        self._numbers = {genres: number for number, genres in enumerate(self.names)}
        self._spellings = Numbering()
        self._by_spelling = np.zeros(0, np.int32)

    def number(self, lists: Text) -> np.ndarray:
        spellings = self._spellings.number(lists)
        if len(self._spellings) > len(self._by_spelling):
            new = self._spellings.strings.take(slice(len(self._by_spelling), None)).to_list()
            self._by_spelling = np.append(self._by_spelling, np.array([*map(self._number_of, new)], np.int32))
        return self._by_spelling[spellings]

    def _number_of(self, spelling: str) -> int:
        genres = tuple(sorted({genre.strip() for genre in normalize("NFC", spelling).split("|")} - {""}))
        if self._numbers.setdefault(genres, len(self.names)) == len(self.names):
            self.names.append(genres)
        return self._numbers[genres]
