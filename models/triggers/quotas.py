"""Shares a rule's `max_per_day` among the shards, so that those with the most value at risk get the triggers.

Each shard bids the values of the triggers that it could send. The leader raises the quotas of the highest
bidders, and never lowers one within a day. So however late a shard hears of its quota, the limit holds.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field

MOST_BIDS = 1000
"""Of a shard, for one rule, at a time. It bids again once it has sent those that won."""


@dataclass(frozen=True)
class Bids:
    sent: int  # today
    values: list[float]  # falling


@dataclass(frozen=True)
class Demand:
    day: int
    control_position: int  # the shard knew of every approval and pause before it
    by_rule: dict[str, Bids]


@dataclass(frozen=True)
class Quotas:
    day: int = 0
    by_rule: dict[str, dict[str, int]] = field(default_factory=dict)  # and then by shard: the day's whole quota

    def on(self, day: int, rule: str) -> dict[str, int]:
        return self.by_rule.get(rule, {}) if day == self.day else {}


def shared(limit: int, quotas: Mapping[str, int], bids: Mapping[str, Bids]) -> dict[str, int]:
    """One rule's quotas by shard, raised for the highest bids that they do not cover yet.

    >>> shared(4, {"a": 1}, {"a": Bids(sent=1, values=[9, 2]), "b": Bids(sent=0, values=[7, 5, 1])})
    {'a': 2, 'b': 2}
    """
    raised = {shard: max(quotas.get(shard, 0), bids[shard].sent if shard in bids else 0) for shard in {*quotas, *bids}}
    # Below the last value of a list that was cut short, a better bid may be yet to come.
    floor = max((own.values[-1] for own in bids.values() if len(own.values) == MOST_BIDS), default=-float("inf"))
    uncovered = [(value, shard) for shard, own in bids.items() for value in own.values[raised[shard] - own.sent :]]
    for value, shard in sorted(uncovered, reverse=True)[: max(limit - sum(raised.values()), 0)]:
        raised[shard] += value >= floor
    return {shard: quota for shard, quota in sorted(raised.items()) if quota}
