"""Decides which column holds which field."""

import re
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass

from ebbwatch.models.errors import InputError
from ebbwatch.models.events.check import KIND_WORDS, kind_words
from ebbwatch.models.events.kinds import FIELDS, Kind, Service
from ebbwatch.streams.inputs.forms.table import Table, unnumbered
from ebbwatch.streams.inputs.headers import ALIASES, TOTALS, plain, stem
from ebbwatch.streams.inputs.spelling.cells import shown
from ebbwatch.streams.inputs.spelling.days import month_of
from ebbwatch.streams.settings.inputs import InputOptions

CARRIED = ("content_id", "platform")
"""Fields of a rental that the engine does not read, but `load` sends on."""

_FIELDS_IN_FILES = {
    Service.VOD: (*FIELDS[Service.VOD], *CARRIED, "month"),
    Service.PREPAID: (*FIELDS[Service.PREPAID], *TOTALS, "month", "year"),
}
_TOTAL_OF_KIND = {Kind.CALL: "calls", Kind.SMS: "sms", Kind.DATA: "data", Kind.RECHARGE: "recharges"}
_CLOCK_ONLY = re.compile(r"\d\d?:\d\d[\d:.]*\s*(?:[AaPp][Mm]|Z|[-+][\d:]+)?")
_FIRST_OF_A_MONTH = re.compile(r"\d{4}-\d\d-01(?:[ T]00:00:00)?")
_TOTALS_HELP = "Give --column time=HEADER, or name the totals of usage, as in --column calls=HEADER."
_MAX_SHOWN = 40


@dataclass(frozen=True)
class Layout:
    service: Service
    columns: dict[str, str]  # the header of each field; `time_rest` continues `time`
    monthly: bool

    def note(self, headers: list[str]) -> str:
        """Which of `headers` was taken for what."""
        taken = [
            field if header == field else f"{shown(header)} as {field.removesuffix('_rest')}"
            for field, header in self.columns.items()
            if header in headers
        ]
        unread = [header for header in headers if header not in self.columns.values()]
        note = ("monthly totals: " if self.monthly else "") + ", ".join(taken)
        return f"{note}; not read: {_listed(unread)}" if unread else note


class Names:
    """The usual names, and those given by `--column` and `--kind`."""

    def __init__(self, options: InputOptions) -> None:
        self.given: dict[str, list[str]] = defaultdict(list)
        for pair in options.column:
            name, header = pair.split("=", 1)
            field = next((field for field in ALIASES if plain(field) == plain(name)), None)
            if field is None:
                raise InputError(f"--column {pair}: no such field. The fields: {', '.join(ALIASES)}.")
            self.given[field].append(header.strip())
        self.kind_words = kind_words(options.kind)
        self.aliases = {field: set(words) for field, words in ALIASES.items()}
        for word, kind in self.kind_words.items() - KIND_WORDS.items():
            self.aliases[_TOTAL_OF_KIND[Kind(kind)]].add(plain(word))
        for field, other in (("price", "amount"), ("amount", "price")):  # one word for money serves both
            self.aliases[field].update(stem(header) for header in self.given.get(other, []) if header)
        given = (stem(header) for headers in self.given.values() for header in headers)
        self._known = {*map(plain, ALIASES), *given}.union(*ALIASES.values()) - {"", "call"}

    def score(self, cells: list[str]) -> int:
        """Data rows hold words such as `sms` too, so those count only beside a header for the subscriber."""
        stems = {stem(cell) for cell in cells if len(cell) < 200} & self._known
        people = {"subscriberid", *ALIASES["subscriber_id"], *map(stem, self.given.get("subscriber_id", []))}
        return len(stems) if stems & people else min(len(stems), 1)

    def require_used(self, tables: dict[Service, list[Table]]) -> None:
        """A header that no file has is a slip, even where another column could stand in."""
        every = [table for group in tables.values() for table in group]
        found = {plain(header) for table in every for header in table.headers}
        for field in (field for service in tables for field in _FIELDS_IN_FILES[service]):
            for header in self.given.get(field, []):
                if header and plain(header) not in found:
                    raise _problem(every[0], f"--column {field}={header} names no column", "")


def layout_of(table: Table, service: Service, names: Names) -> Layout:
    finder = _Finder(table, service, names)
    columns = {"subscriber_id": finder.required("subscriber_id")}
    if service is Service.PREPAID and (totals := finder.totals()):
        return Layout(service, columns | finder.month() | totals, monthly=True)
    columns |= finder.time()
    for field in (*FIELDS[service], *(CARRIED if service is Service.VOD else ())):
        if field not in columns and (header := finder.optional(field)):
            columns[field] = header
    return Layout(service, columns, monthly=False)


