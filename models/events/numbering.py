"""Gives each distinct string a number, in order of first appearance."""

import numpy as np

from ebbwatch.models.arrays import grown
from ebbwatch.models.compiled import inlined, kernel, prefetch
from ebbwatch.models.events.text import U64, Text, copy_span, mix, word_at

_AHEAD = 24
_LOW = U64(0xFFFFFFFF)
_FEW, _FEW_SLOTS = 32, 256


class Numbering:
    """An open-addressing hash table over strings. A slot holds half of the hash and the number plus one;
    the text itself decides a match.

    >>> names = Numbering()
    >>> names.number(Text.of(["7", "007", "7"])).tolist()
    [0, 1, 0]
    >>> names.find(Text.of(["007", "8"])).tolist()
    [1, -1]
    """

    def __init__(self) -> None:
        self._count = 0
        self._data = np.zeros(1024, np.uint8)
        self._offsets = np.zeros(129, np.int64)
        self._slots = np.zeros(256, U64)

    def __len__(self) -> int:
        return self._count

    @property
    def strings(self) -> Text:
        return Text(self._data, self._offsets[: self._count], self._offsets[1 : self._count + 1])

    def number(self, text: Text) -> np.ndarray:
        """The number of each string; new strings take the next ones."""
        return self._look_up(text, len(self._slots) // 2)

    def find(self, text: Text) -> np.ndarray:
        """The number of each string, or -1."""
        return self._look_up(text, -1)

    def _look_up(self, text: Text, room: int) -> np.ndarray:
        numbers, hashes, done = np.empty(len(text), np.int32), text.hashes(), 0
        _guess(self._slots, hashes, numbers)
        while True:
            table = (self._slots, self._data, self._offsets)
            done, self._count = _look_up(*table, self._count, room, *text.spans, hashes, numbers, done)
            if done == len(text):
                return numbers
            self._data = grown(self._data, self._offsets[self._count] + len(text[done]) + 8)
            if self._count == room:
                room *= 2
                self._offsets = grown(self._offsets, room + 1)
                old, self._slots = self._slots, np.zeros(2 * room, U64)
                _spread(old, self._slots)


def distinct(text: Text) -> tuple[np.ndarray, Text]:
    """Codes, and the distinct strings that they index."""
    numbering, codes, firsts = Numbering(), np.empty(len(text), np.int32), np.empty(_FEW, np.int64)
    if (count := _code_few_words(*text.spans, np.zeros((_FEW_SLOTS, 3), U64), firsts, codes)) < 0:
        return numbering.number(text), numbering.strings
    numbering.number(text.take(firsts[:count]))
    return codes, numbering.strings


@inlined
def _home(slots: np.ndarray, hashed: np.uint64) -> int:
    return np.int64(((hashed >> U64(32)) * U64(len(slots))) >> U64(32))  # type: ignore[return-value]


@inlined
def _equal(data: np.ndarray, start: int, end: int, known: np.ndarray, first: int, last: int) -> bool:
    if end - start != last - first:
        return False
    while word_at(data, start, end) == word_at(known, first, last):
        start, first = start + 8, first + 8
        if start >= end:
            return True
    return False


@kernel
def _guess(slots: np.ndarray, hashes: np.ndarray, numbers: np.ndarray) -> None:
    """The first number under each half hash, or -1. With it, the text to compare can be fetched early."""
    for i in range(len(hashes)):
        prefetch(slots, _home(slots, hashes[min(i + _AHEAD, len(hashes) - 1)]))
        place = _home(slots, hashes[i])
        while (slots[place] ^ hashes[i]) > _LOW and slots[place] != 0:
            place = (place + 1) & (len(slots) - 1)
        numbers[i] = np.int64(slots[place] & _LOW) - 1


@kernel
def _look_up(
    slots: np.ndarray,
    known: np.ndarray,
    offsets: np.ndarray,
    count: int,
    room: int,
    data: np.ndarray,
    starts: np.ndarray,
    ends: np.ndarray,
    hashes: np.ndarray,
    numbers: np.ndarray,
    done: int,
) -> tuple[int, int]:
    """Corrects the guesses. Stops early where a new string does not fit; with no `room` at all, it adds nothing."""
    for i in range(done, len(starts)):
        if count > 4096 and i + 2 * _AHEAD < len(starts):
            far, near = numbers[i + 2 * _AHEAD], max(numbers[i + _AHEAD], 0)
            prefetch(offsets, far)
            prefetch(offsets, far + 1)  # both ends, which may lie in two cache lines
            prefetch(known, offsets[near])
            prefetch(known, offsets[near + 1] + 7)
            prefetch(slots, _home(slots, hashes[i + _AHEAD]) * (numbers[i + _AHEAD] < 0))
        guess = np.int64(numbers[i])
        if guess >= 0 and _equal(data, starts[i], ends[i], known, offsets[guess], offsets[guess + 1]):
            continue
        place, number = _home(slots, hashes[i]), -1
        while slots[place] != 0:
            if (slots[place] ^ hashes[i]) <= _LOW:
                other = int(np.int64(slots[place] & _LOW)) - 1
                if _equal(data, starts[i], ends[i], known, offsets[other], offsets[other + 1]):
                    number = other
                    break
            place = (place + 1) & (len(slots) - 1)
        if number < 0 and room >= 0:
            if count == room or offsets[count] + ends[i] - starts[i] + 8 > len(known):
                return i, count
            offsets[count + 1] = copy_span(data, starts[i], ends[i], known, offsets[count])
            slots[place] = (hashes[i] & ~_LOW) | U64(count + 1)
            number = count
            count += 1
        numbers[i] = number
    return len(starts), count


@kernel
def _spread(old: np.ndarray, slots: np.ndarray) -> None:
    for i in range(len(old)):
        if old[i] != 0:
            place = _home(slots, old[i])
            while slots[place] != 0:
                place = (place + 1) & (len(slots) - 1)
            slots[place] = old[i]


@kernel
def _code_few_words(
    data: np.ndarray, starts: np.ndarray, ends: np.ndarray, slots: np.ndarray, firsts: np.ndarray, codes: np.ndarray
) -> int:
    """Codes a column such as `kind` in one pass, and notes where each word first stands. Returns how many words
    there are, or -1 if they are too many or one is over 8 bytes. A slot holds a word, its size plus one, and its code.
    """
    count = 0
    for i in range(len(codes)):
        if ends[i] - starts[i] > 8:
            return -1
        size = U64(ends[i] - starts[i] + 1)
        word = word_at(data, starts[i], ends[i]) if size > 1 else U64(0)
        place = mix(word) % U64(_FEW_SLOTS)
        while slots[place, 0] != word or slots[place, 1] != size:
            if slots[place, 1] != 0:
                place = (place + U64(1)) % U64(_FEW_SLOTS)
            elif count == len(firsts):
                return -1
            else:
                slots[place, 0], slots[place, 1], slots[place, 2], firsts[count] = word, size, count, i
                count += 1
        codes[i] = slots[place, 2]
    return count
