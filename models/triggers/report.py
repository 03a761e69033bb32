"""What a shard tells the others, and the commands, about its triggers."""

from dataclasses import dataclass, field
from typing import Annotated

from pydantic import Field

from ebbwatch.models.triggers.quotas import Demand

Sizes = dict[str, int]
"""Numbers of triggers, by the day of their wave."""


@dataclass(frozen=True)
class Revealed:
    count: int
    latest: int  # the Unix time at which the last of them was revealed


@dataclass(frozen=True)
class Review:
    """A person's decision on one day's revealed silences. It covers those revealed up to a Unix time."""

    through: int
    approved: bool


@dataclass(frozen=True)
class ArmTally:
    rule: str
    action: str
    unfinished: int  # triggers whose window is still open; they are in no sum
    products: list[list[float]]
    """Each subscriber is a vector: 1, their triggers, their returns and their spend. This is the sum of the
    vectors' outer products, which holds every total and all that their variances need."""


@dataclass(frozen=True)
class TriggerReport:
    # How current it is, as offsets of the control topic
    broadcast_offset: Annotated[int, Field(alias="orders")]  # the last close or model that the shard had applied
    read_through: int  # the shard has read every load that ended before this
    # For the brake
    ready: Sizes
    sent: Sizes  # of the latest waves
    past_alerts: list[int]
    subscribers: int
    floor: int
    # For people
    pending: int
    hold_out: float
    groups: dict[str, dict[str, int]] = field(default_factory=dict)
    revealed: dict[str, Revealed] = field(default_factory=dict)  # by day: those that need approval
    cooling_down: int = 0
    total: int = 0  # ever sent
    expired: int = 0
    tallies: list[ArmTally] = field(default_factory=list)
    unknown_columns: list[str] | None = None  # that a rule's condition reads; None if the shard is empty
    # For `status`: the shard has acted on every decision before this control offset. None in an earlier release's.
    judged_at: int | None = None
    # For the leader; None if no rule has a daily limit, or while the shard cannot tell
    demand: Demand | None = None
