"""Profiles in the one form that Redis, the API and `ebbwatch profile` share."""

from typing import Any, Literal

import numpy as np
import orjson
import polars as pl

from ebbwatch.models.calendar import FIRST_MONTH, date_of
from ebbwatch.models.engine.engine import Engine
from ebbwatch.models.engine.outputs import MONTH_NAMES
from ebbwatch.models.events.text import Text
from ebbwatch.models.segments.moves import group_labels
from ebbwatch.models.state.churn import NO_DAY, Status

Profile = dict[str, Any]

Ranking = Literal["risk", "value_at_risk"]
RANKS: dict[Ranking, pl.Expr] = {
    "risk": pl.col("risk"),
    "value_at_risk": pl.when("high_risk").then(pl.col("value_at_risk").fill_null(0)),
}
"""What each list of the riskiest is sorted by; null for those who are not on it."""

FORMAT = 1
_LATER = ("attribute_names", "hold_out", "months_used", "alerts", "explanation")  # fields that are added afterwards


def profile_frame(engine: Engine, rows: np.ndarray, explained: np.ndarray) -> pl.DataFrame:
    """Reasons need a subscriber's whole history, so only the rows that `explained` marks get them."""
    shard, frame = engine.shard, engine.profiles(rows)
    added = [
        *_usage(shard.months[rows]),
        group_labels(engine.segment_model, "action", engine.segments(rows), frame["length"]).alias("action"),
        _reasons(engine, rows, explained),
        *([engine.triggers.sent.described(rows)] if engine.triggers else []),
    ]
    ended = np.zeros(len(rows), np.int32) if shard.is_present(rows).all() else shard.ended[rows]
    own = pl.DataFrame(added).with_columns(
        ended=pl.Series(ended, dtype=pl.Int32).replace(0, None).cast(pl.Date),
        threshold=frame["beta"] + shard.rules.alpha,
        alpha=shard.rules.alpha,
        max_beta=shard.rules.max_beta,
        as_of=pl.lit(None if shard.as_of == NO_DAY else date_of(shard.as_of).isoformat(), pl.String),
        format=FORMAT,
    )
    names = {name: f"attributes.{name}" if name in (*own.columns, *_LATER) else name for name in attributes_in(frame)}
    return (
        frame.rename(names)
        .hstack(own)
        .with_columns(
            pl.col("suggested_genres").str.split("|").fill_null([]),
            attribute_names=pl.lit(list(names.values()), pl.List(pl.String)),
        )
    )


def attributes_in(profiles: pl.DataFrame) -> list[str]:
    """They are the last columns."""
    return profiles.columns[profiles.columns.index("suggested_genres") + 1 :]


def profiles_with_id(engine: Engine, subscriber: str) -> list[Profile]:
    """One, or none."""
    rows = engine.shard.subscribers.find(Text.of([subscriber]))
    rows = rows[rows >= 0].astype(np.int64)
    return _profiles(engine, rows[engine.shard.standing(rows)["status"] != Status.ABSENT])


def riskiest_profiles(engine: Engine, count: int, by: Ranking = "risk") -> list[Profile]:
    everyone = np.arange(len(engine.shard))
    scores = {by: engine.scores.of(by, everyone), "high_risk": engine.scores.is_high(everyone)}
    rank = pl.DataFrame(scores, nan_to_null=True).select(RANKS[by]).to_series().to_numpy()
    rows = np.flatnonzero(~np.isnan(rank))
    if len(rows) > count:
        rows = rows[rank[rows] >= np.partition(rank[rows], -count)[-count]]
    ranked = pl.DataFrame({"rank": rank[rows], "id": engine.shard.ids(rows), "row": rows})
    return _profiles(engine, ranked.top_k(count, by=["rank", "id"])["row"].to_numpy())


def by_falling_risk(profiles: list[Profile], by: Ranking = "risk") -> list[Profile]:
    """Ties fall by id, as in Redis."""
    return sorted(profiles, key=lambda profile: (profile.get(by) or 0, profile["subscriber_id"]), reverse=True)


def _profiles(engine: Engine, rows: np.ndarray) -> list[Profile]:
    if len(rows) == 0:
        return []
    return orjson.loads(
        profile_frame(engine, rows, ~np.isnan(engine.scores.risk(rows)) | engine.scores.is_high(rows)).write_json()
    )


def _usage(months: np.ndarray) -> list[pl.Series]:
    """The first month with usage, and a digit for each month from it to the last: 1 where there was any."""
    words = np.flatnonzero(np.bitwise_or.reduce(months, axis=0))
    low, high = (words[0], words[-1] + 1) if len(words) else (0, 1)
    bits = np.unpackbits(np.ascontiguousarray(months[:, low:high]).view(np.uint8), axis=1, bitorder="little")
    used, width = bits.view(bool), bits.shape[1]
    first, ever = used.argmax(axis=1), np.asarray(used.any(axis=1))
    end, origin = (width - used[:, ::-1].argmax(axis=1)) * ever, np.arange(len(bits)) * width
    first_month = pl.Series(FIRST_MONTH + 64 * low + first).set(pl.Series(~ever), None)
    return [
        MONTH_NAMES.gather(first_month).alias("first_month"),
        Text((bits + ord("0")).reshape(-1), origin + first, origin + end).to_series("usage"),
    ]


def _reasons(engine: Engine, rows: np.ndarray, explained: np.ndarray) -> pl.Series:
    none = pl.Series("reasons", [[]], pl.List(pl.String))
    found = engine.scores.explain(rows[explained])["reasons"]
    return pl.concat([none, found]).gather(np.cumsum(explained) * explained)
