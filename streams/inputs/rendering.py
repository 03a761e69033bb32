"""A chunk's events as the records of an input topic."""

from typing import NamedTuple

import numpy as np
import polars as pl

from ebbwatch.models.events.check import KIND_WORDS
from ebbwatch.models.events.kinds import Service
from ebbwatch.models.events.text import Text
from ebbwatch.models.events.times import read_times
from ebbwatch.streams.codecs.json_lines import json_rows
from ebbwatch.streams.inputs.chunk import Chunk
from ebbwatch.streams.inputs.layout import CARRIED
from ebbwatch.streams.inputs.spelling.cells import text_of

_KIND_NAMES = {int(kind): word for word, kind in KIND_WORDS.items() if word}


class Records(NamedTuple):
    keys: Text
    values: Text
    chunk: Chunk


def render(chunk: Chunk) -> Records:
    """JSON under the fields' own names. An optional field that no row of the chunk has is left out."""
    derived = pl.Series(chunk.events.records["id"]).cast(pl.String)
    given = _given(chunk, "event_id")
    fields = {
        "subscriber_id": chunk.events.subscribers.to_series(),
        "time": _iso(_given(chunk, "time")),
        "event_id": given.fill_null(derived),
        **(_rental(chunk) if chunk.service is Service.VOD else _usage(chunk)),
    }
    frame = pl.DataFrame({field: cells for field, cells in fields.items() if cells.null_count() < len(cells)})
    return Records(chunk.events.subscribers, json_rows(frame), chunk)


def _rental(chunk: Chunk) -> dict[str, pl.Series]:
    lists = chunk.events.genre_lists.to_series().replace("", None).str.split("|")
    return {
        "price": _number(chunk, "price"),
        **{field: _given(chunk, field) for field in CARRIED},
        "genres": lists.gather(chunk.events.records["genres"]),
    }


def _usage(chunk: Chunk) -> dict[str, pl.Series]:
    kinds = pl.Series(chunk.events.records["kind"])
    return {
        "kind": kinds.replace_strict(_KIND_NAMES, default=None, return_dtype=pl.String),
        "quantity": _number(chunk, "quantity"),
        "amount": _number(chunk, "amount"),
        "direction": _given(chunk, "direction").str.strip_chars().str.to_lowercase(),
    }


def _given(chunk: Chunk, field: str) -> pl.Series:
    if (text := chunk.text(field)) is None:
        return pl.repeat(None, len(chunk.events), dtype=pl.String, eager=True)
    return text.to_series().replace("", None)


def _number(chunk: Chunk, field: str) -> pl.Series:
    values = np.asarray(chunk.cells.get(field, np.full(len(chunk.events), np.nan)))
    return pl.Series(values, nan_to_null=True)


def _iso(times: pl.Series) -> pl.Series:
    """A time without an offset stays without one: the workers know the zone."""
    if not (dashed := times.str.slice(4, 1) == "-").all():
        unix = ~dashed & ~times.str.contains(r"^\d{8}(?:[Tt ]|$)")
        seconds = pl.Series(read_times(text_of(times), "UTC")[0])
        times = times.str.replace(r"^(\d{4})(\d\d)(\d\d)", "${1}-${2}-${3}")
        if unix.any():
            times = pl.from_epoch(seconds).dt.strftime("%Y-%m-%dT%H:%M:%SZ").zip_with(unix, times)
    return times.str.replace(" ", "T", literal=True).str.replace(" ", "", literal=True)
