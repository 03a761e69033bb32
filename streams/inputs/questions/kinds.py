"""Rows whose kind is not stated, or is stated in the operator's own words."""

from collections.abc import Iterable, Mapping
from os.path import commonpath
from pathlib import Path

import numpy as np

from ebbwatch.models.events.causes import Cause
from ebbwatch.models.events.check import KIND_WORDS
from ebbwatch.models.events.deferred import coded
from ebbwatch.models.events.kinds import Service
from ebbwatch.streams.inputs.chunk import Chunk
from ebbwatch.streams.inputs.forms.table import text_in
from ebbwatch.streams.inputs.headers import names_recharges, stem
from ebbwatch.streams.inputs.layout import Layout
from ebbwatch.streams.inputs.questions import words
from ebbwatch.streams.inputs.questions.question import Answer, Question, answer, sql_column, sql_text
from ebbwatch.streams.inputs.questions.watch import Watch
from ebbwatch.streams.inputs.spelling.cells import listed, shown

_MOST_WORDS = 50
_MOST_FILES_NAMED = 10
_CREDITS = ("airtime", "credit", "creditadded", "total")  # headers of what may be a top-up's value


def kind_options(given: Iterable[str]) -> list[tuple[str, str]]:
    """A `--kind` for each word that needs one. A word that says nothing known is taken for a call."""
    unknown = {word.strip().lower(): word for word in given if word.strip().lower() not in KIND_WORDS}
    return [("kind", f"{word}={words.kind_of(word) or 'call'}") for word in unknown.values()]


class _UnknownWords(Watch):
    """Gathers the words in `field` for which rows are rejected with `cause`."""

    field: str
    cause: Cause

    def __init__(self) -> None:
        self._found: dict[str, Layout] = {}  # the first file that holds each word
        self._has_good_rows = False

    def begin(self, layout: Layout) -> list[str]:
        self._layout = layout
        return []

    def see(self, chunk: Chunk) -> None:
        self._has_good_rows = self._has_good_rows or not chunk.causes.all()
        if len(self._found) < _MOST_WORDS and (unknown := chunk.causes == self.cause).any():
            codes, spellings = coded(text_in(chunk.cells, self.field))
            for word in spellings.take(np.unique(codes[unknown])[:_MOST_WORDS]).to_list():
                self._found.setdefault(word, self._layout)

    def _problem(self, known: list[str]) -> str:
        return f"{self._found[known[0]].table.name}: the {self.field} is unknown in rows of {listed(known, 10)}"


class OwnKinds(_UnknownWords):
    """Where a word is plainly a kind, a result without its rows would be wrong."""

    field, cause = "kind", Cause.BAD_KIND

    def settle(self) -> None:
        if known := [word for word in self._found if words.kind_of(word) or words.received(word)]:
            options = kind_options(known)
            if not self._has_good_rows and {*map(words.kind_of, known)} == {"recharge"}:  # the rest are ways to pay
                options = [("kind", f"{word}=recharge") for word in self._found]
            raise Question(self._problem(known), Answer("read them so", options))


class OwnStatuses(_UnknownWords):
    """The same for the statuses of accounts. A status such as `active` changes nothing."""

    field, cause = "status", Cause.BAD_STATUS

    def settle(self) -> None:
        known = [word for word in self._found if words.account_status(word) is not None]
        if not known or (header := self._found[known[0]].columns["status"]) in self._found[known[0]].table.computed:
            return
        cases = (f"WHEN {sql_text(word)} THEN {sql_text(words.account_status(word) or '')}" for word in known)
        status = f"status=CASE {sql_column(header)} {' '.join(cases)} ELSE {sql_column(header)} END"
        raise Question(self._problem(known), answer("set", status, "read them so"))


class TopUps(Watch):
    """Money with no kind and no measure of usage may be top-ups. As usage, those would hide a silence."""

    def __init__(self, layouts: list[Layout]) -> None:
        self._layouts = layouts
        self._doubtful: dict[str, Layout] = {}

    def begin(self, layout: Layout) -> list[str]:
        self._layout = layout if _may_be_top_ups(layout) else None
        return []

    def see(self, chunk: Chunk) -> None:
        if (layout := self._layout) and (_is_named_so(layout) or _has_credits(chunk.cells, chunk.causes == 0)):
            self._doubtful[layout.table.name] = layout

    def settle(self) -> None:
        for name, layout in self._doubtful.items():
            if header := layout.columns.get("recharge_amount"):
                kind = f"kind=CASE WHEN {sql_column(header)} > 0 THEN 'recharge' ELSE 'call' END"
                problem = f"{name}: has {shown(header)} beside usage, and no kind to tell them apart"
                raise Question(problem, answer("set", kind, "a row with that amount is a top-up"))
            raise Question(f"{name}: has no kind, so its rows may be top-ups or usage", *self._answers(layout))

    def _answers(self, layout: Layout) -> list[Answer]:
        alike = [other for other in self._doubtful.values() if other.table.headers == layout.table.headers]
        paths = [other.path for other in alike if other.path]
        if len(paths) > _MOST_FILES_NAMED and len({path.is_absolute() for path in paths}) == 1:
            folder = Path(commonpath(paths))
            inside = [other for other in self._layouts if other.path and other.path.is_relative_to(folder)]
            paths = [folder] if len(inside) == len(paths) else paths
        top_ups = Answer("top-ups", [("recharges", str(path)) for path in paths])
        if not paths or (len(paths) > 1 and len(alike) == len(self._layouts)):
            top_ups = answer("set", "kind='recharge'", "top-ups")
        kinds = dict.fromkeys(other.columns["kind"] for other in self._layouts if other.has("kind"))
        return [top_ups, Answer("usage", [("column", f"kind={header}") for header in (*kinds, "")])]


def _may_be_top_ups(layout: Layout) -> bool:
    if layout.service is not Service.PREPAID or layout.monthly or layout.recharges or not layout.lacks("kind"):
        return False
    if "recharge_amount" in layout.columns:
        return True
    if any(map(layout.has, ("quantity", "duration", "bytes", "direction"))):
        return False
    if any(2 * sum(map(words.names_a_kind, cells)) > len(cells) for cells in map(layout.table.sampled, layout.unread)):
        return False  # that column is the kind, and raises its own doubt
    return _is_named_so(layout) or (layout.has("amount") and stem(layout.columns["amount"]) not in ("charge", "cost"))


def _is_named_so(layout: Layout) -> bool:
    names = [*layout.table.headers, layout.path.name if layout.path else ""]
    has_credit = any(stem(header) in _CREDITS for header in layout.unread)
    return "recharge_amount" not in layout.columns and (any(map(names_recharges, names)) or has_credit)


def _has_credits(cells: Mapping[str, object], good: np.ndarray) -> bool:
    return any((np.asarray(cells[field])[good] > 0).any() for field in ("amount", "recharge_amount") if field in cells)
