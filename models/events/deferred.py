"""Columns that came as something quicker than text. They are spelled out only for a reader that needs text."""

from collections.abc import Callable
from typing import Any

import numpy as np

from ebbwatch.models.events.numbering import distinct
from ebbwatch.models.events.text import Text


class _Deferred(Text):
    def __init__(self, numbers: np.ndarray, spell: Callable[[np.ndarray], Text]) -> None:
        self.numbers, self._spell = numbers, spell

    def __len__(self) -> int:
        return len(self.numbers)

    def __getattr__(self, name: str) -> Any:
        """Python asks here only while the spans are not set."""
        if name in Text.__slots__:
            super().__init__(*self._spell(self.numbers).spans)
        return object.__getattribute__(self, name)


class Coded(_Deferred):
    """`numbers` index `words`, which may repeat or go unused.

    >>> Coded(np.array([1, 1, 0]), Text.of(["sms", "call"])).to_list()
    ['call', 'call', 'sms']
    """

    def __init__(self, numbers: np.ndarray, words: Text) -> None:
        super().__init__(numbers, words.take)
        self.words = words

    def take(self, indices: np.ndarray | slice) -> "Coded":
        return Coded(self.numbers[indices], self.words)


class Reals(_Deferred):
    """`numbers` are floats, with NaN for an absent one."""


class Instants(_Deferred):
    """`numbers` are seconds from 1970: by the operator's clock if `local`, and else Unix time."""

    def __init__(self, numbers: np.ndarray, local: bool, spell: Callable[[np.ndarray], Text]) -> None:
        super().__init__(numbers, spell)
        self.local = local


def coded(text: Text) -> tuple[np.ndarray, Text]:
    """Codes, and the words that they index."""
    return (text.numbers, text.words) if isinstance(text, Coded) else distinct(text)
