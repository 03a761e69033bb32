import numpy as np
import pyarrow as pa
import pytest

from ebbwatch.models.events.check import check
from ebbwatch.models.events.kinds import Service
from ebbwatch.models.events.text import Text
from ebbwatch.models.rules import Rules
from ebbwatch.models.segments.past import lrfmp_on
from ebbwatch.models.state.lrfmp import lrfmp_to_segment, sums_of, window_start
from ebbwatch.models.state.shard import Shard


@pytest.mark.parametrize("window_days", [None, 40])
def test_values_on_earlier_days_equal_those_from_the_history_in_any_order_of_arrival(window_days):
    random = np.random.default_rng(0)
    days = np.sort(random.integers(20_000, 20_200, 600))
    random.shuffle(days[:60])
    columns = {
        "subscriber_id": random.integers(30, size=600),
        "time": days * 86_400,
        "event_id": random.integers(150, size=600),
        "kind": random.choice(["recharge", "call"], 600),
        "amount": random.integers(9, size=600),
    }
    texts = {name: Text.from_arrow(pa.array(values.astype(str))) for name, values in columns.items()}
    shard = Shard(Service.PREPAID, Rules(window_days=window_days))
    shard.add(check(Service.PREPAID, texts, "UTC", 2e9).events, 0)
    asked = [19_000, 20_050, 20_150]
    for day, values in zip(asked, lrfmp_on(shard, asked, np.copy), strict=True):
        np.testing.assert_array_equal(
            values, lrfmp_to_segment(sums_of(shard.history(), window_start(day, window_days), day), day)
        )
    assert values[:, 2].sum() > 30
