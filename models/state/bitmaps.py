"""Every subscriber's months with usage."""

import numpy as np

from ebbwatch.models.arrays import grown
from ebbwatch.models.calendar import FIRST_MONTH, MONTH_OF_DAY
from ebbwatch.models.state.history import MONTH_WORDS
from ebbwatch.models.state.months import ROW_OF_BIT, flip


class MonthBitmaps:
    """Keeps only the run of 64-month words that anyone has used, which is one or two of the sixteen.

    Indexing by rows gives or sets whole bitmaps, as `History.months` has them.

    >>> bitmaps = MonthBitmaps()
    >>> bitmaps.cover(2), bitmaps.make_room(20_000), bitmaps.words.shape[1], bitmaps[np.arange(2)].shape
    (None, True, 1, (2, 16))
    """

    def __init__(self) -> None:
        self.words = np.zeros((0, 1), np.uint64)  # by row
        self._kept, self._rows = slice(0, 1), 0

    @property
    def first_month(self) -> int:
        return FIRST_MONTH + 64 * self._kept.start

    @property
    def span(self) -> tuple[int, int]:
        """The first month of `words`, and how many they have."""
        return self.first_month, 64 * self.words.shape[1]

    def __getitem__(self, rows: np.ndarray) -> np.ndarray:
        bitmaps = np.zeros((len(rows), MONTH_WORDS), np.uint64)
        bitmaps[:, self._kept] = self.words.take(rows, axis=0)
        return bitmaps

    def __setitem__(self, rows: np.ndarray, bitmaps: np.ndarray) -> None:
        self.words[rows] = bitmaps[:, self._kept]

    def without(self, rows: np.ndarray, bits: np.ndarray) -> np.ndarray:
        """`words` of these rising rows, as they were before these `month_bit`s of theirs were set."""
        words, owners = self.words[rows], bits >> ROW_OF_BIT
        months = bits - (owners << ROW_OF_BIT) - 64 * self._kept.start
        flip(words, rows.searchsorted(owners) * (64 * words.shape[1]) + months)
        return words

    def cover(self, rows: int) -> None:
        self.words, self._rows = grown(self.words, rows), rows

    def make_room(self, day: int) -> bool:
        """For usage on that day. False if there was room already."""
        word, old, words = (int(MONTH_OF_DAY[day]) - FIRST_MONTH) // 64, self._kept, self.words[: self._rows]
        if old.start <= word < old.stop:
            return False
        if words.any():
            self._kept = slice(min(old.start, word), max(old.stop, word + 1))
            self.words = np.pad(words, [(0, 0), (old.start - self._kept.start, self._kept.stop - old.stop)])
        else:
            self._kept, self.words = slice(word, word + 1), np.zeros((self._rows, 1), np.uint64)
        return True
