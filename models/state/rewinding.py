"""A copy of a shard as it stood on an earlier day."""

from ebbwatch.models.state.entries import COUNTS, MARKS
from ebbwatch.models.state.shard import Shard


def rewound(shard: Shard, day: int) -> Shard:
    """Without the events after `day`, but with all corrections. A sealed month's total goes if any of it is later."""
    entries = shard.log.kept
    return shard.copy(shard.rules, day, (entries["day"] <= day) & (entries["flags"] & (COUNTS | MARKS) != 0))
