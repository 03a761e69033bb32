"""Numbers the distinct lists of genres, so that a rental keeps one number."""

from collections.abc import Iterable

import numpy as np

from ebbwatch.models.arrays import grown
from ebbwatch.models.events.genre_names import genres_in
from ebbwatch.models.events.numbering import Numbering
from ebbwatch.models.events.text import Text


class GenreLists:
    """List 0 is the empty one. Order, repeats and surrounding spaces do not make a new list.

    >>> lists = GenreLists()
    >>> lists.number(Text.of(["Drama|Action", "", "Action| Drama|Drama"])).tolist(), lists.names
    ([1, 0, 1], [(), ('Action', 'Drama')])
    """

    def __init__(self, names: Iterable[Iterable[str]] = ((),)) -> None:
        self.names: list[tuple[str, ...]] = []
        self.ranks = np.zeros(0, np.uint64)  # an order that is the same in every shard: longer lists are higher
        self._numbers: dict[tuple[str, ...], int] = {}
        self._spellings = Numbering()
        self._by_spelling = np.zeros(0, np.int32)
        self.extend(names)

    def extend(self, lists: Iterable[Iterable[str]]) -> None:
        """Number those that are new. Each must be sorted, without repeats."""
        new = [genres for genres in dict.fromkeys(map(tuple, lists)) if genres not in self._numbers]
        if new:
            first = len(self.names)
            self._numbers |= {genres: first + at for at, genres in enumerate(new)}
            self.names += new
            sizes, hashes = np.array([*map(len, new)], np.uint64), Text.of(map("|".join, new)).hashes()
            self.ranks = grown(self.ranks, len(self.names))
            self.ranks[first : len(self.names)] = sizes << np.uint64(52) | hashes >> np.uint64(12)

    def number(self, lists: Text) -> np.ndarray:
        spellings = self._spellings.number(lists)
        if len(self._spellings) > len(self._by_spelling):
            new = [*map(genres_in, self._spellings.strings.take(slice(len(self._by_spelling), None)).to_list())]
            self.extend(new)
            self._by_spelling = np.append(self._by_spelling, np.array([*map(self._numbers.get, new)], np.int32))
        return self._by_spelling[spellings]
