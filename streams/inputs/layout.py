"""Which column of a file holds which field."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from ebbwatch.streams.inputs.headers import plain, stem, words_in
from ebbwatch.streams.inputs.mapped_table import MappedTable
from ebbwatch.streams.inputs.spelling.cells import listed, shown

ACCOUNTS = "accounts"
"""Stands in for the service of a file of account records, which may be of either."""

CARRIED = ("content_id", "platform")
"""Fields of a rental that the engine does not read, but `load` sends on."""

PARTS = {
    "time_rest": "time",  # the time of day, or a month's year
    "units": "a factor of price",
    "duration": "quantity",
    "bytes": "quantity",
    "more_bytes": "quantity",  # in the other direction
}
"""Columns that are no field themselves but go into one, and how a summary says so."""


@dataclass(frozen=True, eq=False)
class Layout:
    table: MappedTable
    path: Path | None
    service: str  # a `Service`, or `ACCOUNTS`
    columns: dict[str, str]  # the header of each field, and of each of `PARTS`
    given: frozenset[str]  # the fields for which the user has named a column, or none
    ignored: frozenset[str]  # headers
    monthly: bool = False
    recharges: bool = False  # every row is one

    def has(self, field: str) -> bool:
        return self.columns.get(field) in self.table.headers

    def lacks(self, field: str) -> bool:
        """Whether the field has no column, and the user has not said that it has none."""
        return not self.has(field) and field not in self.given

    def is_guessed(self, field: str, stems: tuple[str, ...]) -> bool:
        """Whether the field is read from a header of those, without the user's saying so."""
        return self.has(field) and field not in self.given and stem(self.columns[field]) in stems

    @cached_property
    def left(self) -> list[str]:
        """The headers that neither a field nor an expression reads."""
        read = {*self.columns.values(), *self.table.read_by_expressions}
        return [header for header in self.table.headers if header not in read and header.partition(".")[0] not in read]

    @property
    def unread(self) -> list[str]:
        """Those of `left` that the user has not ruled out."""
        return [header for header in self.left if header not in self.ignored]

    @property
    def money_in_any_currency(self) -> bool:
        """Whether money is read from a column whose header does not name its currency."""
        headers = [self.columns[field] for field in ("price", "amount", "recharge_amount") if self.has(field)]
        return any(stem(header) == plain(header) or header in self.table.computed for header in headers)

    @property
    def price_may_be_of_one_unit(self) -> bool:
        """`price` itself is the row's total, and so is an amount. But `cost` or `rental_price` could be either."""
        if not self.has("price") or "price" in self.given or stem(header := self.columns["price"]) == "price":
            return False
        return bool({*words_in(header)} & {"price", "cost", "fee"} and not {*words_in(header)} & {"total", "paid"})

    def note(self) -> str:
        """Which column was taken for what."""
        taken = [
            header
            if header == field or header in self.table.computed
            else f"{shown(header)} as {PARTS.get(field, field)}"
            for field, header in self.columns.items()
            if self.has(field)
        ]
        note = ("monthly totals: " if self.monthly else "top-ups: " if self.recharges else "") + ", ".join(taken)
        return f"{note}; not read: {listed(self.left)}" if self.left else note
