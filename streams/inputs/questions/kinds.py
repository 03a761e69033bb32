"""Usage whose kind is not stated, or is stated in the operator's own words."""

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
from ebbwatch.streams.inputs.questions.question import Answer, Question, answer, sql_column
from ebbwatch.streams.inputs.questions.watch import Watch
from ebbwatch.streams.inputs.spelling.cells import listed, shown

_MOST_WORDS = 50
_MOST_FILES_NAMED = 10


def kind_options(given: Iterable[str]) -> list[tuple[str, str]]:
    """A `--kind` for each word that needs one. A word that says nothing known is taken for a call."""
    unknown = {word.strip().lower(): word for word in given if word.strip().lower() not in KIND_WORDS}
    return [("kind", f"{word}={words.kind_of(word) or 'call'}") for word in unknown.values()]


class OwnKinds(Watch):
    """A row of an unknown kind is rejected. But where the word is plainly a kind, the result would be wrong."""

    def __init__(self) -> None:
        self._files: dict[str, str] = {}  # the first that holds each word

    def begin(self, layout: Layout) -> list[str]:
        self._file = layout.table.name
        return []

    def see(self, chunk: Chunk) -> None:
        if len(self._files) < _MOST_WORDS and (unknown := chunk.causes == Cause.BAD_KIND).any():
            codes, spellings = coded(text_in(chunk.cells, "kind"))
            for word in spellings.take(np.unique(codes[unknown])[:_MOST_WORDS]).to_list():
                self._files.setdefault(word, self._file)

    def settle(self) -> None:
        if known := [word for word in self._files if words.kind_of(word) or words.received(word)]:
            problem = f"{self._files[known[0]]}: the kind is unknown in rows of {listed(known, 10)}"
            raise Question(problem, Answer("read them so", kind_options(known)))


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
    if any(words.kind_of(cell) for header in layout.unread for cell in set(layout.table.sampled(header))):
        return False  # that column is the kind, and raises its own doubt
    return _is_named_so(layout) or (layout.has("amount") and stem(layout.columns["amount"]) not in ("charge", "cost"))


def _is_named_so(layout: Layout) -> bool:
    return "recharge_amount" not in layout.columns and names_recharges(layout.path.name if layout.path else "")


def _has_credits(cells: Mapping[str, object], good: np.ndarray) -> bool:
    return any((np.asarray(cells[field])[good] > 0).any() for field in ("amount", "recharge_amount") if field in cells)
