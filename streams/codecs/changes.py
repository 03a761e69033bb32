"""Debezium's change records as rows. An insert is its new row, a delete its old one, and an update both."""

from collections.abc import Callable, Mapping
from enum import IntEnum
from typing import NamedTuple

import numpy as np
import polars as pl

from ebbwatch.models.events.text import Text
from ebbwatch.models.sql.values import as_series, as_spans
from ebbwatch.streams.codecs.json_records import Scanned, merged, overlaid

Read = Callable[[Text, Mapping[str, str]], Scanned]

ENVELOPE = ("op", "before", "after", "source", "transaction", "ts_ms", "ts_us", "ts_ns")
ADDED_KEYS = ("event_id", "revision", "void")  # a change has these, though its row may not
_ORDER = ("ts_ns", "ts_ms", "source.ts_ms", "source.lsn")
_OWN_KEYS = {f"@{key}": key for key in ("op", "before", "after", *_ORDER)}
_UPDATE, _DELETE = b"ud"
_HAS_NEW_ROW, _HAS_OLD_ROW, _IS_CHANGE = (np.isin(np.arange(256), list(ops)) for ops in (b"cru", b"ud", b"crudtm"))


class Image(IntEnum):
    """What a row is of its record."""

    NEW = 0  # or the whole of a record that is no change
    DELETED = 1
    REPLACED = 2  # by the next row
    PRESUMED = 3  # the same, where the database did not keep the old row. The new one stands in for it.


class ChangedRows(NamedTuple):
    scanned: Scanned
    records: np.ndarray  # of each row, never falling
    images: np.ndarray | None  # None where each record is one new row


def key_in(image: str, key: str) -> str:
    """Where a change record has a column, in its `before` or `after`. A row's columns need no prefix.

    >>> [key_in("before", key) for key in ("status", "after.status", "source.table")]
    ['before.status', 'before.status', 'source.table']
    """
    key = key.removeprefix("payload.")
    if key.startswith("after.") or key.partition(".")[0] not in ENVELOPE:
        return f"{image}.{key.removeprefix('after.')}"
    return key


class ChangeReader:
    """Reads records of which any may be a change. In a change, the key `revision` gives its place in time, and
    `event_id` falls back on the row's `id`."""

    def __init__(self, read: Read) -> None:
        self._read = read
        self._expects_changes = False  # only spares a scan

    def rows(self, values: Text, keys: Mapping[str, str], positions: np.ndarray) -> ChangedRows:
        """`positions` are the records' offsets or lines."""
        if not self._expects_changes:
            plain = self._read(values, {**keys, "@op": "op"})
            if not _IS_CHANGE.take(_letters(plain.columns.pop("@op"))).any():
                return ChangedRows(plain, np.arange(len(values)), None)
        new, own = self._image("after", values, keys, positions)
        has_envelope = (own["before"].sizes() + own["after"].sizes() + own["source.ts_ms"].sizes()) > 0
        ops = _letters(own["op"]) * has_envelope
        self._expects_changes = bool(_IS_CHANGE[ops].any())
        if len(others := np.flatnonzero(~_IS_CHANGE[ops])):
            new = merged(new, [(others, self._read(values.take(others), keys))])

        counts = (_HAS_NEW_ROW[ops] | ~_IS_CHANGE[ops]).astype(np.int64) + _HAS_OLD_ROW[ops]
        records, changed = np.repeat(np.arange(len(values)), counts), np.flatnonzero(_HAS_OLD_ROW[ops])
        old_rows, images = records.searchsorted(changed), np.zeros(len(records), np.uint8)
        is_presumed = (ops[changed] == _UPDATE) & (own["before"].sizes()[changed] == 0)
        images[old_rows] = np.where(ops[changed] == _DELETE, Image.DELETED, Image.REPLACED + is_presumed)
        if not len(kept := changed[~is_presumed]):
            return ChangedRows(new.take(records), records, images)
        old, _ = self._image("before", values.take(kept), keys, positions[kept])
        return ChangedRows(merged(new.take(records), [(old_rows[~is_presumed], old)]), records, images)

    def _image(
        self, image: str, values: Text, keys: Mapping[str, str], positions: np.ndarray
    ) -> tuple[Scanned, dict[str, Text]]:
        """The columns, and the envelope's own values."""
        wanted = {name: key_in(image, key) for name, key in keys.items()}
        columns, causes = self._read(values, wanted | _OWN_KEYS | {"@id": f"{image}.id"})
        own = {name[1:]: columns.pop(name) for name in (*_OWN_KEYS, "@id")}
        for name, key in keys.items():
            if key == "revision":
                columns[name] = _revisions(own, positions)
            elif key == "event_id":
                rows = np.flatnonzero(columns[name].sizes() == 0)
                columns[name] = overlaid(columns[name], [(rows, own["id"].take(rows))])
        return Scanned(columns, causes), own


def _revisions(own: Mapping[str, Text], positions: np.ndarray) -> Text:
    """When Debezium read the change, in nanoseconds. Where it gives only milliseconds, the position in the
    database's log, or else that of the record, orders the changes within one."""
    fine, coarse, made, logged = (as_series(own[key]).cast(pl.Int64, strict=False) for key in _ORDER)
    within = logged.fill_null(pl.Series(positions)) % 10**6
    return as_spans(fine.fill_null(coarse.fill_null(made).fill_null(0) * 10**6 + within))


def _letters(ops: Text) -> np.ndarray:
    """0 for a value that is not one letter."""
    letters = np.zeros(len(ops), np.uint8)
    if ops.ends.any():
        letters = ops.data.take(ops.starts, mode="clip") * (ops.sizes() == 1)
    return letters
