"""What is known of a column that no field reads."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field

import numpy as np

from ebbwatch.models.events.deferred import coded
from ebbwatch.streams.inputs.chunk import Chunk
from ebbwatch.streams.inputs.layout import Layout
from ebbwatch.streams.inputs.questions.question import Answer, Question, answer, sql_one_of
from ebbwatch.streams.inputs.spelling.cells import listed, shown

_MOST_WORDS = 200


@dataclass
class Column:
    """The words under one header, in all the files that have it."""

    header: str
    layout: Layout  # of the first such file
    seen: Counter[str] = field(default_factory=Counter)
    counted: Counter[str] = field(default_factory=Counter)  # in the rows that count as a purchase or as usage
    elsewhere: set[str] = field(default_factory=set)  # harmless words in the first rows of any service's files

    def add(self, chunk: Chunk) -> None:
        codes, spellings = coded(chunk.column(self.header))
        for tally, rows in ((self.seen, chunk.causes == 0), (self.counted, chunk.counted())):
            counts = np.bincount(codes[rows], minlength=len(spellings))
            used = np.flatnonzero(counts)
            used = used[(np.arange(len(used)) < _MOST_WORDS) | (spellings.sizes()[used] == 0)]
            for word, count in zip(spellings.take(used).to_list(), counts[used].tolist(), strict=True):
                if word in tally or not word or len(tally) < _MOST_WORDS:
                    tally[word] += count

    def question(self, doubtful: Iterable[str], cause: str, *answers: Answer) -> Question:
        held = f"{self.layout.table.name}: the column {shown(self.header)} holds {listed([*doubtful], 6)}"
        return Question(f"{held}, {cause}", *answers, answer("ignore", self.header, "it does not matter"))

    def keeping(self, kept: Iterable[str]) -> Answer:
        return answer("where", sql_one_of(self.header, kept), "count only these rows")
