"""Columns that no field reads, but that could change which rows count or what they mean."""

from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field

import numpy as np

from ebbwatch.models.events.deferred import coded
from ebbwatch.models.events.kinds import Service
from ebbwatch.streams.inputs.chunk import Chunk
from ebbwatch.streams.inputs.forms.table import Table
from ebbwatch.streams.inputs.headers import counts_units, words_in
from ebbwatch.streams.inputs.layout import Layout
from ebbwatch.streams.inputs.questions import words
from ebbwatch.streams.inputs.questions.kinds import kind_options
from ebbwatch.streams.inputs.questions.question import Answer, Question, answer, sql_column, sql_one_of
from ebbwatch.streams.inputs.questions.watch import Watch
from ebbwatch.streams.inputs.spelling.cells import listed, shown

_MOST_WORDS = 200
_FILLERS = set(
    "is has was flag ind yn at on date time utc amount code reason id message payment order call transaction".split()  # noqa: SIM905
)
_FAILURES = set(
    "refund refunded cancel cancelled canceled cancellation deleted failed failure error reversed reversal voided "  # noqa: SIM905
    "return test fraud chargeback disputed declined rejected missed".split()
)
_SUCCESSES = set("captured success successful succeeded paid answered completed delivered ok approved valid".split())  # noqa: SIM905
_STATUSES = {"status", "result", "outcome", "disposition", "cause"}
_SORTS = {"type", "kind", "direction", "dir", "category", "action", "operation", "event", "service", "state"}
_NOT_OF_THE_ROW = set(
    "account subscriber customer member user subscription marital roaming country region plan title name".split()  # noqa: SIM905
)


@dataclass
class Column:
    """The words under one header, in all the files that have it."""

    header: str
    layout: Layout  # of the first such file
    seen: Counter[str] = field(default_factory=Counter)
    counted: Counter[str] = field(default_factory=Counter)  # in the rows that count as a purchase or as usage

    def add(self, chunk: Chunk) -> None:
        codes, spellings = coded(chunk.column(self.header))
        for tally, rows in ((self.seen, chunk.causes == 0), (self.counted, chunk.counted())):
            counts = np.bincount(codes[rows], minlength=len(spellings))
            used = np.flatnonzero(counts)[:_MOST_WORDS]
            for word, count in zip(spellings.take(used).to_list(), counts[used].tolist(), strict=True):
                if word in tally or len(tally) < _MOST_WORDS:
                    tally[word] += count

    def question(self, doubtful: Iterable[str], cause: str, *answers: Answer) -> Question:
        held = f"{self.layout.table.name}: the column {shown(self.header)} holds {listed([*doubtful], 6)}"
        return Question(f"{held}, {cause}", *answers, answer("ignore", self.header, "it does not matter"))

    def keeping(self, kept: Iterable[str]) -> Answer:
        return answer("where", sql_one_of(self.header, kept), "count only these rows")


class UnreadColumns(Watch):
    """`tables` are all of the command's, since an option that settles one file reaches the others too."""

    def __init__(self, tables: Sequence[Table]) -> None:
        self._tables = tables
        self._columns: dict[tuple[Doubt, str], Column] = {}
        self._of_file: list[Column] = []

    def begin(self, layout: Layout) -> list[str]:
        keys = [(doubt, header) for header in layout.unread if (doubt := _doubt_about(header, layout))]
        self._of_file = [self._columns.setdefault(key, Column(key[1], layout)) for key in keys]
        return [column.header for column in self._of_file]

    def see(self, chunk: Chunk) -> None:
        for column in self._of_file:
            column.add(chunk)

    def settle(self) -> None:
        """A status comes first: the rows that it leaves out often take the other doubts with them."""
        for doubt in _DOUBTS:
            for column in (column for (its, _), column in self._columns.items() if its is doubt):
                if doubt in (_status, _sort):
                    sampled = (t.sampled(column.header) for t in self._tables if column.header in t.headers)
                    column.seen.update({word: 0 for cells in sampled for word in cells if not words.failed(word)})
                doubt(column)


Doubt = Callable[[Column], None]


def _doubt_about(header: str, layout: Layout) -> Doubt | None:
    """The header says which doubt a column raises. Under any other header, its first cells may."""
    parts = words_in(header)
    named = set(parts) - _FILLERS
    if named & {"currency", "ccy", "curr"}:
        return _currency if layout.money_in_any_currency else None
    if layout.monthly or named & _NOT_OF_THE_ROW:
        return None
    if named and named <= _FAILURES and parts != ["return", "date"]:
        return _failure_flag
    if named and named <= _SUCCESSES and not {"at", "on", "date", "time", "amount"} & set(parts):
        return _success_flag
    if named and named <= {"incoming", "inbound"} and layout.lacks("direction"):
        return _incoming_flag
    if counts_units(header):
        return _units if layout.price_may_be_of_one_unit else None
    if named & _STATUSES or set(parts) == {"response", "code"}:
        return _status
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
        kept = [word for word in column.seen if words.succeeded(word)] or statuses[:1]
        raise column.question(statuses, "so some rows may not count", column.keeping(kept))


def _sort(column: Column) -> None:
    """Words that say that a row failed, was received, or is of a kind that is not read."""
    layout = column.layout
    if failures := [word for word in column.counted if words.failed(word)]:
        kept = [word for word in column.seen if word not in failures]
        refunds = [_negating(column, failures)] if all(map(words.gives_money_back, failures)) else []
        raise column.question(failures, "and such rows would count", *filter(None, refunds), column.keeping(kept))
    if layout.service is not Service.PREPAID or layout.recharges:
        return
    kinds = {word: kind for word in column.seen if column.seen[word] and (kind := words.kind_of(word))}
    matters = {"recharge", "sms", "data"} if "duration" in layout.columns else {"recharge"}
    if layout.lacks("kind") and matters & {*kinds.values()}:
        given = [("column", f"kind={column.header}"), *kind_options(column.seen)]
        raise column.question(kinds, "but is not read as the kind", Answer("read it so", given))
    if layout.lacks("direction") and (received := [word for word in column.counted if words.received(word)]):
        raise _received(column, received)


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


def _received(column: Column, received: list[str]) -> Question:
    direction = f"direction=CASE WHEN {sql_one_of(column.header, received)} THEN 'in' ELSE 'out' END"
    return column.question(received, "and what is received is not usage", answer("set", direction, "mark those"))


def _failure_flag(column: Column) -> None:
    if raised := [word for word in column.counted if not words.is_false(word)]:
        kept = [word for word in column.seen if words.is_false(word)]
        raise column.question(raised, "and such rows would count", column.keeping(kept))


def _success_flag(column: Column) -> None:
    if lowered := [word for word in column.counted if word and words.is_false(word)]:
        kept = [word for word in column.seen if word not in lowered]
        raise column.question(lowered, "and such rows would count", column.keeping(kept))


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


_DOUBTS = (_status, _sort, _failure_flag, _success_flag, _incoming_flag, _currency, _units)
