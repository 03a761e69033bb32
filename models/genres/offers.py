"""What a campaign can take from the genre rules: which are worth acting on, and what to offer to how many."""

from typing import NamedTuple

import polars as pl

from ebbwatch.models.genres.apriori import Rule
from ebbwatch.models.genres.counts import EVERYONE

LEAST_LIFT = 1.1
FEWEST_SUBSCRIBERS = 5
MOST_OFFERS = 5


class Offer(NamedTuple):
    genre: str
    subscribers: int


def useful_rules(rules: list[Rule], subscribers: int) -> list[Rule]:
    """Those that make a genre clearly likelier, and rest on more than a few of the group's `subscribers`."""
    return [
        rule for rule in rules if rule.lift >= LEAST_LIFT and round(rule.support * subscribers) >= FEWEST_SUBSCRIBERS
    ]


def offers_of(profiles: pl.DataFrame, group: str) -> list[Offer]:
    """The genres that are suggested to most of a group's members, who have not rented them yet."""
    members = profiles.lazy() if group == EVERYONE else profiles.lazy().filter(segment=int(group))
    lists = members.group_by(genre="suggested_genres").len().drop_nulls().with_columns(pl.col("genre").str.split("|"))
    counts = lists.explode("genre").group_by("genre").sum().sort("len", "genre", descending=[True, False])
    return list(map(Offer._make, counts.head(MOST_OFFERS).collect().iter_rows()))
