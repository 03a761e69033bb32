"""One file's rows, as events and rejects."""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import date

import numpy as np

from ebbwatch.models.calendar import date_of, day_at
from ebbwatch.models.events.causes import Cause
from ebbwatch.models.events.deferred import Coded, coded
from ebbwatch.models.events.kinds import Kind, Service
from ebbwatch.models.events.text import Text
from ebbwatch.streams.inputs.ahead import ahead
from ebbwatch.streams.inputs.catalogue import Catalogue
from ebbwatch.streams.inputs.chunk import Chunk
from ebbwatch.streams.inputs.forms.table import MONEY_FIELDS, NUMBER_FIELDS, Block, Cells, text_in
from ebbwatch.streams.inputs.headers import words_in
from ebbwatch.streams.inputs.layout import ACCOUNTS, CARRIED, Layout
from ebbwatch.streams.inputs.names import Names
from ebbwatch.streams.inputs.rejects import rejects_of
from ebbwatch.streams.inputs.spelling.cells import text_of
from ebbwatch.streams.inputs.spelling.ids import Ids
from ebbwatch.streams.inputs.spelling.numbers import Numbers
from ebbwatch.streams.inputs.spelling.records import Spelling
from ebbwatch.streams.inputs.spelling.times import Times
from ebbwatch.streams.settings.inputs import InputOptions

_ID_FIELDS = ("subscriber_id", "event_id", "previous_id")
_WITHOUT_ZONE = r"(?i)([ T]\d\d?:\d\d(?::\d\d)?(?:\.\d+)?(?: ?[ap]m)?)$"
_RECHARGE = Text.of(["recharge"])
_PRICE_DECIMALS = 9


@dataclass(frozen=True)
class Context:
    """What all the files of one command are read under."""

    names: Names
    catalogue: Catalogue | None
    timezone: str
    now: float  # Unix seconds

    @property
    def today(self) -> date:
        return date_of(day_at(self.now, self.timezone))


class EventFile:
    """A file with a row for each event."""

    def __init__(self, layout: Layout, options: InputOptions, context: Context) -> None:
        self.layout, self._context = layout, context
        table, columns = layout.table, layout.columns
        self._ids = {field: Ids(table, columns[field]) for field in _ID_FIELDS if field in columns}
        self._times = Times(options.date_order, options.date_language, context.today, table, columns["time"])
        self._numbers = Numbers(options.decimal, table, {f: columns[f] for f in NUMBER_FIELDS if f in columns})
        kinds = context.names.kind_words
        self._spelling = Spelling(
            Service.VOD if layout.service == ACCOUNTS else Service(layout.service),
            context.timezone,
            kinds,
            self._numbers,
            self._times,
            options.ids,
            context.catalogue,
        )
        self.unneeded = tuple(field for field in CARRIED if not (field == "content_id" and context.catalogue))
        """The fields that only `load` and derived ids need."""
        zone_named = {word for part in ("time", "time_rest") for word in words_in(columns.get(part, ""))}
        self._is_in_utc = context.timezone != "UTC" and bool(zone_named & {"utc", "gmt"})

    def chunks(self, skipped: tuple[str, ...], watched: list[str]) -> Iterator[Chunk]:
        """Without the `skipped` fields, and with the columns under the `watched` headers."""
        columns = {field: header for field, header in self.layout.columns.items() if field not in skipped}
        for block in ahead(self.layout.table.blocks(columns | {f"#{header}": header for header in watched})):
            if len(block.lines) or block.skipped:
                yield from self._chunks_of(block, self._plain(block))

    def _plain(self, block: Block) -> Cells:
        """Reads what only the whole file can settle, and joins the columns that make one field."""
        cells = dict(block.cells)
        cells |= {field: ids.read(text_in(cells, field), block) for field, ids in self._ids.items()}
        for field in cells.keys() & NUMBER_FIELDS:
            cells[field] = self._numbers.read(cells[field], field, with_units=field not in MONEY_FIELDS)
        if "time_rest" in cells:
            day = text_in(cells, "time").to_series().str.replace(r"[ T]00:00:00$", "")
            cells["time"] = text_of((day + " " + text_in(cells, "time_rest").to_series()).str.strip_chars())
        if self._is_in_utc and not self.layout.monthly:
            cells["time"] = text_of(text_in(cells, "time").to_series().str.replace(_WITHOUT_ZONE, "${1}Z"))
        return cells

    def _chunks_of(self, block: Block, cells: Cells) -> Iterator[Chunk]:
        if self.layout.recharges:
            cells["kind"] = Coded(np.zeros(len(block.lines), np.int32), _RECHARGE)
        cells |= _money(cells) | self._quantity(cells)
        if "genres" in cells:
            cells["own_genres"] = cells["genres"]  # without those of the catalogue, which may change
        events, causes = self._spelling.check(cells, self._context.now)
        causes = np.where(block.causes, block.causes, causes) if block.causes.any() else causes
        chunk = Chunk(self.layout.service, events, causes, cells, block.lines, block.position)
        chunk.rows, chunk.skipped, chunk.currencies = len(causes) + block.skipped, block.skipped, [*self._numbers.signs]
        if (rejects := rejects_of(self.layout.table, block, causes)) is not None:
            said_null = (causes == Cause.NO_ID) & (text_in(block.cells, "subscriber_id").sizes() > 0)
            chunk.rejects, chunk.null_ids = rejects, int(said_null.sum())
        yield chunk

    def _quantity(self, cells: Cells) -> Cells:
        """A duration of 0 says nothing of an SMS or of data, nor do 0 bytes of a call."""
        if not cells.keys() & {"duration", "bytes"}:
            return {}
        absent = np.full(len(cells["time"]), np.nan)
        duration, volume = (np.asarray(cells.get(field, absent)) for field in ("duration", "bytes"))
        if "more_bytes" in cells:
            more = np.asarray(cells["more_bytes"])
            volume = np.where(np.isnan(volume), more, volume + np.nan_to_num(more, posinf=np.inf))
        codes, words = coded(text_in(cells, "kind")) if "kind" in cells else (np.zeros(1, int), Text.of([""]))
        meanings = self._context.names.kind_words
        kinds = np.array([meanings.get(word.strip().lower(), Kind.OTHER) for word in words.to_list()], int)[codes]
        duration = np.where((duration == 0) & ((kinds == Kind.SMS) | (kinds == Kind.DATA)), np.nan, duration)
        volume = np.where((volume == 0) & ((kinds == Kind.SMS) | (kinds == Kind.CALL)), np.nan, volume)
        by_volume = ~np.isnan(volume) & ((kinds == Kind.DATA) | ~(duration > 0) & (kinds != Kind.CALL))
        return {"quantity": np.where(by_volume, volume, duration)}


def _money(cells: Cells) -> Cells:
    """A price from that of a unit, and an amount from the column of top-ups where that has one."""
    if "units" in cells:
        units = np.nan_to_num(np.asarray(cells["units"]), nan=1, posinf=np.inf)
        each = np.asarray(cells["price"])
        with np.errstate(invalid="ignore", over="ignore"):
            price = np.round(each * units, _PRICE_DECIMALS) + 0.0
        return {"price": np.where(np.isinf(each) | np.isinf(units), np.inf, price)}
    if "recharge_amount" in cells:
        top_ups = np.asarray(cells["recharge_amount"])
        charges = np.asarray(cells.get("amount", top_ups))
        return {"amount": np.where((np.nan_to_num(top_ups) != 0) | np.isnan(charges), top_ups, charges)}
    return {}
