"""What to suggest when no header names a required field. The cells often show which column it is."""

import re

import polars as pl

from ebbwatch.models.calendar import FIRST_DAY, LAST_DAY
from ebbwatch.models.errors import InputError
from ebbwatch.models.events.text import Text
from ebbwatch.models.events.times import read_times
from ebbwatch.streams.inputs.forms.sniffing import is_number
from ebbwatch.streams.inputs.forms.table import Table
from ebbwatch.streams.inputs.questions.question import Answer, Question, answer
from ebbwatch.streams.inputs.spelling.cells import listed
from ebbwatch.streams.inputs.spelling.times import Times

_CLOCK = re.compile(r"\d\d?:\d\d")
_OF_A_PERSON = re.compile(r"(?i)subs|cust|client|user|member|account|buyer|payer|mail|phone|msisdn|imsi|party|caller")


def no_column_for(field: str, table: Table, free: list[str], priced: bool) -> InputError:
    """`free` are the headers that no field has been given. `priced` says that the rows are rentals."""
    columns = {header: table.sampled(header) for header in free}
    problem = f"{table.name}: no column for {field}"
    if table.is_text and any(_holds_dates([header]) for header in free):
        by_position = {
            f"column_{number}": [header, *columns[header]] if header != f"column_{number}" else columns[header]
            for number, header in enumerate(table.headers, 1)
            if header in columns
        }
        named = [("column", f"{name}={header}") for name, header in _guessed(by_position, priced).items()]
        headerless = Answer("check the positions", [("no-header", ""), *named])
        return Question(f"{problem}, and the first row holds data: {listed(table.headers, 6)}", headerless)
    problem += f". Headers found: {listed(table.headers)}"
    if header := _guessed(columns, priced).get(field):
        return Question(problem, answer("column", f"{field}={header}", "or the header that is right"))
    return InputError(f"{problem}. Name it with --column {field}=HEADER.")


def _guessed(columns: dict[str, list[str]], priced: bool) -> dict[str, str]:
    """The first dates are the time, the likeliest other column is the subscriber, and lone numbers the price."""
    filled = [header for header, cells in columns.items() if cells]
    times = [header for header in filled if _holds_dates(columns[header])]
    times = [header for header in times if not columns[header][0].isdigit()] or times[-1:]
    others = [header for header in filled if header not in times and not _CLOCK.match(columns[header][0])]
    others.sort(key=lambda header: not _OF_A_PERSON.search(header))
    numbers = [header for header in others[1:] if all(map(is_number, columns[header]))]
    found = {"subscriber_id": others[:1], "time": times[:1], "price": numbers if priced else []}
    return {field: headers[0] for field, headers in found.items() if len(headers) == 1}


def _holds_dates(cells: list[str]) -> bool:
    written = pl.Series(cells, dtype=pl.String)
    for order in ("dmy", "mdy"):
        days = read_times(Text.from_series(Times(order).iso(written).fill_null("")), "UTC")[1]
        if 2 * ((days >= FIRST_DAY) & (days <= LAST_DAY)).sum() > len(cells):
            return True
    return False
