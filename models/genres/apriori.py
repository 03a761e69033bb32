"""Apriori (Agrawal and Srikant, 1994) over counted baskets, with sets of genres as bits."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from ebbwatch.models.genres.options import GenreOptions


class Rule(NamedTuple):
    antecedent: tuple[str, ...]
    consequent: str
    support: float
    confidence: float
    lift: float


def mine(genres: Sequence[str], baskets: np.ndarray, options: GenreOptions) -> list[Rule]:
    """Rules with one genre as the consequent, by falling lift. `baskets[s]` hold exactly the subset `s`.

    >>> mine(["Drama", "Crime"], np.array([5, 5, 1, 9]), GenreOptions())[0][:4]
    (('Crime',), 'Drama', 0.45, 0.9)
    """
    total = int(baskets.sum())
    holders = _frequent(baskets, len(genres), options.min_support)
    rules = [
        Rule(
            antecedent=tuple(sorted(genres[bit] for bit in _bits(items) if bit != last)),
            consequent=genres[last],
            support=count / total,
            confidence=count / holders[items ^ (1 << last)],
            lift=count * total / (holders[items ^ (1 << last)] * holders[1 << last]),
        )
        for items, count in holders.items()
        if items.bit_count() > 1
        for last in _bits(items)
    ]
    confident = (rule for rule in rules if rule.confidence >= options.min_confidence)
    return sorted(confident, key=lambda rule: (-rule.lift, rule.antecedent, rule.consequent))


def _frequent(baskets: np.ndarray, width: int, min_support: float) -> dict[int, int]:
    """Level by level: a set is counted only if each of its subsets one smaller was frequent."""
    subsets, total = np.arange(len(baskets)), int(baskets.sum())
    holders: dict[int, int] = {}
    candidates = [1 << bit for bit in range(width)]
    while candidates:
        counts = {items: int(baskets[subsets & items == items].sum()) for items in candidates}
        level = {items: count for items, count in counts.items() if count and count / total >= min_support}
        holders |= level
        grown = (items | 1 << bit for items in level for bit in range(items.bit_length(), width))
        candidates = [items for items in grown if all(items ^ (1 << bit) in level for bit in _bits(items))]
    return holders


def _bits(items: int) -> Iterator[int]:
    return (bit for bit in range(items.bit_length()) if items >> bit & 1)
