"""The doubts that an unread column can raise. Each is a function that raises its question, or returns."""

from collections import Counter
from collections.abc import Callable

from ebbwatch.models.events.kinds import Service
from ebbwatch.models.events.text import Text
from ebbwatch.streams.inputs.headers import counts_units, plain, set_of, words_in
from ebbwatch.streams.inputs.layout import Layout
from ebbwatch.streams.inputs.questions import words
from ebbwatch.streams.inputs.questions.column import Column
from ebbwatch.streams.inputs.questions.kinds import kind_options
from ebbwatch.streams.inputs.questions.question import Answer, Question, answer, sql_column, sql_one_of
from ebbwatch.streams.inputs.spelling.cells import shown
from ebbwatch.streams.inputs.spelling.records import directions

_FILLERS = set_of(
    "is has was flag ind yn at on date time utc amount code reason id message payment order call transaction"
)
_FAILURES = set_of(
    "refund refunded cancel cancelled canceled cancellation deleted failed failure error reversed reversal void "
    "voided return returned test fraud chargeback disputed decline declined reject rejected missed"
)
_SUCCESSES = set_of(
    "captured success successful succeeded paid answered completed delivered ok approved valid livemode answer "
    "connected"
)
_ROWS = {"order", "payment", "transaction"}
_STATUSES = {"status", "result", "outcome", "disposition", "cause", "stage"}
_STATUS_PAIRS = (
    {"response", "code"},
    {"sip", "code"},
    {"dr", "cr"},
    {"debit", "credit"},
    *({of, "state"} for of in _ROWS),
)
_SORTS = {"type", "kind", "direction", "dir", "category", "action", "operation", "event", "service"}
_NOT_OF_THE_ROW = set_of(
    "account subscriber customer member user subscription marital roaming country region plan title name "
    "membership loyalty employment tariff variant apn"
)
_RETURN_DATES = (["return", "date"], ["returned", "date"], ["returned", "at"], ["returned", "on"])  # of a rental
_CHANGE_TIMES = ("__source_ts_ms", "__ts_ms")


Doubt = Callable[[Column], None]


def doubt_about(header: str, layout: Layout) -> Doubt | None:
    """The header says which doubt a column raises. Under any other header, its first cells may."""
    parts = words_in(header)
    named = set(parts) - _FILLERS
    if named & {"currency", "ccy", "curr"}:
        return _currency if layout.money_in_any_currency else None
    is_status_of_the_row = named & _STATUSES and _ROWS & {*parts}  # such as `customer_payment_status`
    if layout.monthly or (named & _NOT_OF_THE_ROW and not is_status_of_the_row):
        return None
    if named and named <= _FAILURES and parts not in _RETURN_DATES:
        return _failure_flag
    if named and named <= _SUCCESSES and "amount" not in parts:
        return _success_time if {"at", "on", "date", "time"} & set(parts) else _success_flag
    if named and named <= {"incoming", "inbound"} and layout.lacks("direction"):
        return _incoming_flag
    if named and named <= {"outgoing", "outbound"} and layout.lacks("direction"):
        return _outgoing_flag
    if (named & {"direction", "dir"} or named in ({"in", "out"}, {"io"})) and layout.service is Service.PREPAID:
        return _direction if layout.lacks("direction") and not layout.recharges else None
    if counts_units(header):
        return _units if layout.price_may_be_of_one_unit else None
    if named & _STATUSES or set(parts) in _STATUS_PAIRS:
        return _status
    if parts[-1:] == ["state"]:
        return _state
    cells = layout.table.sampled(header)
    if cells and all(cell.lower() in words.CURRENCIES for cell in cells):
        return _currency if layout.money_in_any_currency else None
    mostly_known = 2 * sum(words.is_known(cell) * count for cell, count in Counter(cells).items()) > len(cells)
    return _sort if mostly_known or (parts and parts[-1] in _SORTS) else None


def _status(column: Column) -> None:
    """Of several statuses, all must be known to mean success."""
    _sort(column)
    statuses = [word for word, _ in column.counted.most_common() if word]
    if len(statuses) > 1 and not all(map(words.succeeded, statuses)):
        kept = sorted(filter(words.succeeded, {*column.seen, *column.elsewhere})) or statuses[:1]
        raise column.question(statuses, "so some rows may not count", column.keeping(kept))


def _state(column: Column) -> None:
    """A state may be a status or a place. Codes such as `OK` and `IN` are taken for places."""
    if any(len(word) > 2 and words.is_known(word) for word in column.seen):
        _status(column)


