from itertools import permutations

import numpy as np
import pytest

from ebbwatch.models.calendar import FIRST_MONTH, MONTH_OF_DAY, day_at
from ebbwatch.models.events.check import check
from ebbwatch.models.events.kinds import Service
from ebbwatch.models.events.text import Text
from ebbwatch.models.rules import Rules
from ebbwatch.models.state.shard import Shard

TIMES = (632_000_000, 1_700_000_000, 1_720_000_000, 3_300_000_000)  # from 1990 to 2074
AS_OF = day_at(3_310_000_000, "UTC")


def rentals(times):
    columns = {"subscriber_id": Text.of(["a", "b"] * len(times)), "time": Text.of(map(str, np.repeat(times, 2)))}
    return check(Service.VOD, columns, "UTC", 4e9).events


def new_shard():
    shard = Shard(Service.VOD, Rules(max_beta=120))
    shard.close(AS_OF)
    return shard


@pytest.mark.parametrize("times", list(permutations(TIMES))[::5])
def test_months_decades_apart_are_kept_and_announced_in_any_order(times):
    at_once, one_by_one = new_shard(), new_shard()
    at_once.add(rentals(times), 0)
    told = np.concatenate([one_by_one.add(rentals([time]), 0).alerts for time in times])
    expected = sorted(MONTH_OF_DAY[day_at(time, "UTC")] - FIRST_MONTH for time in times)
    for shard in (at_once, one_by_one):
        bits = np.unpackbits(shard.history().months.view(np.uint8), axis=1, bitorder="little")
        assert [np.flatnonzero(row).tolist() for row in bits] == [expected, expected]
    assert np.where(told["retracted"], -1, 1).sum() == len(at_once.alerts()) > 0
