"""One source on a topic: from records' values to events."""

from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np

from ebbwatch.models.events.batch import Events
from ebbwatch.models.events.causes import Cause
from ebbwatch.models.events.check import Checked, kind_words
from ebbwatch.models.events.kinds import Kind, Service
from ebbwatch.models.events.text import Text
from ebbwatch.models.sql import Dialect
from ebbwatch.streams.codecs.changes import ChangeReader, Image
from ebbwatch.streams.inputs.catalogue import Catalogue
from ebbwatch.streams.inputs.forms.table import Cells
from ebbwatch.streams.inputs.mapping import SOURCE_FIELDS, SourceMapping
from ebbwatch.streams.inputs.old_rows import void_old_rows
from ebbwatch.streams.inputs.registry import Registry
from ebbwatch.streams.inputs.source_set import services_of
from ebbwatch.streams.inputs.spelling.numbers import Numbers
from ebbwatch.streams.inputs.spelling.records import Spelling
from ebbwatch.streams.inputs.spelling.times import Times
from ebbwatch.streams.inputs.topic_accounts import attributes_in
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
    offsets: np.ndarray
    records: np.ndarray  # their places in the fetch

    def where(self, chosen: np.ndarray) -> "Arrived":
        if chosen.all():
            return self
        return Arrived(self.values.take(chosen), self.times[chosen], self.offsets[chosen], self.records[chosen])


class Found(NamedTuple):
    """Events of one service. Those of a record that is rejected mean nothing."""

    service: Service
    events: Events
    records: np.ndarray  # each event's place in the fetch, never falling


class SourceOutcome(NamedTuple):
    """What a source makes of the records that it does not skip."""

    records: np.ndarray
    causes: np.ndarray
    found: list[Found]


class TopicSource:
    def __init__(self, source: Source, context: TopicContext, *, is_loaded: bool = False) -> None:
        """`is_loaded` is for what `load` has sent: the file's reader has settled what those records mean."""
        self.source, self.context, self._is_loaded = source, context, is_loaded
        self.mapping = mapping = SourceMapping(source.service, source.where, source.set, f"source {source.name}")
        numbers, times = Numbers(source.decimal), Times(source.date_order, source.date_language)
        self._dialect = Dialect(context.timezone, partial(numbers.read, with_units=True))
        kinds, service = kind_words(context.kind), services_of(source)[0]
        self._spelling = Spelling(service, context.timezone, kinds, numbers, times, context.ids, context.catalogue)
        unread = {"platform", *mapping.computed, *(() if context.catalogue else ("content_id",))}
        fields = {field: field for field in SOURCE_FIELDS[source.service]} | mapping.renames
        self._keys = {field: key for field, key in fields.items() if field not in unread}
        self._keys |= {f"#{column}": column for column in mapping.columns}
        self._reader = ChangeReader(context.registry.read)

    def outcome(self, arrived: Arrived) -> SourceOutcome:
        cells, causes, rows, images = self._rows(arrived)
        records = arrived.records.take(rows)
        if not len(rows):
            return SourceOutcome(records, causes, [])
        if self.source.service == "accounts":
            checked = self._spelling.check_accounts(cells, attributes_in(cells), arrived.times.take(rows))
            own = {service: checked.of(service) for service in Service}
            found = [Found(service, events, records[origins]) for service, (events, origins) in own.items()]
            return SourceOutcome(records, np.where(causes, causes, checked.causes), found)
        events, more_causes = self._checked(cells, arrived.times.take(rows))
        causes = np.where(causes, causes, more_causes)
        if images is not None:  # an update's old row that breaks the rules was never counted
            kept = np.flatnonzero((images < Image.REPLACED) | (causes == 0) | (causes == Cause.VOID_WITHOUT_ID))
            events, records, causes = events.take(kept), records[kept], causes[kept]
        return SourceOutcome(records, causes, [Found(Service(self.source.service), events, records)])

    def _rows(self, arrived: Arrived) -> tuple[Cells, np.ndarray, np.ndarray, np.ndarray | None]:
        """The cells, cause, record and image of each row that is not skipped."""
        (columns, causes), rows, images = self._reader.rows(arrived.values, self._keys, arrived.offsets)
        operands = {column: columns.pop(f"#{column}") for column in self.mapping.columns}
        computed, skipped, failed = self.mapping.apply(operands, len(rows), self._dialect, images)
        cells: Cells = columns | computed
        if images is not None and "void" in cells:
            void_old_rows(cells, images, skipped, self.context.timezone)
        elif images is not None:
            skipped |= images != Image.NEW
        causes[failed & (causes == 0)] = Cause.BAD_EXPRESSION
        if not skipped.any():
            return cells, causes, rows, images
        kept = np.flatnonzero(~skipped | _UNREADABLE[causes])
        cells = {field: column.take(kept) for field, column in cells.items()}
        return cells, causes[kept], rows[kept], None if images is None else images[kept]

    def _checked(self, cells: Cells, arrivals: np.ndarray) -> Checked:
        events, causes = self._spelling.check(cells, arrivals)
        if not self._is_loaded and len(rows := np.flatnonzero(events.records["kind"] == Kind.OTHER)):
            has_only_money = (events.records["money"][rows] > 0) & np.isnan(np.asarray(cells["quantity"])[rows])
            causes[rows[has_only_money & (causes[rows] == 0)]] = Cause.NO_KIND
        return Checked(events, causes)