def _sort(column: Column) -> None:
    """Words that say that a row failed, was received, or is of a kind that is not read."""
    layout = column.layout
    buys = layout.service is Service.VOD
    if failures := [word for word in column.counted if words.failed(word) or (buys and words.is_browsing(word))]:
        kept = [word for word in (*column.seen, *sorted(column.elsewhere - {*column.seen})) if word not in failures]
        refunds = [_negating(column, failures)] if all(map(words.gives_money_back, failures)) else []
        raise column.question(failures, "and such rows would count", *filter(None, refunds), column.keeping(kept))
    if layout.service is not Service.PREPAID or layout.recharges:
        return
    kinds = {word: words.kind_of(word) for word in column.seen if words.names_a_kind(word)}
    matters = {"recharge", "sms", "data"} if "duration" in layout.columns else {"recharge"}
    if layout.lacks("kind") and matters & {*kinds.values()}:
        given = [("column", f"kind={column.header}"), *kind_options(column.seen)]
        raise column.question(kinds, "but is not read as the kind", Answer("read it so", given))
    if layout.lacks("direction") and (received := [word for word in column.counted if words.received(word)]):
        raise _received(column, received)
    if layout.lacks("direction") and plain(column.header) == "calltype" and all(map(str.isdigit, column.counted)):
        _direction(column)


def _direction(column: Column) -> None:
    """Of several codes, all but the lowest are taken to mean received."""
    codes = sorted(word for word in column.counted if word)
    meanings = directions(Text.of(codes)).to_list()
    if received := [word for word, meaning in zip(codes, meanings, strict=True) if meaning == "in"]:
        raise _received(column, received)
    if len(codes) > 1 and set(meanings) != {"out"}:
        raise column.question(codes, "which may tell what was received", _marking(column, codes[1:]))


def _negating(column: Column, refunds: list[str]) -> Answer | None:
    layout = column.layout
    if not layout.has("price") or "units" in layout.columns or layout.columns["price"] in layout.table.computed:
        return None
    price = sql_column(layout.columns["price"])
    signed = f"price=CASE WHEN {sql_one_of(column.header, refunds)} THEN -ABS({price}) ELSE {price} * 1 END"
    return answer("set", signed, "they are refunds")


def _incoming_flag(column: Column) -> None:
    if received := [word for word in column.counted if words.is_true(word)]:
        raise _received(column, received)


def _outgoing_flag(column: Column) -> None:
    if received := _lowered(column):
        raise _received(column, received)


def _lowered(column: Column) -> list[str]:
    return [word for word in column.counted if word and words.is_false(word)]


def _received(column: Column, received: list[str]) -> Question:
    return column.question(received, "and what is received is not usage", _marking(column, received))


def _marking(column: Column, received: list[str]) -> Answer:
    direction = f"direction=CASE WHEN {sql_one_of(column.header, received)} THEN 'in' ELSE 'out' END"
    return answer("set", direction, "those were received")


def _failure_flag(column: Column) -> None:
    if raised := [word for word in column.counted if not words.is_false(word)]:
        kept = [word for word in column.seen if words.is_false(word)]
        raise column.question(raised, "and such rows would count", _voiding(column) or column.keeping(kept))


def _voiding(column: Column) -> Answer | None:
    """Debezium's flattened records flag a delete. To leave that row out would leave the deleted one standing."""
    layout, unread = column.layout, column.layout.unread
    if column.header != "__deleted" or not (layout.has("event_id") or "id" in unread):
        return None
    ids = [] if layout.has("event_id") else ["event_id=id"]
    revisions = [f"revision={header}" for header in _CHANGE_TIMES if header in unread][:1]
    return Answer("they are changes", [("column", pair) for pair in (*ids, *revisions, "void=__deleted")])


def _success_flag(column: Column) -> None:
    if lowered := _lowered(column):
        kept = [word for word in column.seen if word not in lowered]
        raise column.question(lowered, "and such rows would count", column.keeping(kept))


def _success_time(column: Column) -> None:
    if "" in column.counted and len(column.counted) > 1:
        filled = answer("where", f"{sql_column(column.header)} IS NOT NULL", "count only the others")
        raise column.question([""], "and such rows would count", filled)


def _currency(column: Column) -> None:
    spellings = [word for word, _ in column.counted.most_common() if word]
    if len({word.lower() for word in spellings}) > 1:
        kept = [word for word in column.seen if word.lower() in (spellings[0].lower(), "")]
        raise column.question(spellings, "and currencies are not converted", column.keeping(kept))


def _units(column: Column) -> None:
    price = column.layout.columns["price"]
    if several := [word for word in column.counted if word and not words.is_true(word)]:
        product = answer("set", f"price={sql_column(price)} * {sql_column(column.header)}", "multiply them")
        raise column.question(several, f"and {shown(price)} may be the price of one", product)


DOUBTS = (
    *(_status, _state, _sort, _failure_flag, _success_flag, _success_time),
    *(_incoming_flag, _outgoing_flag, _direction, _currency, _units),
)
"""In the order of asking. A status is first: the rows that it leaves out often take the other doubts with them."""
