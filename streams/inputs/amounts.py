"""Finds the columns of money and of quantity, whose headers often leave it open what they measure."""

import re

import numpy as np

from ebbwatch.models.events.text import Text
from ebbwatch.streams.inputs.columns import ColumnFinder
from ebbwatch.streams.inputs.forms.table import Table
from ebbwatch.streams.inputs.headers import ALIASES, counts_units, names_recharges, plain, set_of, stem, words_in
from ebbwatch.streams.inputs.questions import words
from ebbwatch.streams.inputs.questions.question import Question, answer, sql_column
from ebbwatch.streams.inputs.spelling.cells import shown
from ebbwatch.streams.inputs.spelling.numbers import Numbers

_MONEY = ("total", "gross", "amount", "amt", "revenue", "sales", "spend", "price", "value", "subtotal", "net", "cost")
_PARTS_OF_ONE = dict.fromkeys(("cents", "cent", "pence", "minor", "kurus", "paise"), 100) | {"micros": 1_000_000}
_QUALIFIERS = _PARTS_OF_ONE.keys() | set_of(
    "line item lineitem order invoice grand sale purchase rental transaction txn payment unit per each final billed "
    "charged paid selling ticket extended face dollar in usd eur gbp"
)
_OF_ONE_UNIT = {"unit", "per", "each", "item", "lineitem"}
_SIDE_COSTS = ("fee", "cost")
_NO_MONEY = set_of(
    "id no nr num number code key sku zip postcode year month day days date time timestamp age hours minutes mins "
    "seconds secs duration runtime length size count quantity qty units rating score rank tier level season episode "
    "channel resolution bitrate percent pct points revision"
)
_BILLED = re.compile(r"(?:bill(?:ed|able|ing)?|charge(?:d|able)|talk)(?:sec|secs|seconds|dur|duration)|talktime")
_DURATION = {"duration", "dur", "seconds", "secs", "minutes", "mins"}
_BYTES = {"bytes", "octets", "kb", "mb", "gb", "volume"}
_MEASURE_QUALIFIERS = {"call", "data", "session", "total", "used", "usage", "in", "s", "sec", "min", "ms"}
_WAYS = set_of("up down uplink downlink upload download ul dl rx tx sent received out input output")


def price_columns(finder: ColumnFinder) -> dict[str, str]:
    """A rental's price: one column, or the price of a unit beside a count of units."""
    if "price" in finder.given:
        return finder.optional("price")
    if not finder.among({"price"}) and (found := _money_headers(finder, "price")):
        return _price_among(finder, found)
    return _in_whole_units(finder, finder.optional("price"))


def _price_among(finder: ColumnFinder, found: list[str]) -> dict[str, str]:
    table, counts = finder.table, [header for header in finder.free if counts_units(header)]
    each = [header for header in found if _is_of_one_unit(header)]
    if len(each) == 1 and len(counts) == 1:
        totals = [header for header in found if header not in each and stem(header) not in _SIDE_COSTS]
        if not all(_is_product(table, total, each[0], counts[0]) for total in totals):
            product = answer("set", f"price={sql_column(each[0])} * {sql_column(counts[0])}")
            problem = f"{table.name}: {shown(totals[0])} is not {shown(each[0])} times {shown(counts[0])}"
            raise Question(problem, answer("column", f"price={totals[0]}"), product)
        return _in_whole_units(finder, {"price": each[0]}) | {"units": counts[0]}
    main = [header for header in found if stem(header) not in _SIDE_COSTS]
    if len(main) == 1 and main[0] in finder.aliased("price"):
        found = main
    if not main:  # a fee or cost is the price only where nothing else may be
        found = [*(header for header in finder.free if _may_be_a_total(table, header, found[0])), *found]
    if len(found) > 1:
        raise finder.choice("price", found)
    return _in_whole_units(finder, {"price": found[0]})


def amount_columns(finder: ColumnFinder) -> dict[str, str]:
    """A usage file's `amount`, and its `recharge_amount` if top-ups have a column of their own."""
    if "amount" in finder.given:
        return finder.optional("amount")
    top_ups = finder.given.get("recharge_amount") or [
        header for header in finder.free if names_recharges(header) and _is_recharge_amount(finder.table, header)
    ]
    found = {"recharge_amount": top_ups[0]} if top_ups else {}
    rarer = [] if finder.candidates("amount") else _money_headers(finder, "amount") or finder.among({"credit"})
    if len(rarer) == 1 and "total" not in words_in(rarer[0]):
        return _in_whole_units(finder, found | {"amount": rarer[0]})
    return _in_whole_units(finder, found | finder.optional("amount"))


