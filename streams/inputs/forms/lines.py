"""A file's lines, a window at a time."""

from collections.abc import Iterator

import numpy as np

from ebbwatch.models.events.text import Text
from ebbwatch.streams.inputs.forms.stored import Stored, Window, windows

_LF, _CR = 10, 13


def lines_of(stored: Stored, skip: int, line: int) -> Iterator[tuple[Window, Text, np.ndarray]]:
    """Lines without their ends, and their numbers from `line` on."""
    for window in windows(stored, skip):
        window.used, data = window.whole_lines(), window.data
        ends = np.flatnonzero(data[: window.used] <= _CR)
        ends = ends[(data[ends] == _LF) | ((data[ends] == _CR) & (data[ends + 1] != _LF))]
        if len(ends):
            starts = np.concatenate([[0], ends[:-1] + 1])
            ends -= (ends > starts) & (data[ends - 1] == _CR)
            yield window, Text(data, starts, ends), np.arange(line, line + len(ends))
            line += len(ends)
