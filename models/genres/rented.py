"""The two passes over a shard's rentals that the genre rules need."""

from collections.abc import Iterable, Sequence

import numpy as np
import polars as pl

from ebbwatch.models.compiled import kernel
from ebbwatch.models.state.history import Rented

_BYTES_BESIDE_A_NAME = 12
_ESCAPED = r'[\x00-\x1f"\\]'  # JSON writes each of these in up to six bytes


class RentedGenres:
    """Turns lists of genres into counts and bit sets, with no Python loop over rentals. Case is ignored."""

    def __init__(self, rented: Rented) -> None:
        owner, genres, lists = rented
        if len(genres) < len(lists):
            used, genres = np.unique(genres, return_inverse=True)
            lists = [lists[int(index)] for index in used]
        self._owner, self._genres = owner, genres
        self._size = len(lists)
        self._places: dict[str, int] = {}
        pairs = [
            (index, self._places.setdefault(genre, len(self._places)))
            for index, genre_list in enumerate(lists)
            for genre in dict.fromkeys(map(str.casefold, genre_list))
        ]
        self._spellings = best_spellings(genre for genre_list in lists for genre in genre_list)
        self._list_of_pair, self._genre_of_pair = np.array(pairs, np.int64).reshape(-1, 2).T

    def rentals_by_list(self, groups: np.ndarray, count: int) -> np.ndarray:
        """A row for each of `count` groups, given each subscriber's group."""
        rentals = np.zeros((count, self._size), np.int64)
        _tally(self._owner, self._genres, groups, rentals)
        return rentals

    def most_rented(self, by_list: np.ndarray, favoured: Sequence[str], room: int) -> dict[str, int]:
        """Rentals by genre, for as many genres as fit in `room` bytes of JSON.

        The `favoured` go first, and then the most rented. Equals go by name, so that all shards cut alike.
        """
        totals = np.bincount(self._genre_of_pair, by_list[self._list_of_pair], len(self._places)).astype(np.int64)
        names = pl.Series([self._spellings[genre] for genre in self._places], dtype=pl.String)
        sizes = names.str.len_bytes() + 5 * names.str.count_matches(_ESCAPED) + _BYTES_BESIDE_A_NAME
        first = np.zeros(len(names), bool)
        first[[self._places[key] for key in map(str.casefold, favoured) if key in self._places]] = True
        genres = pl.DataFrame({"first": first, "rentals": totals, "name": names, "size": sizes})
        ranked = genres.filter(totals > 0, sizes <= room).sort(
            "first", "rentals", "name", descending=[True, True, False]
        )
        return dict(ranked.filter(pl.col("size").cum_sum() <= room).select("name", "rentals").iter_rows())

    def bits(self, chosen: Sequence[str]) -> np.ndarray:
        """For each list, bit `i` says that it holds `chosen[i]`."""
        values = np.zeros(len(self._places))
        for bit, genre in enumerate(map(str.casefold, chosen)):
            if genre in self._places:
                values[self._places[genre]] = 1 << bit
        return np.bincount(self._list_of_pair, values[self._genre_of_pair], self._size).astype(np.int32)

    def unite(self, groups: np.ndarray, bits: np.ndarray) -> np.ndarray:
        """For each subscriber, the union of `bits[group, list]` over their rentals."""
        united = np.zeros(len(groups), np.int32)
        _unite(self._owner, self._genres, groups, bits, united)
        return united


def best_spellings(genres: Iterable[str]) -> dict[str, str]:
    """The spelling to show, by each genre's name in folded case. It does not depend on the order.

    >>> best_spellings(["DRAMA", "Drama", "drama", "IMAX"]) == {"drama": "Drama", "imax": "IMAX"}
    True
    """
    worst_first = sorted(set(genres), key=lambda genre: (genre.isupper() or genre.islower(), genre), reverse=True)
    return {genre.casefold(): genre for genre in worst_first}


def group_subscribers(segments: np.ndarray) -> tuple[list[int], np.ndarray]:
    """The segment ids in use, -1 for none, and each subscriber's place among them."""
    used = np.bincount(segments + 1, minlength=1) > 0
    return (np.flatnonzero(used) - 1).tolist(), (used.cumsum() - 1).astype(np.uint8)[segments + 1]


@kernel
def _tally(owner: np.ndarray, genres: np.ndarray, groups: np.ndarray, rentals: np.ndarray) -> None:
    for at in range(len(owner)):
        rentals[groups[owner[at]], int(genres[at])] += 1


@kernel
def _unite(owner: np.ndarray, genres: np.ndarray, groups: np.ndarray, bits: np.ndarray, united: np.ndarray) -> None:
    for at in range(len(owner)):
        united[owner[at]] |= bits[groups[owner[at]], int(genres[at])]
