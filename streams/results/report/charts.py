"""The JSON that `static/charts.js` draws."""

from collections.abc import Iterator
from itertools import islice
from typing import Any

import polars as pl

from ebbwatch.models.genres.apriori import Rule
from ebbwatch.models.genres.model import Group
from ebbwatch.models.genres.offers import useful_rules

MOST_MONTHS = 120
MOST_COHORTS = 24
MOST_FLOWS = 60
MOST_RULES = 8
LONGEST_GENRE = 40
TELLING_GAIN = 0.01

_COLOURS = (
    *("#2a7fb8", "#2a8a72", "#d1701c", "#8a5fb0", "#c2496f", "#8a7a1f"),
    *("#3aa6b0", "#a06a50", "#6b7fe0", "#6aa336", "#d9534f", "#c57bc9"),
)


def colour_of(segment: int | None) -> str:
    return "#7b8a99" if segment is None else _COLOURS[segment % len(_COLOURS)]


def by_month(months: pl.DataFrame) -> dict[str, list[Any]]:
    return months.tail(MOST_MONTHS).to_dict(as_series=False)


def cohort_shares(cohorts: pl.DataFrame) -> dict[str, Any] | None:
    """The latest cohorts, from age 1: at age 0 everyone is active."""
    shares = (
        cohorts.filter(pl.col("age").is_between(1, MOST_COHORTS))
        .group_by("cohort", maintain_order=True)
        .agg(sizes=pl.first("subscribers"), shares=(pl.col("active") / pl.col("subscribers")).round(4))
    )
    return shares.tail(MOST_COHORTS).rename({"cohort": "cohorts"}).to_dict(as_series=False) if len(shares) else None


def flows(changes: pl.LazyFrame, names: dict[int, str]) -> dict[str, Any] | None:
    """The largest flows from one segment to another. A first segment is not a move, but it starts the period."""
    day = pl.col("day").cast(pl.Date)
    every = changes.group_by("from", "to").agg(pl.len(), first=day.min(), last=day.max()).collect()
    if (moves := every.drop_nulls()).is_empty():
        return None
    largest = moves.sort("len", "from", "to", descending=[True, False, False]).head(MOST_FLOWS)
    ids = sorted({*largest["from"], *largest["to"]})
    return {
        "nodes": [{"name": names.get(id_, f"former segment {id_}"), "colour": colour_of(id_)} for id_ in ids],
        "links": [(ids.index(source), ids.index(target), count) for source, target, count, *_ in largest.rows()],
        "moves": moves["len"].sum(),
        "first": str(every["first"].min()),
        "last": str(moves["last"].max()),
    }


def rule_graph(group: Group, top_genres: int, subscribers: int) -> dict[str, Any]:
    """A group's top genres and its useful rules of highest lift, which name genres by their places."""
    genres = group.favourites[:top_genres]
    return {
        "genres": [genre if len(genre) <= LONGEST_GENRE else genre[:LONGEST_GENRE] + "…" for genre in genres],
        "rentals": group.rentals[:top_genres],
        "rules": [
            rule._asdict()
            | {
                "antecedent": list(map(genres.index, rule.antecedent)),
                "consequent": genres.index(rule.consequent),
            }
            for rule in islice(_telling(useful_rules(group.rules, subscribers)), MOST_RULES)
        ],
    }


def _telling(rules: list[Rule]) -> Iterator[Rule]:
    """Leaves out a rule that only adds a genre to another, and gains next to no confidence by it."""
    confidences = {(frozenset(rule.antecedent), rule.consequent): rule.confidence for rule in rules}
    for rule in rules:
        shorter = ((frozenset(rule.antecedent) - {genre}, rule.consequent) for genre in rule.antecedent)
        if all(confidences.get(other, -1) + TELLING_GAIN < rule.confidence for other in shorter):
            yield rule
