"""A copy of a shard as it stood on an earlier day."""

from ebbwatch.models.calendar import LAST_DAY
from ebbwatch.models.state.lrfmp import sums_of, window_start
from ebbwatch.models.state.shard import Shard


def rewound(shard: Shard, day: int) -> Shard:
    """Without the events after `day`. A sealed month's total goes whole if any of it is later."""
    meta, (names, sizes, entries, *_, retracted) = shard.snapshot()
    history = shard.history().until(day)
    sums = sums_of(history, window_start(day, shard.rules.window_days), LAST_DAY)
    arrays = [names, sizes, entries.compress(entries["day"] <= day), sums, history.months, retracted]
    return Shard.restore(shard.service, shard.rules, meta | {"as_of": day, "arrivals": []}, arrays)
