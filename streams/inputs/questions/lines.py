"""Files with a row for each line of an order, where an id or a total belongs to the whole order."""

import numpy as np

from ebbwatch.models.arrays import grown
from ebbwatch.models.events.kinds import Service
from ebbwatch.models.events.numbering import Numbering
from ebbwatch.models.events.text import U64, Text
from ebbwatch.streams.inputs.chunk import Chunk
from ebbwatch.streams.inputs.headers import stem, words_in
from ebbwatch.streams.inputs.layout import Layout
from ebbwatch.streams.inputs.questions.question import Answer, Question, answer, sql_column
from ebbwatch.streams.inputs.questions.watch import Watch
from ebbwatch.streams.inputs.spelling.cells import shown

_IDS_OF_ORDERS = ("transactionid", "txnid")
_REVISIONS = ("version", "rev", "updatedat", "updated", "lastupdated", "modifiedat", "lastmodified", "modified")
_ORDERS = {"order", "invoice", "basket", "receipt"}
_LINES = {"line", "lineitem", "item", "unit"}
_ITEMS = {"product", "item", "line", "title", "description", "movie", "film", "article"}
_ODD = U64(0x9E3779B97F4A7C15)


class SharedIds(Watch):
    """Rows with one id count once. That is wrong if they are an order's lines, or an event's revisions."""

    def __init__(self) -> None:
        self._question: Question | None = None
        self._ids, self._contents = Numbering(), np.zeros(1024, U64)

    def begin(self, layout: Layout) -> list[str]:
        self._layout = layout
        self._revision = next((header for header in layout.unread if stem(header) in _REVISIONS), None)
        of_orders = layout.service is Service.VOD and layout.is_guessed("event_id", _IDS_OF_ORDERS)
        self._watching = layout.has("event_id") and layout.lacks("revision") and (of_orders or self._revision)
        self._item = _item_header(layout) if self._watching else None
        return [self._item] if self._item else []

    def see(self, chunk: Chunk) -> None:
        if not self._watching or self._question:
            return
        records = chunk.events.records
        rows = np.flatnonzero((chunk.causes == 0) & (records["id"] != 0))
        keys = (chunk.events.subscribers.hashes() * _ODD + records["id"] + records["kind"])[rows]
        contents = np.nan_to_num(records["money"]).view(U64) + records["quantity"].view(np.uint32) * _ODD
        contents = (contents + chunk.column(self._item).hashes() if self._item else contents)[rows]
        known = len(self._ids)
        numbers = self._ids.number(Text.from_sizes(keys.view(np.uint8), np.full(len(rows), 8)))
        self._contents = grown(self._contents, len(self._ids))
        new = np.flatnonzero(numbers >= known)[::-1]  # so that the first row of an id is written last
        self._contents[numbers[new]] = contents[new]
        if (differs := self._contents[numbers] != contents).any():
            self._question = self._question_at(chunk.lines[rows[differs.argmax()]])

    def _question_at(self, line: int) -> Question:
        header = self._layout.columns["event_id"]
        problem = f"{self._layout.table.place(line)}: has an earlier row's {shown(header)}, but other values"
        each = answer("ignore", header, "every row is an event")
        if self._revision:
            latest = answer("column", f"revision={self._revision}", "the latest counts")
            return Question(problem, latest, answer("ignore", self._revision, "the largest counts"))
        return Question(problem, each, answer("column", f"event_id={header}", "only one of them counts"))

    def settle(self) -> None:
        if self._question:
            raise self._question


class OrderTotals(Watch):
    """An order's total may stand on each of its lines, or on the first alone. Either way it is one purchase."""

    def __init__(self) -> None:
        self._question: Question | None = None

    def begin(self, layout: Layout) -> list[str]:
        price = set(words_in(layout.columns.get("price", "")))
        is_total = "computed" not in price and not price & _LINES and bool(price & {"total", *_ORDERS})
        self._order = next((header for header in layout.unread if _names_an_order(header)), None)
        has_lines = any(_LINES & set(words_in(header)) for header in layout.unread)
        self._layout = layout if is_total and layout.lacks("event_id") and (self._order or has_lines) else None
        return [self._order] if self._layout and self._order else []

    def see(self, chunk: Chunk) -> None:
        if not self._layout or self._question:
            return
        records, rows = chunk.events.records, np.flatnonzero(chunk.causes == 0)
        order = chunk.column(self._order).hashes() if self._order else records["second"]
        keys = chunk.events.subscribers.hashes() * _ODD + order.astype(U64)
        rows = rows[keys[rows].argsort(kind="stable")]
        keys, money = keys[rows], records["money"][rows]
        further = 1 + np.flatnonzero(keys[1:] == keys[:-1])  # the lines of each order after its first
        blank = np.isnan(money[further])
        if len(further) and (blank | (money[further] == money[further - 1])).all():
            total, place = self._layout.columns["price"], self._layout.table.place(chunk.lines[rows[further].min()])
            if blank.any():
                once = answer("where", f"{sql_column(total)} IS NOT NULL", "count each order once")
            else:
                time = self._layout.columns["time"]
                ids = [f"event_id={self._order}"] if self._order else [f"event_id={time}", f"time={time}"]
                once = Answer("count each order once", [("column", pair) for pair in ids])
            each = answer("set", f"price={sql_column(total)} * 1", "every row is a purchase")
            self._question = Question(f"{place}: continues an order, whose total is {shown(total)}", once, each)

    def settle(self) -> None:
        if self._question:
            raise self._question


def _item_header(layout: Layout) -> str | None:
    """The column that tells an order's lines apart."""
    if layout.has("content_id"):
        return layout.columns["content_id"]
    return next((header for header in layout.unread if _ITEMS & set(words_in(header))), None)


def _names_an_order(header: str) -> bool:
    parts = words_in(header)
    return bool(parts) and parts[0] in _ORDERS and set(parts[1:]) <= {"id", "no", "nr", "number", "ref"}