def quantity_columns(finder: ColumnFinder) -> dict[str, str]:
    """A `duration` measures calls and `bytes` measure data, while a `quantity` measures any kind."""
    if "quantity" in finder.given or finder.among({"quantity"}):
        found = finder.optional("quantity")
        is_duration = "quantity" in found and _measures(found["quantity"], _DURATION)
        return {"duration": found["quantity"]} if is_duration else found
    billed = [header for header in finder.free if _BILLED.fullmatch(stem(header))]
    durations = billed or [header for header in finder.free if _measures(header, _DURATION)]
    durations = [header for header in durations if stem(header) == "duration"] or durations
    volumes = [header for header in finder.free if _measures(header, _BYTES)]
    found = {"duration": durations[0]} if durations else {}
    if len(volumes) == 1 and (durations or stem(volumes[0]) != "volume"):
        found["bytes"] = volumes[0]
    elif len(volumes) == 2:
        found |= {"bytes": volumes[0], "more_bytes": volumes[1]}
    others = [h for h in finder.aliased("quantity") if h not in found.values() and not _measures(h, _DURATION)]
    return found if found and not others else finder.optional("quantity")


def _money_headers(finder: ColumnFinder, field: str) -> list[str]:
    """The likeliest to be the row's total come first."""
    known = finder.aliased(field)
    found = [header for header in finder.free if header in known or _names_money(header)]
    found = [header for header in found if _holds_numbers(finder.table, header) or known == [header]]
    rank = {header: min((_MONEY.index(w) for w in words_in(header) if w in _MONEY), default=99) for header in found}
    return sorted(found, key=rank.__getitem__)


def _names_money(header: str) -> bool:
    parts = set(words_in(header))
    return bool(parts & {*_MONEY}) and parts <= {*_MONEY, *_QUALIFIERS}


def _may_be_a_total(table: Table, header: str, fee: str) -> bool:
    """Its header may be in any language, so the first rows decide: they hold numbers, and larger ones than the fee."""
    is_known = _NO_MONEY & {*words_in(header)} or any(stem(header) in names for names in ALIASES.values())
    if is_known or header == fee:
        return False
    numbers, fees = (Numbers().read(Text.of(table.sampled(each))) for each in (header, fee))
    numbers, fees = np.abs(numbers[np.isfinite(numbers)]), np.abs(fees[np.isfinite(fees)])
    return 2 * len(numbers) > len(table.sampled(header)) and (len(fees) == 0 or numbers.mean() > fees.mean())


def _is_of_one_unit(header: str) -> bool:
    parts = set(words_in(header))
    return plain(header).startswith("unitprice") or bool(parts & _OF_ONE_UNIT and parts & {"price", "cost", "amount"})


def _is_recharge_amount(table: Table, header: str) -> bool:
    rest = [word for word in words_in(header) if not names_recharges(word) and word not in ("top", "up")]
    return set(rest) <= {*_MONEY, *_QUALIFIERS} and _holds_numbers(table, header) and not header.endswith("s")


def _measures(header: str, units: set[str]) -> bool:
    parts = set(words_in(header))
    return bool(parts & units) and parts <= units | _MEASURE_QUALIFIERS | (_WAYS if units is _BYTES else set())


def _holds_numbers(table: Table, header: str) -> bool:
    cells = table.sampled(header)
    return 2 * sum(any(map(str.isdigit, cell)) or words.is_blank(cell) for cell in cells) >= len(cells)


def _is_product(table: Table, total: str, each: str, count: str) -> bool:
    """In the first rows."""
    columns = [Numbers().read(Text.of(table.sampled(header))) for header in (total, each, count)]
    with np.errstate(invalid="ignore"):
        return len({*map(len, columns)}) == 1 and np.allclose(columns[0], columns[1] * columns[2], atol=0.01)


def _in_whole_units(finder: ColumnFinder, found: dict[str, str]) -> dict[str, str]:
    for field, header in found.items():
        parts = [_PARTS_OF_ONE[word] for word in words_in(header) if word in _PARTS_OF_ONE]
        if parts and field not in finder.given:
            field = field.removeprefix("recharge_")
            divided = answer("set", f"{field}={sql_column(header)} / {parts[0]}.0", "whole units")
            as_it_is = answer("column", f"{field}={header}", "as it is")
            raise Question(f"{finder.table.name}: {shown(header)} seems to count parts of a unit", divided, as_it_is)
    return found
