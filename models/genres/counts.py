"""What a shard tells the leader: small counts, fit for JSON, that add up across shards."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from typing import TypedDict

import numpy as np

from ebbwatch.models.genres.options import MOST_TOP_GENRES, GenreOptions
from ebbwatch.models.genres.rented import RentedGenres, best_spellings, group_subscribers
from ebbwatch.models.state.history import Rented

EVERYONE = "all"
MOST_BYTES = 250_000
"""For the genres' names and counts, over all groups. It keeps a shard's counts inside one Kafka record."""

_BASKETS = 1 << MOST_TOP_GENRES
_HAS_RENTED = _BASKETS * _BASKETS


class GroupCounts(TypedDict):
    rentals: dict[str, int]  # by genre: all of them, unless they would pass `MOST_BYTES`
    tops: list[str]
    baskets: list[int]  # how many hold each subset of `tops`, read as bits


Counts = dict[str, GroupCounts]
"""By group: a segment's id, or `all`."""

Tops = Mapping[str, Sequence[str]]


def count(rented: Rented, segments: np.ndarray, tops: Tops, options: GenreOptions) -> Counts:
    """Rentals by genre, and baskets of the top genres that the last round found."""
    if not len(rented.owner) or not (tops or any(rented.lists)):
        return {}
    genres = RentedGenres(rented)
    ids, groups = group_subscribers(segments)
    names = [str(id_) for id_ in ids]
    by_list = genres.rentals_by_list(groups, len(ids))
    own = np.stack([genres.bits(tops.get(name, ())) for name in names])
    shared = genres.bits(tops.get(EVERYONE, ()))
    if options.basket == "subscriber" and tops:
        united = genres.unite(groups, own + shared * _BASKETS + _HAS_RENTED)
        weights = united >= _HAS_RENTED
        parts = [(united[groups == place] % _BASKETS, weights[groups == place]) for place in range(len(ids))]
        whole = (united // _BASKETS % _BASKETS, weights)
    else:
        parts, whole = list(zip(own, by_list, strict=True)), (shared, by_list.sum(axis=0))
    rows = zip([*names, EVERYONE], [*by_list, by_list.sum(axis=0)], [*parts, whole], strict=True)
    room, counts = MOST_BYTES // (len(names) + 1), {}
    for name, rentals, baskets in rows:
        if name != "-1":
            own_tops = list(tops.get(name, ()))
            counts[name] = _group(genres.most_rented(rentals, own_tops, room), own_tops, *baskets)
    return counts


def merge(shards: Iterable[Counts]) -> Counts:
    parts = defaultdict(list)
    for counts in shards:
        for name, group in counts.items():
            parts[name].append(group)
    spellings = best_spellings(genre for groups in parts.values() for group in groups for genre in group["rentals"])
    return {name: _add(groups, spellings) for name, groups in parts.items()}


def _group(rentals: dict[str, int], tops: list[str], baskets: np.ndarray, weights: np.ndarray) -> GroupCounts:
    totals = np.bincount(baskets, weights, 1 << len(tops)).astype(np.int64)
    return {"rentals": rentals, "tops": tops, "baskets": totals.tolist()}


def _add(groups: list[GroupCounts], spellings: dict[str, str]) -> GroupCounts:
    """Shards that are a round apart counted different genres; then only the ones they share are kept."""
    rentals: Counter[str] = Counter()
    for group in groups:
        rentals.update({spellings[genre.casefold()]: total for genre, total in group["rentals"].items()})
    tops = [genre for genre in groups[0]["tops"] if all(genre in group["tops"] for group in groups)]
    baskets = np.sum([baskets_of(group, tops) for group in groups], axis=0)
    return {"rentals": dict(rentals), "tops": tops, "baskets": baskets.tolist()}


def baskets_of(group: GroupCounts, genres: Sequence[str]) -> np.ndarray:
    """The group's baskets over some of its top genres, in another order."""
    subsets = np.arange(len(group["baskets"]))
    projected = np.zeros_like(subsets)
    for bit, genre in enumerate(genres):
        projected |= (subsets >> group["tops"].index(genre) & 1) << bit
    return np.bincount(projected, group["baskets"], 1 << len(genres)).astype(np.int64)
