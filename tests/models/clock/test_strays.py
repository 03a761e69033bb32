import numpy as np
import pytest

from ebbwatch.models.clock.strays import last_real_day


@pytest.mark.parametrize(
    ("counts", "expected"),
    [
        ({}, -1),
        ({5: 1}, 5),
        ({5: 1000, 36: 1}, 36),
        ({5: 1000, 37: 1}, 5),
        ({5: 999, 37: 1}, 37),
        ({5: 5000, 100: 1, 101: 1, 300: 1}, 5),
        ({5: 2000, 100: 2, 300: 1}, 100),
    ],
)
def test_only_rare_and_distant_days_are_strays(counts, expected):
    by_day = np.zeros(400, dtype=np.int32)
    by_day[list(counts)] = list(counts.values())
    assert last_real_day(by_day) == expected
