"""Each group's favourite genres and rules, as versioned data, and the suggestions that follow."""

from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from ebbwatch.models.errors import require_format
from ebbwatch.models.genres.apriori import Rule
from ebbwatch.models.genres.counts import EVERYONE, Tops
from ebbwatch.models.genres.rented import RentedGenres, group_subscribers
from ebbwatch.models.state.history import Rented

FORMAT = 1
FAVOURITES_KEPT = 24
FAVOURITES_SUGGESTED = 3


class Group(NamedTuple):
    favourites: list[str]  # most rented first
    rentals: list[int]  # of each favourite
    rules: list[Rule]


@dataclass(frozen=True)
class GenreModel:
    """`GenreModel()` is the model before anything has been counted: it suggests nothing."""

    version: int = 0
    top_genres: int = 0
    groups: dict[str, Group] = field(default_factory=dict)
    settled: bool = False  # the rules cover all of the top genres, so another round would add none

    @property
    def tops(self) -> Tops:
        return {name: group.favourites[: self.top_genres] for name, group in self.groups.items()}

    def suggest(self, rented: Rented, segments: np.ndarray) -> pl.Series:
        """Genres that each subscriber has not rented, joined by `|`; null where there are none.

        They are what the segment's rules lead to; failing that, its favourites. A subscriber without a
        segment follows everyone's.
        """
        if EVERYONE not in self.groups or not len(segments):
            return pl.Series("suggested_genres", dtype=pl.String).extend_constant(None, len(segments))
        genres = RentedGenres(rented)
        ids, places = group_subscribers(segments)
        groups = [self.groups.get(str(id_), self.groups[EVERYONE]) for id_ in ids]
        seen = genres.unite(places, np.stack([genres.bits(group.favourites) for group in groups]))
        fired = np.stack([self._consequents(group) for group in groups])[places, seen % (1 << self.top_genres)]
        favourites = np.array([(1 << len(group.favourites)) - 1 for group in groups], np.int32)[places]
        chosen = np.where(fired > 0, fired, _lowest_bits(favourites & ~seen, FAVOURITES_SUGGESTED))
        keys = pl.Series("suggested_genres", places.astype(np.int32) << FAVOURITES_KEPT | chosen)
        texts = {key: _text(groups[key >> FAVOURITES_KEPT], key) for key in keys.unique()}
        return keys.replace_strict(texts, return_dtype=pl.String)

    def to_dict(self) -> dict[str, Any]:
        groups = {name: [*group[:2], list(map(list, group.rules))] for name, group in self.groups.items()}
        return {"format": FORMAT, **vars(self), "groups": groups}

    @staticmethod
    def from_dict(stored: dict[str, Any]) -> "GenreModel":
        require_format("The genre model", stored["format"], FORMAT)
        groups = {
            name: Group(favourites, rentals, [Rule(tuple(given), *rest) for given, *rest in rules])
            for name, (favourites, rentals, rules) in stored["groups"].items()
        }
        return GenreModel(stored["version"], stored["top_genres"], groups, stored["settled"])

    def _consequents(self, group: Group) -> np.ndarray:
        """For each subset of the top genres, the genres outside it that its rules lead to."""
        bit = {genre: 1 << place for place, genre in enumerate(group.favourites)}
        subsets = np.arange(1 << self.top_genres, dtype=np.int32)
        fired = np.zeros_like(subsets)
        for rule in group.rules:
            fired[sum(bit[genre] for genre in rule.antecedent)] |= bit[rule.consequent]
        for place in range(self.top_genres):
            fired |= fired[subsets & ~(1 << place)]
        return fired & ~subsets


def _lowest_bits(bits: np.ndarray, count: int) -> np.ndarray:
    rest = bits
    for _ in range(count):
        rest = rest & (rest - 1)
    return bits ^ rest


def _text(group: Group, bits: int) -> str | None:
    return "|".join(genre for place, genre in enumerate(group.favourites) if bits >> place & 1) or None
