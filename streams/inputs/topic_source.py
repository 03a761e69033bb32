"""One source on a topic: from records' values to events."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ebbwatch.models.events.batch import Events
from ebbwatch.models.events.causes import Cause
from ebbwatch.models.events.check import kind_words
from ebbwatch.models.events.kinds import Kind, Service
from ebbwatch.models.events.text import Text
from ebbwatch.models.sql import Dialect
from ebbwatch.streams.codecs.json_records import Scanned
from ebbwatch.streams.inputs.catalogue import Catalogue
from ebbwatch.streams.inputs.forms.table import Cells
from ebbwatch.streams.inputs.mapping import SOURCE_FIELDS, SourceMapping
from ebbwatch.streams.inputs.registry import Registry
from ebbwatch.streams.inputs.spelling.numbers import Numbers
from ebbwatch.streams.inputs.spelling.records import Spelling
from ebbwatch.streams.inputs.spelling.times import Times
from ebbwatch.streams.settings.sources import Source

_UNREADABLE = np.isin(
    np.arange(256),
    [Cause[name] for name in "NO_VALUE TOO_LARGE NOT_JSON NOT_AN_OBJECT TOO_DEEP NOT_AVRO UNKNOWN_SCHEMA".split()],  # noqa: SIM905
)
"""By cause: whether the record has no columns, so that `where` cannot judge it."""


@dataclass(frozen=True)
class TopicContext:
    """What all the topics of a namespace are read under."""

    registry: Registry
    timezone: str
    ids: str
    kind: list[str]
    catalogue: Catalogue | None


class Arrived(NamedTuple):
    """Some of a fetch's records."""

    values: Text
    times: np.ndarray  # of arrival, in Unix seconds
    records: np.ndarray  # their places in the fetch

    def take(self, rows: np.ndarray) -> "Arrived":
        return self if len(rows) == len(self.records) else Arrived(*(column.take(rows) for column in self))  # type: ignore[arg-type]


class Found(NamedTuple):
    """Events of one service. Those of a record that is rejected mean nothing."""

    service: Service
    events: Events
    records: np.ndarray  # each event's place in the fetch, never falling


class Outcome(NamedTuple):
    """What a source makes of the records that it does not skip."""

    records: np.ndarray
    causes: np.ndarray
    found: list[Found]


class TopicSource:
    def __init__(self, source: Source, context: TopicContext, *, is_loaded: bool = False) -> None:
        """`is_loaded` is for what `load` has sent: the file's reader has settled what those records mean."""
        self.source, self.context, self._is_loaded = source, context, is_loaded
        self.mapping = SourceMapping(source.service, source.where, source.set, f"source {source.name}")
        numbers, times = Numbers(source.decimal), Times(source.date_order, source.date_language)
        self.dialect = Dialect(context.timezone, numbers.read)
        self._spelling = Spelling(
            Service(source.service),
            context.timezone,
            kind_words(context.kind),
            numbers,
            times,
            context.ids,
            context.catalogue,
        )
        unread = {"platform", *self.mapping.computed, *(() if context.catalogue else ("content_id",))}
        fields = {field: field for field in SOURCE_FIELDS[source.service]} | self.mapping.renames
        self.keys = {field: key for field, key in fields.items() if field not in unread}
        """The key of each field that is read as it is, and of each column that an expression needs."""
        self.keys |= {f"#{column}": column for column in self.mapping.columns}

    def outcome(self, arrived: Arrived, scanned: Scanned, mapping: SourceMapping | None = None) -> Outcome:
        """`scanned` has the columns of `keys`."""
        mapping, (columns, causes) = mapping or self.mapping, scanned
        cells: Cells = {field: columns[field] for field in self.keys if field[0] != "#"}
        if mapping.where or mapping.computed:
            named = {column: columns[f"#{column}"] for column in mapping.columns}
            computed, skipped, failed = mapping.apply(named, len(causes), self.dialect)
            cells |= computed
            causes = np.where(failed & (causes == 0), np.uint8(Cause.BAD_EXPRESSION), causes)
            if len(rows := np.flatnonzero(~skipped | _UNREADABLE[causes])) < len(causes):
                cells = {field: column.take(rows) for field, column in cells.items()}
                arrived, causes = arrived.take(rows), causes[rows]
        if not len(causes):
            return Outcome(arrived.records, causes, [])
        found, more_causes = self._checked(cells, arrived)
        return Outcome(arrived.records, np.where(causes, causes, more_causes), found)

    def _checked(self, cells: Cells, arrived: Arrived) -> tuple[list[Found], np.ndarray]:
        events, causes = self._spelling.check(cells, arrived.times)
        if not self._is_loaded and len(rows := np.flatnonzero(events.records["kind"] == Kind.OTHER)):
            has_only_money = (events.records["money"][rows] > 0) & np.isnan(cells["quantity"].take(rows))  # type: ignore[arg-type]
            causes[rows[has_only_money & (causes[rows] == 0)]] = Cause.NO_KIND
        return [Found(Service(self.source.service), events, arrived.records)], causes
