import random

import pytest

from ebbwatch.models.events.numbering import distinct
from ebbwatch.models.events.text import Text


@pytest.mark.parametrize(
    "words",
    [
        ["call", "sms", "recharge", "", "a", "a\0", "\0"],
        ["in", "out", "nine byte"],
        [*map(str, range(32))],
        [*map(str, range(33))],
    ],
)
def test_codes_follow_first_appearance_whether_the_words_are_few_and_short_or_not(words):
    cells = random.Random(0).choices(words, k=2000)
    codes, found = distinct(Text.of(cells))
    assert found.to_list() == list(dict.fromkeys(cells))
    assert found.take(codes).to_list() == cells
