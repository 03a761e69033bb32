"""Debezium's change records. A row is an event, its later states are revisions, and its end is a void."""

import numpy as np
import polars as pl

from ebbwatch.models.events.causes import Cause
from ebbwatch.models.events.text import Text
from ebbwatch.models.sql import Expression
from ebbwatch.models.sql.values import as_series, as_spans
from ebbwatch.streams.codecs.json_records import Scanned, merged, overlaid
from ebbwatch.streams.inputs.mapping import SourceMapping
from ebbwatch.streams.inputs.topic_source import Arrived, Found, Outcome, TopicSource

_ENVELOPE = ("op", "before", "after", "source", "transaction", "ts_ms", "ts_us", "ts_ns")
_ORDER = ("ts_ns", "ts_ms", "source.ts_ms", "source.lsn")
_CREATE, _READ, _UPDATE, _DELETE = b"crud"
_OPERATIONS = np.isin(np.arange(256), list(b"crudtm"))  # the last two are a truncation and a message
_OP = {"@op": "op"}


def key_in(image: str, key: str) -> str:
    """Where a change record has a column, in its `before` or `after`. A row's columns need no prefix.

    >>> [key_in("before", key) for key in ("status", "after.status", "source.table")]
    ['before.status', 'before.status', 'source.table']
    """
    key = key.removeprefix("payload.")
    if key.startswith("after.") or key.partition(".")[0] not in _ENVELOPE:
        return f"{image}.{key.removeprefix('after.')}"
    return key


class ChangeAwareSource:
    """Reads a source's records, of which any may be a change record."""

    def __init__(self, source: TopicSource) -> None:
        self._source, self._read = source, source.context.registry.read
        own = {f"@{key}": key for key in ("op", "before", "after", *_ORDER)}
        self._keys = {
            image: {name: key_in(image, key) for name, key in source.keys.items()} | own | {"@id": f"{image}.id"}
            for image in ("before", "after")
        }
        self._expects_changes = False  # only spares a scan

    def outcomes(self, arrived: Arrived, offsets: np.ndarray) -> list[Outcome]:
        if not self._expects_changes:
            plain = self._read(arrived.values, self._source.keys | _OP)
            if not _OPERATIONS[_operations(plain)].any():
                return [self._source.outcome(arrived, plain)]
        after = self._read(arrived.values, self._keys["after"])
        has_row = _is_filled(after, "@before") | _is_filled(after, "@after") | _is_filled(after, "@source.ts_ms")
        is_change = _OPERATIONS[_operations(after)] & has_row
        self._expects_changes = bool(is_change.any())
        others = arrived.take(np.flatnonzero(~is_change))
        outcomes = [self._source.outcome(others, self._read(others.values, self._source.keys))]
        changes = np.flatnonzero(is_change)
        return outcomes + self._of_changes(arrived.take(changes), _taken(after, changes), offsets)

    def _of_changes(self, arrived: Arrived, after: Scanned, offsets: np.ndarray) -> list[Outcome]:
        operations = _operations(after)
        self._complete(after, _revisions(after, offsets[arrived.records]))
        rows = np.flatnonzero(np.isin(operations, (_CREATE, _READ, _UPDATE)))
        new = self._source.outcome(arrived.take(rows), _taken(after, rows))
        rows = np.flatnonzero(np.isin(operations, (_UPDATE, _DELETE)))
        if not len(rows) or self._source.source.service == "accounts":
            return [new]
        old = self._withdrawn(arrived.take(rows), _taken(after, rows))
        is_delete = np.isin(old.records, arrived.records[operations == _DELETE])
        return [new, *_as_voids(old, new, is_delete)]

    def _complete(self, scanned: Scanned, revisions: Text) -> None:
        """Unless the source says otherwise, a row is known by its `id`, and a change's place is its revision."""
        columns, given = scanned.columns, self._source.source.set
        if "event_id" in columns and "event_id" not in given:
            rows = np.flatnonzero(~_is_filled(scanned, "event_id"))
            columns["event_id"] = overlaid(columns["event_id"], [(rows, columns["@id"].take(rows))])
        if "revision" in columns and "revision" not in given:
            columns["revision"] = revisions

    def _withdrawn(self, arrived: Arrived, after: Scanned) -> Outcome:
        """The rows as they were, unless `where` then left them out for certain."""
        source, mapping = self._source.source, self._source.mapping
        before = self._read(arrived.values, self._keys["before"])
        self._complete(before, after.columns.get("revision", after.columns["@op"]))
        unknown = np.flatnonzero(~_is_filled(before, "@before"))  # the database did not keep the old row
        counted = np.ones(len(arrived.records), bool)
        if mapping.where:
            columns = {column: before.columns[f"#{column}"] for column in mapping.columns}
            counted = Expression(f"({source.where}\n) IS NOT FALSE").test(columns, len(counted), self._source.dialect)[
                0
            ]
            counted[unknown] |= "op" not in mapping.where.columns
        rows, before = np.flatnonzero(counted), merged(before, [(unknown, _taken(after, unknown))])
        voiding = SourceMapping(source.service, None, source.set | {"void": "true"}, mapping.label)
        return self._source.outcome(arrived.take(rows), _taken(before, rows), voiding)


def _as_voids(old: Outcome, new: Outcome, is_delete: np.ndarray) -> list[Outcome]:
    """An old row is voided unless a new one with the same subscriber, kind and id takes its place."""
    if not old.found:
        return []
    service, events, records = old.found[0]
    is_replaced = np.zeros(len(records), bool)
    for _, current, places in new.found:
        at = np.minimum(places.searchsorted(records), len(places) - 1)
        is_replaced = (places[at] == records) & (current.subscribers.take(at).hashes() == events.subscribers.hashes())
        for field in ("id", "kind"):
            is_replaced &= current.records[field][at] == events.records[field]
    causes = np.where(events.records["id"] == 0, np.uint8(Cause.NO_ROW_ID), old.causes)
    # An update's old row that breaks the rules never counted. A delete's may only be incomplete, so it is rejected.
    rows = np.flatnonzero(np.where(causes == 0, ~is_replaced, is_delete | (causes == Cause.NO_ROW_ID)))
    return [Outcome(records[rows], causes[rows], [Found(service, events.take(rows), records[rows])])]


def _revisions(scanned: Scanned, offsets: np.ndarray) -> Text:
    """When Debezium read the change, in nanoseconds. Before version 2.6 it gave only milliseconds, so the
    position in the database's log, or else in the topic, orders the changes within one."""
    fine, coarse, made, position = (
        as_series(scanned.columns[f"@{key}"]).cast(pl.Int64, strict=False) for key in _ORDER
    )
    within = position.fill_null(pl.Series(offsets)) % 10**6
    return as_spans(fine.fill_null(coarse.fill_null(made).fill_null(0) * 10**6 + within))


def _operations(scanned: Scanned) -> np.ndarray:
    """The letter of each record's `op`, or 0."""
    letters = scanned.columns["@op"]
    return letters.data.take(letters.starts, mode="clip") * (letters.sizes() == 1)


def _is_filled(scanned: Scanned, name: str) -> np.ndarray:
    return scanned.columns[name].sizes() > 0


def _taken(scanned: Scanned, rows: np.ndarray) -> Scanned:
    return Scanned({name: column.take(rows) for name, column in scanned.columns.items()}, scanned.causes[rows])
