"""What subscribers did after their triggers, as sums that add up over shards."""

from dataclasses import replace

import numpy as np

from ebbwatch.models.calendar import FIRST_DAY_OF_MONTH, MONTH_OF_DAY
from ebbwatch.models.events.kinds import IS_PURCHASE, Kind
from ebbwatch.models.state.churn import Status
from ebbwatch.models.state.shard import Shard
from ebbwatch.models.triggers.activity import days_of, is_activity
from ebbwatch.models.triggers.arms import Arm
from ebbwatch.models.triggers.options import NO_ACTION
from ebbwatch.models.triggers.records import NO_SILENCE, Occasion
from ebbwatch.models.triggers.report import ArmTally
from ebbwatch.models.triggers.sent import Sent

SUBSCRIBERS, TRIGGERS, RETURNED, SPEND = range(4)


def tallies_of(shard: Shard, sent: Sent, window_days: int) -> list[ArmTally]:
    past = sent.history()
    past = past[shard.standing(past["row"])["status"] != Status.ABSENT]
    if len(past) == 0:
        return []
    days = days_of(past["second"], shard.rules.timezone)
    is_finished = days + window_days <= shard.as_of
    # The day of sending counts only after a silence. Otherwise it may hold the event that caused the trigger.
    first_days = days + (past["silent_after"] == NO_SILENCE)
    outcomes = np.zeros((len(past), 3))
    for block in shard.blocks(np.flatnonzero(is_finished)):
        outcomes[block] = _outcomes(shard, past["row"][block], first_days[block], days[block] + window_days)

    tallies = []
    for arm, own in _by_arm(past, sent).items():
        done = own & is_finished
        subscribers = np.add.reduceat(outcomes[done], np.unique(past["row"][done], return_index=True)[1])
        vectors = np.insert(subscribers, SUBSCRIBERS, 1, axis=1)
        tallies.append(ArmTally(*arm, int((own & ~done).sum()), (vectors.T @ vectors).tolist()))
    return tallies


def with_unfinished(tallies: list[ArmTally], sent: dict[Arm, int]) -> list[ArmTally]:
    """The tallies, after so many more triggers have just been sent."""
    by_arm = {Arm(tally.rule, tally.action): tally for tally in tallies}
    for arm, count in sent.items():
        tally = by_arm.get(arm, ArmTally(*arm, 0, np.zeros((4, 4)).tolist()))
        by_arm[arm] = replace(tally, unfinished=tally.unfinished + count)
    return list(by_arm.values())


def _by_arm(past: np.ndarray, sent: Sent) -> dict[Arm, np.ndarray]:
    """Which triggers belong to each arm. Those that were stored without their rule go by their type."""
    arms = {arm: past["arm"] == key for key, arm in sent.arms.by_key().items()}
    unknown = ~np.isin(past["arm"], list(sent.arms.by_key()))
    for occasion in map(Occasion, np.unique(past["type"][unknown])):
        rule, own = f"{occasion.name.lower()} (rule not recorded)", unknown & (past["type"] == occasion)
        arms |= {Arm(rule, "any"): own & ~past["hold_out"], Arm(rule, NO_ACTION): own & past["hold_out"]}
    return {arm: own for arm, own in arms.items() if own.any()}


def _outcomes(shard: Shard, rows: np.ndarray, first_days: np.ndarray, last_days: np.ndarray) -> np.ndarray:
    """For each window of days: 1, whether its subscriber was active in it, and what they spent."""
    history = shard.history_of_ids(rows)
    owners, entries = history.owners(), history.entries
    since = shard.owned_since(rows).astype(np.int64)
    last_days = np.where(first_days < since, np.minimum(last_days, since - 1), last_days)  # a new owner is no return
    month_start = FIRST_DAY_OF_MONTH[MONTH_OF_DAY[entries["day"]]]
    low, high = ((days[owners] - month_start).clip(0, 31).astype(np.int64) for days in (first_days, last_days + 1))
    inside = entries["days"] & ((1 << high) - (1 << low)) != 0
    spent = np.nan_to_num(entries["money"]) * (IS_PURCHASE[entries["kind"]] | (entries["kind"] == Kind.REFUND))
    active, spend = (np.bincount(owners, inside * each, len(rows)) for each in (is_activity(entries), spent))
    return np.column_stack([np.ones(len(rows)), active > 0, spend])
