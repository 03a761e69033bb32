"""Ids for rows that have none: from a row's content, and its place among equal rows.

Loaded ids outlive a release, so nothing here may change what it computes. Content is taken after
reading, so that it is the same however a file was saved, and in any time zone.
"""

from bisect import bisect_right

import numpy as np

from ebbwatch.models.arrays import grown
from ebbwatch.models.compiled import kernel
from ebbwatch.models.errors import InputError
from ebbwatch.models.events.numbering import Numbering
from ebbwatch.models.events.text import U64, Text, mix
from ebbwatch.models.events.times import read_times
from ebbwatch.streams.inputs.chunk import Chunk
from ebbwatch.streams.inputs.layout import CARRIED


class DerivedIds:
    """`files` says what equal rows in two files are; if it is None, they stop the command."""

    def __init__(self, files: str | None) -> None:
        self._files = files
        self._names: list[str] = []
        self._firsts: list[int] = []  # how many distinct rows came before each file
        self._forget()

    def _forget(self) -> None:
        self._contents, self._counts = Numbering(), np.zeros(1024, np.uint32)

    def begin(self, name: str) -> None:
        if self._files == "overlapping":
            self._forget()
        self._names.append(name)
        self._firsts.append(len(self._contents))

    def fill(self, chunk: Chunk) -> None:
        ids = chunk.events.records["id"]
        rows = np.flatnonzero(ids == 0)
        if not len(rows):
            return
        contents = _contents(chunk)[rows]
        numbers = self._contents.number(Text.from_sizes(contents.view(np.uint8), np.full(len(rows), 8)))
        if self._files is None and (earlier := numbers < self._firsts[-1]).any():
            at = earlier.argmax()
            raise self._question(chunk.lines[rows[at]], numbers[at])
        self._counts = grown(self._counts, len(self._contents))
        _mix_in_places(contents, numbers, self._counts)
        ids[rows] = contents

    def _question(self, line: int, number: int) -> InputError:
        other = self._names[bisect_right(self._firsts, number) - 1]
        return InputError(
            f"{self._names[-1]}, line {line}: an equal row is in {other}, and neither has an event_id. Give "
            "--files parts if such rows are different events, or --files overlapping if they are the same."
        )


def _contents(chunk: Chunk) -> np.ndarray:
    events, times = chunk.events, chunk.text("time")
    assert times is not None
    records = events.records
    parts = [
        read_times(times, "UTC")[0].view(U64),
        np.nan_to_num(records["money"], nan=-1.0).view(U64),
        records["quantity"].astype(np.float64).view(U64),
        records["kind"].astype(U64) << U64(1) | records["used"],
        *(
            text.hashes() if (text := chunk.text(field)) else np.zeros(len(events), U64)
            for field in ("own_genres", *CARRIED)
        ),
    ]
    contents = events.subscribers.hashes()
    for part in parts:
        _mix_in(contents, part)
    return contents


@kernel
def _mix_in(contents: np.ndarray, part: np.ndarray) -> None:
    for i in range(len(contents)):
        contents[i] = mix(mix(contents[i]) + part[i])


@kernel
def _mix_in_places(contents: np.ndarray, numbers: np.ndarray, counts: np.ndarray) -> None:
    for i in range(len(contents)):
        counts[numbers[i]] += 1
        contents[i] = max(mix(mix(contents[i]) + U64(counts[numbers[i]])), U64(1))