class _Finder:
    def __init__(self, table: Table, service: Service, names: Names) -> None:
        self._table, self._names = table, names
        self._given = {field: self._named(names.given.get(field, [])) for field in _FIELDS_IN_FILES[service]}
        taken = {header for headers in self._given.values() for header in headers}
        self._free = {header: stem(header) for header in table.headers if header not in taken}

    def _named(self, wanted: list[str]) -> list[str]:
        headers, alike = self._table.headers, {plain(header) for header in wanted if header}
        return [h for h in headers if h in wanted] or [h for h in headers if plain(h) in alike]

    def _aliased(self, field: str) -> list[str]:
        return [header for header, name in self._free.items() if name in self._names.aliases[field]]

    def _candidates(self, field: str) -> list[str]:
        """`--column` comes before the field's own name, and that before the other usual names."""
        if self._given.get(field) or "" in self._names.given.get(field, []):
            return self._given[field]
        own = [header for header, name in self._free.items() if name == plain(field)]
        unitless = [header for header in own if plain(unnumbered(header)) == plain(field)]
        return unitless or own or self._aliased(field)

    def _one(self, field: str) -> str | None:
        found = self._candidates(field)
        if len(found) > 1:
            both = " and ".join(map(shown, found[:_MAX_SHOWN]))
            raise _problem(self._table, f"{both} could each be {field}", f"Choose with --column {field}=HEADER.")
        return found[0] if found else None

    def required(self, field: str) -> str:
        if header := self._one(field):
            return header
        raise _problem(self._table, f"no column for {field}", f"Name it with --column {field}=HEADER.")

    def optional(self, field: str) -> str | None:
        if field in CARRIED and len(found := self._candidates(field)) > 1:
            return found[0]  # nothing is computed from it, so the choice is not worth a question
        may_come_later = self._table.open_ended and field not in self._names.given
        return self._one(field) or (field if may_come_later else None)

    def time(self) -> dict[str, str]:
        """One column, or a date beside a time of day."""
        found = self._given.get("time") or [*{*self._candidates("time"), *self._aliased("time")}]
        clocks = [header for header in found if self._mostly(header, _CLOCK_ONLY.fullmatch)] if found[1:] else []
        if len(found) == 2 and len(clocks) == 1:
            return {"time": next(header for header in found if header not in clocks), "time_rest": clocks[0]}
        if not found and (month := self._one("month")) and not self._mostly(month, month_of):
            return {"time": month}
        if not found and self._candidates("month"):
            raise _problem(self._table, "has months but no dates", _TOTALS_HELP)
        return {"time": self.required("time")}

    def totals(self) -> dict[str, str]:
        """The columns of monthly totals, if this is such a table. A lone `data` column is not enough."""
        found = [field for field in TOTALS if self._candidates(field)]
        if not found or self._candidates("kind"):
            return {}
        by_month = any(self._mostly(header, _is_month) for header in self._candidates("time"))
        if len(found) == 1 and not by_month and not self._candidates("month"):
            return {}
        return {field: header for field in (*TOTALS, "direction") if (header := self.optional(field))}

    def month(self) -> dict[str, str]:
        """One column, or a month beside a year."""
        month = self._given["time"][0] if self._given.get("time") else self._one("month")
        if month is None:
            return {"time": self.required("time")}
        if (year := self._one("year")) and self._mostly(month, lambda cell: month_of(f"{cell} 2000")):
            return {"time": month, "time_rest": year}
        return {"time": month}

    def _mostly(self, header: str, test: Callable[[str], object]) -> bool:
        cells = self._table.sampled(header)
        return 2 * sum(bool(test(cell)) for cell in cells) > len(cells)


def _is_month(cell: str) -> bool:
    return bool(month_of(cell) or _FIRST_OF_A_MONTH.fullmatch(cell))


def _problem(table: Table, problem: str, remedy: str) -> InputError:
    return InputError(f"{table.name}: {problem}. Headers found: {_listed(table.headers)}. {remedy}".strip())


def _listed(headers: list[str]) -> str:
    more = f" and {len(headers) - _MAX_SHOWN} more" if len(headers) > _MAX_SHOWN else ""
    return (", ".join(map(shown, headers[:_MAX_SHOWN])) or "none") + more
