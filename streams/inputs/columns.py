"""Finds the column of each field among a file's headers."""

import re
from collections.abc import Callable, Collection

from ebbwatch.models.errors import InputError
from ebbwatch.models.events.fields import ACCOUNT_FIELDS, FIELDS
from ebbwatch.models.events.kinds import Service
from ebbwatch.streams.inputs.forms.table import Table, unnumbered
from ebbwatch.streams.inputs.guesses import no_column_for
from ebbwatch.streams.inputs.headers import RARER, TOTALS, plain, stem
from ebbwatch.streams.inputs.layout import ACCOUNTS, CARRIED
from ebbwatch.streams.inputs.names import Names
from ebbwatch.streams.inputs.questions.question import Question, answer
from ebbwatch.streams.inputs.spelling.cells import listed, shown
from ebbwatch.streams.inputs.spelling.days import month_of

FIELDS_IN_FILES: dict[str, tuple[str, ...]] = {
    Service.VOD: (*FIELDS[Service.VOD], *CARRIED, "month"),
    Service.PREPAID: (*FIELDS[Service.PREPAID], *TOTALS, "month", "year"),
    ACCOUNTS: ACCOUNT_FIELDS,
}
_CLOCK_ONLY = re.compile(r"\d\d?:\d\d[\d:.]*\s*(?:[AaPp][Mm]|Z|[-+][\d:]+)?")
_CLOCK_AS_NUMBER = re.compile(r"\d{1,6}(?:\.\d+)?|\d\d?\.\d\d\.\d\d")
_FIRST_OF_A_MONTH = re.compile(r"\d{4}-\d\d-01(?:[ T]00:00:00)?")
_TOTALS_HELP = "Give --column time=HEADER, or name the totals of usage, as in --column calls=HEADER."
_MOST_OFFERED = 5


