"""A source's `where` and `set`, applied to a batch of records. Files and topics both come through here."""

from collections.abc import Collection, Mapping
from difflib import get_close_matches
from functools import cached_property
from typing import NamedTuple

import numpy as np

from ebbwatch.models.errors import InputError
from ebbwatch.models.events.deferred import Coded
from ebbwatch.models.events.fields import ACCOUNT_FIELDS, FIELDS
from ebbwatch.models.events.kinds import Service
from ebbwatch.models.events.text import Text
from ebbwatch.models.sql import Column, Dialect, Expression
from ebbwatch.models.sql.values import EXACT_BELOW, as_numbers, as_spans, dtype_of
from ebbwatch.streams.codecs.changes import Image
from ebbwatch.streams.inputs.forms.table import IMAGE, NUMBER_FIELDS, Cells

SOURCE_FIELDS = {
    "vod": (*FIELDS[Service.VOD], "content_id", "platform"),
    "prepaid": FIELDS[Service.PREPAID],
    "accounts": (*ACCOUNT_FIELDS, "attributes"),
}
ATTRIBUTE = "attributes."
"""In a source of accounts, `attributes.NAME` sets one attribute."""

_MOST_SHOWN = 40


class Mapped(NamedTuple):
    cells: Cells  # of the computed fields, for every row
    skipped: np.ndarray  # the rows that `where` leaves out
    failed: np.ndarray  # the other rows on which an expression fails


class SourceMapping:
    """`label` names the source in messages. `more_fields` may be set beside those of the service.

    >>> mapping = SourceMapping("prepaid", "ok", {"subscriber_id": "msisdn", "amount": "cents / 100"}, "top-ups")
    >>> mapping.renames, mapping.columns
    ({'subscriber_id': 'msisdn'}, ['ok', 'cents'])
    >>> mapped = mapping.apply({"ok": Text.of(["yes", "no"]), "cents": Text.of(["250", "9"])}, 2)
    >>> mapped.cells["amount"][~mapped.skipped].tolist()
    [2.5]
    """

    def __init__(
        self, service: str, where: str | None, sets: Mapping[str, str], label: str, more_fields: Collection[str] = ()
    ) -> None:
        self.label = label
        known = [*SOURCE_FIELDS[service], *more_fields]
        for field in sets:
            if field not in known and not (service == "accounts" and field.startswith(ATTRIBUTE)):
                raise InputError(f"{label}: there is no field {field} to set. The fields: {', '.join(known)}.")
        self.where = None if where is None else self._parsed("where", where)
        expressions = {field: self._parsed(field, sql) for field, sql in sets.items()}
        self.renames = {field: found.bare_column for field, found in expressions.items() if found.bare_column}
        """The fields that are set to a column as it is. `apply` leaves them to the caller."""
        self.computed = {field: found for field, found in expressions.items() if field not in self.renames}
        readers = filter(None, (self.where, *self.computed.values()))
        self.columns = list(dict.fromkeys(column for reader in readers for column in reader.columns))
        """What `apply` needs."""

    def _parsed(self, place: str, sql: str) -> Expression:
        try:
            return Expression(sql)
        except InputError as error:
            raise InputError(f"{self.label}, {place}: {error}") from None

    def resolve(self, headers: Collection[str]) -> dict[str, str]:
        """The header of each column that is named, in `renames` too. Case matters only where it tells two apart."""
        found = {}
        for column in (*self.renames.values(), *self.columns):
            name = column if column in headers or IMAGE not in headers else column.removeprefix("after.")
            alike = [name] if name in headers else [h for h in headers if h.casefold() == name.casefold()]
            if len(alike) != 1:
                raise InputError(self.unknown(column, headers))
            found[column] = alike[0]
        return found

    def unknown(self, column: str, headers: Collection[str]) -> str:
        close = get_close_matches(column, headers, n=1)
        hint = f"Did you mean {close[0]!r}?" if close else "If it is meant as text, put it in 'single quotes'."
        listed = ", ".join(map(repr, list(headers)[:_MOST_SHOWN])) or "none"
        return f"{self.label}: there is no column {column!r}. {hint} Columns found: {listed}."

    def apply(
        self,
        columns: Mapping[str, Column],
        count: int,
        dialect: Dialect | None = None,
        images: np.ndarray | None = None,
    ) -> Mapped:
        """With `images`, the rows are those of change records. An old row is kept if it may have been kept as new."""
        dialect, every = dialect or Dialect(), np.ones(count, bool)
        kept, refused, failed = self.where.test(columns, count, dialect) if self.where else (every, ~every, ~every)
        if images is not None:
            kept = kept | ((images != Image.NEW) & ~refused) | ((images == Image.PRESUMED) & self._takes_updates)
        mapped = Mapped({}, ~(kept | failed), failed & ~kept)
        for field, expression in self.computed.items():
            column, bad = expression.evaluate(columns, count, dialect)
            if field.endswith("_id") and dtype_of(column).is_float():  # such an id has lost digits
                bad = bad | (np.abs(as_numbers(column, dialect)) >= EXACT_BELOW)
            mapped.cells[field] = _cells(field, column, count)
            mapped.failed[bad & kept] = True
        return mapped

    @cached_property
    def _takes_updates(self) -> bool:
        """False where `where` leaves out every update by its `op`."""
        if not self.where or "op" not in self.where.columns:
            return True
        return not self.where.test({name: Text.of(["u" * (name == "op")]) for name in self.where.columns}, 1)[1][0]


def _cells(field: str, column: Column, count: int) -> Text | np.ndarray:
    if field in NUMBER_FIELDS and dtype_of(column).is_numeric():
        return np.broadcast_to(as_numbers(column, Dialect()), count).copy()
    text = as_spans(column)
    return text if len(text) == count else Coded(np.zeros(count, np.int32), text)
