"""The JSON that `static/charts.js` draws."""

from collections.abc import Iterator, Sequence
from itertools import islice
from typing import Any

import numpy as np
import polars as pl

from ebbwatch.models.calendar import FIRST_MONTH, MONTH_OF_DAY, last_day_of, month_name
from ebbwatch.models.genres.apriori import Rule
from ebbwatch.models.genres.model import Group
from ebbwatch.models.state.churn import Status, standing
from ebbwatch.models.state.shard import Shard

MOST_MONTHS = 120
MOST_JUDGED = 50_000
MOST_FLOWS = 60
MOST_RULES = 8
LONGEST_GENRE = 40
TELLING_GAIN = 0.01

_COLOURS = ("#2a7fb8", "#2a8a72", "#d1701c", "#8a5fb0", "#c2496f", "#8a7a1f", "#3aa6b0", "#8c5a44")


def colour_of(segment: int | None) -> str:
    return "#7b8a99" if segment is None else _COLOURS[segment % len(_COLOURS)]


def statuses_by_month(shards: Sequence[Shard]) -> dict[str, Any]:
    """Each month as it stood at its end, or on the as-of day. A large base is sampled, and scaled up."""
    rules, as_of, total = shards[0].rules, shards[0].as_of, sum(map(len, shards))
    step = max(-(-total // MOST_JUDGED), 1)
    months = np.concatenate([shard.months[::step] for shard in shards])
    last = int(MONTH_OF_DAY[max(as_of, 0)])
    counts = {}
    for month in range(last, max(last - MOST_MONTHS, FIRST_MONTH - 1), -1):
        word, bit = divmod(month + 1 - FIRST_MONTH, 64)
        months[:, word] &= ~np.uint64(1 << bit)  # the month after had not begun
        found = np.bincount(standing(months, rules, min(last_day_of(month), as_of))["status"], minlength=len(Status))
        if found[Status.UNUSED] == len(months):
            break
        counts[month] = (found * total / len(months)).round().astype(int).tolist()
    return {
        "months": [month_name(month) for month in reversed(counts)],
        "counts": {status.name.lower(): [row[status] for row in reversed(counts.values())] for status in Status},
        "sampled": len(months) if step > 1 else None,
    }


def flows(changes: pl.LazyFrame | None, names: dict[int, str]) -> dict[str, Any]:
    """The largest flows from one segment to another. A first segment is not a move."""
    if changes is None:
        return {"links": []}
    day = pl.col("day").cast(pl.String)
    moves = changes.drop_nulls().group_by("from", "to").agg(pl.len(), first=day.min(), last=day.max()).collect()
    largest = moves.sort("len", "from", "to", descending=[True, False, False]).head(MOST_FLOWS)
    ids = sorted({*largest["from"], *largest["to"]})
    return {
        "nodes": [{"name": names.get(id_, f"former segment {id_}"), "colour": colour_of(id_)} for id_ in ids],
        "links": [(ids.index(source), ids.index(target), count) for source, target, count, *_ in largest.rows()],
        "moves": moves["len"].sum(),
        "first": moves["first"].min(),
        "last": moves["last"].max(),
    }


def rule_graph(group: Group, top_genres: int) -> dict[str, Any]:
    """A group's top genres and its rules of highest lift, which name genres by their places."""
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
            for rule in islice(_telling(group.rules), MOST_RULES)
        ],
        "rule_count": len(group.rules),
    }


def _telling(rules: list[Rule]) -> Iterator[Rule]:
    """Leaves out a rule that only adds a genre to another, and gains next to no confidence by it."""
    confidences = {(frozenset(rule.antecedent), rule.consequent): rule.confidence for rule in rules}
    for rule in rules:
        shorter = ((frozenset(rule.antecedent) - {genre}, rule.consequent) for genre in rule.antecedent)
        if all(confidences.get(other, -1) + TELLING_GAIN < rule.confidence for other in shorter):
            yield rule