class ColumnFinder:
    """`mapped` has the header of each field that a source sets. `ignored` headers are never taken."""

    def __init__(
        self, table: Table, fields: Collection[str], names: Names, mapped: dict[str, str], ignored: Collection[str]
    ) -> None:
        self.table, self._fields, self._names = table, fields, names
        named = {field: headers_like(table, names.given.get(field, [])) for field in fields}
        self.given = {field: found for field, found in named.items() if found or "" in names.given.get(field, [])}
        self.given |= {field: [header] for field, header in mapped.items()}
        taken = {header for headers in (*self.given.values(), ignored) for header in headers}
        self.free = [header for header in table.headers if header not in taken]

    def candidates(self, field: str) -> list[str]:
        """What the user gave comes first, then the field's own name, the usual names, and the rarer ones."""
        if field in self.given:
            return self.given[field]
        own = self.among({plain(field)})
        unitless = [header for header in own if plain(unnumbered(header)) == plain(field)]
        ranks = (unitless, own, self.aliased(field), self.among(RARER.get(field, ())))
        plain_first = [[header for header in rank if not self.table.is_indirect(header)] for rank in ranks[:3]]
        return next(filter(None, (*plain_first, *ranks)), None) or self._nested(field)

    def _nested(self, field: str) -> list[str]:
        """Those such as `subscriber.msisdn`. A field that may be absent goes by its own name alone."""
        names = {plain(field), *(self._names.aliases[field] if field in ("subscriber_id", "time") else ())}
        found = [h for h in self.free if self.table.is_indirect(h) and stem(h.rpartition(".")[2]) in names]
        return found if len(found) == 1 or field in ("subscriber_id", "time") else []

    def among(self, stems: Collection[str]) -> list[str]:
        return [header for header in self.free if stem(header) in stems]

    def aliased(self, field: str) -> list[str]:
        return self.among(self._names.aliases.get(field, ()))

    def choice(self, field: str, found: list[str]) -> Question:
        both = " and ".join(map(shown, found[:_MOST_OFFERED]))
        answers = (answer("column", f"{field}={header}") for header in found[:_MOST_OFFERED])
        headers = listed(self.table.headers)
        return Question(f"{self.table.name}: {both} could each be {field}. Headers found: {headers}", *answers)

    def one(self, field: str) -> str | None:
        if len(found := self.candidates(field)) > 1:
            raise self.choice(field, found)
        return found[0] if found else None

    def required(self, field: str) -> str:
        if header := self.one(field):
            return header
        raise no_column_for(field, self.table, self.free, "price" in self._fields)

    def optional(self, field: str) -> dict[str, str]:
        if field in CARRIED and len(found := self.candidates(field)) > 1:
            return {field: found[0]}  # nothing is computed from it, so the choice is not worth a question
        header = self.one(field)
        may_come_later = self.table.open_ended and field not in self.given and field not in self.table.headers
        return {field: header or field} if header or may_come_later else {}

    def time(self) -> dict[str, str]:
        """One column, or a date beside a time of day."""
        found = self.candidates("time")
        if "time" not in self.given and len(found) == 1:
            found = [*found, *self._other_half(found[0])]
        clocks = [header for header in found if self._mostly(header, _CLOCK_ONLY.fullmatch)] if found[1:] else []
        if len(found) == 2 and len(clocks) == 1:
            return {"time": next(header for header in found if header not in clocks), "time_rest": clocks[0]}
        if not found and (month := self.one("month")) and not self._mostly(month, month_of):
            return {"time": month}
        if not found and self.candidates("month"):
            headers = listed(self.table.headers)
            raise InputError(f"{self.table.name}: has months but no dates. Headers found: {headers}. {_TOTALS_HELP}")
        if len(found) > 1:
            raise self.choice("time", found)
        return {"time": self.required("time")}

    def _other_half(self, time: str) -> list[str]:
        """The date that belongs to a time of day, or the time of day that belongs to a date."""
        others = [h for h in self.aliased("time") if h != time] or [h for h in self.among(RARER["time"]) if h != time]
        if not others or self._mostly(time, _CLOCK_ONLY.fullmatch):
            return others
        if self._mostly(time, _CLOCK_AS_NUMBER.fullmatch):
            raise self.choice("time", [*others, time])
        return [header for header in others if self._mostly(header, _CLOCK_ONLY.fullmatch)][:1]

    def totals(self) -> dict[str, str]:
        """The columns of monthly totals, if this is such a table. A lone `data` column is not enough."""
        found = [field for field in TOTALS if self.candidates(field)]
        if not found or self.candidates("kind"):
            return {}
        by_month = any(self._mostly(header, _is_month) for header in self.candidates("time"))
        if len(found) == 1 and not by_month and not self._month():
            return {}
        return {field: header for name in (*TOTALS, "direction") for field, header in self.optional(name).items()}

    def month(self) -> dict[str, str]:
        """One column, or a month beside a year."""
        month = self.given["time"][0] if self.given.get("time") else self._month()
        if month is None:
            return {"time": self.required("time")}
        if (year := self.one("year")) and self._mostly(month, lambda cell: month_of(f"{cell} 2000")):
            return {"time": month, "time_rest": year}
        return {"time": month}

    def _month(self) -> str | None:
        """A folder's month gives way to a date in the file."""
        month = self.one("month")
        return None if month and self.table.is_indirect(month) and self.candidates("time") else month

    def _mostly(self, header: str, test: Callable[[str], object]) -> bool:
        cells = self.table.sampled(header)
        return 2 * sum(bool(test(cell)) for cell in cells) > len(cells)


def headers_like(table: Table, wanted: Collection[str]) -> list[str]:
    """Case and punctuation matter only where they tell two headers apart."""
    alike = {plain(header) for header in wanted if header}
    return [h for h in table.headers if h in wanted] or [h for h in table.headers if plain(h) in alike]


def _is_month(cell: str) -> bool:
    return bool(month_of(cell) or _FIRST_OF_A_MONTH.fullmatch(cell))
