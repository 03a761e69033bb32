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
from ebbwatch.streams.inputs.forms.table import text_in
from ebbwatch.streams.inputs.layout import CARRIED
from ebbwatch.streams.inputs.spelling.cells import text_of
from ebbwatch.streams.inputs.topic_accounts import attributes_in

_KIND_NAMES = {int(kind): word for word, kind in KIND_WORDS.items() if word}


class RenderedEvents(NamedTuple):
    keys: Text
    values: Text
    chunk: Chunk


def render(chunk: Chunk) -> RenderedEvents:
    """JSON under the fields' own names. An optional field that no row of the chunk has is left out."""
    subscribers = text_in(chunk.cells, "subscriber_id")
    fields = {
        "subscriber_id": subscribers.to_series(),
        "time": _iso(_given(chunk, "time")),
        **(_account(chunk) if chunk.accounts else _event(chunk)),
    }
    frame = pl.DataFrame({field: cells for field, cells in fields.items() if cells.null_count() < len(cells)})
    values = _with_attributes(json_rows(frame), chunk) if chunk.accounts else json_rows(frame)
    return RenderedEvents(subscribers, values, chunk)


def _event(chunk: Chunk) -> dict[str, pl.Series]:
    derived = pl.Series(chunk.events.records["id"]).cast(pl.String)
    fields = {"event_id": _given(chunk, "event_id").fill_null(derived)}
    fields |= _rental(chunk) if chunk.service is Service.VOD else _usage(chunk)
    if (versions := chunk.events.versions) is not None:
        revisions, voids = pl.Series(versions["revision"]), pl.Series(versions["void"])
        fields |= {
            "revision": revisions.set(_given(chunk, "revision").is_null(), None),
            "void": voids.set(~voids, None),
        }
    return fields


def _account(chunk: Chunk) -> dict[str, pl.Series]:
    words = {field: _given(chunk, field).str.strip_chars().str.to_lowercase() for field in ("service", "status")}
    return words | {"previous_id": _given(chunk, "previous_id")}


def _with_attributes(records: Text, chunk: Chunk) -> Text:
    """Each record has only its own, since a null for another would take that away."""
    rows, names, values = attributes_in(chunk.cells)
    pairs = pl.DataFrame({"row": rows, "pair": _as_json(names) + ":" + _as_json(values)})
    objects = pairs.group_by("row").agg(pl.col("pair").str.join(","))
    whole = records.to_series()
    longer = whole.gather(objects["row"]).str.head(-1) + ',"attributes":{' + objects["pair"] + "}}"
    return text_of(whole.scatter(objects["row"], longer)) if len(rows) else records


def _as_json(text: Text) -> pl.Series:
    return text.to_series("v").to_frame().to_struct().struct.json_encode().str.strip_prefix('{"v":').str.head(-1)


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
