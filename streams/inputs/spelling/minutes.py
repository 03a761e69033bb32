"""Sets the minutes and seconds of times aside. What is left repeats, so there is little to respell."""

import numpy as np
import polars as pl

from ebbwatch.models.compiled import inlined, kernel, load_byte
from ebbwatch.models.events.numbers import digit_at
from ebbwatch.models.events.text import Text

_STAND_INS = np.frombuffer(b"5857", np.uint8)
_STAND_INS_IN_ISO = r"^\d{4}-\d\d-\d\dT\d\d:58:(?:57|00)"
_PLACES_IN_ISO = (14, 15, 17, 18)
_COLON, _POINT, _COMMA, _ZERO = b":.,0"


class Minutes:
    """`hours` are the times with stand-ins. Where these land in ISO 8601 shows whether the right digits were taken.

    >>> minutes = Minutes(Text.of(["1.2.2024 9:05:33.25", "1.2.2024 9:41 pm", "1.2.2024"]))
    >>> minutes.hours.to_list(), minutes.taken.tolist()
    (['1.2.2024 9:58:57.00', '1.2.2024 9:58 pm', '1.2.2024'], [True, True, False])
    """

    def __init__(self, times: Text) -> None:
        data, self._digits = times.joined(), np.zeros((len(times), len(_STAND_INS)), np.uint8)
        self.hours = Text.from_sizes(data, times.sizes())
        _exchange(data, self.hours.starts, self.hours.ends, self._digits)
        self.taken = self._digits[:, 0] != 0

    def put_back(self, iso: pl.Series, codes: np.ndarray) -> tuple[Text, np.ndarray]:
        """Given `hours` as `iso[codes]`: the times in ISO 8601, and the rows for which that has failed."""
        fits = iso.str.contains(_STAND_INS_IN_ISO).to_numpy().take(codes)
        spelled = Text.from_series(iso).take(codes)
        data, rows = spelled.joined(), np.flatnonzero(self.taken & fits)
        times = Text.from_sizes(data, spelled.sizes())
        for digits, place in zip(self._digits[rows].T, _PLACES_IN_ISO, strict=True):
            data[times.starts[rows] + place] = digits
        return times, np.flatnonzero(self.taken & ~fits)


@inlined
def _pair_follows(data: np.ndarray, at: int, end: int) -> bool:
    """Whether there is a colon at `at`, and then two digits."""
    return digit_at(data, at + 2, end) >= 0 and load_byte(data, at) == _COLON and digit_at(data, at + 1, end) >= 0


@kernel
def _exchange(data: np.ndarray, starts: np.ndarray, ends: np.ndarray, digits: np.ndarray) -> None:
    """Takes `:MM` or `:MM:SS` from the end of the first run of such pairs, and zeroes its fraction."""
    for row in range(len(starts)):
        at, end = starts[row], ends[row]
        while at < end and not _pair_follows(data, at, end):
            at += 1
        while _pair_follows(data, at + 3, end) and _pair_follows(data, at + 6, end):
            at += 3
        pairs = 0
        while pairs < 2 and _pair_follows(data, at, end):
            for place in range(2):
                digits[row, 2 * pairs + place] = data[at + 1 + place]
                data[at + 1 + place] = _STAND_INS[2 * pairs + place]
            at, pairs = at + 3, pairs + 1
        if pairs == 1:
            digits[row, 2] = digits[row, 3] = _ZERO
        elif at < end and load_byte(data, at) in (_POINT, _COMMA):
            while digit_at(data, at + 1, end) >= 0:
                data[at + 1], at = _ZERO, at + 1
