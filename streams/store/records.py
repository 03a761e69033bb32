"""The values of the control and progress topics. `folders.py` says under which keys they stand.

A field with a default may be added freely: older values lack it, and unknown fields are ignored.
"""

from dataclasses import dataclass, field
from typing import Annotated, Any

from pydantic import BeforeValidator, Field

from ebbwatch.models.clock.day_counts import DayCounts
from ebbwatch.models.clock.regulars import Months
from ebbwatch.models.engine.checkpoint import BroadcastOffset
from ebbwatch.models.rules import Rules
from ebbwatch.models.triggers.report import TriggerReport

StoredModel = dict[str, Any]
"""What a model's `to_dict` gives. It has a format version of its own."""


@dataclass(frozen=True)
class Manifest:
    """What was fixed when the namespace was made."""

    made: float  # Unix time
    partitions: int
    inputs: dict[str, list[str]]  # topics, by service
    starts: dict[str, int]  # by input partition: its first offset at that time


@dataclass(frozen=True)
class FixedRules:
    """What the first worker fixed."""

    rules: Rules
    shards: Annotated[int, Field(alias="partitions")]


@dataclass(frozen=True)
class RegisteredTopic:
    id: str  # Kafka's; empty before Kafka 2.8
    times_lost: int = 0
    start: int = 0  # of the ledger: the records before this offset are known to be lost


@dataclass(frozen=True)
class Close:
    """Tells the shards that a day is complete. Each applies it once it has read up to its routed end."""

    day: int
    routed_ends: Annotated[list[int], Field(alias="after")]  # by shard
    at: float  # Unix time


@dataclass(frozen=True)
class RegularsQuery:
    """Asks the shards to count their silent regulars. Each answers once it has read up to its routed end."""

    id: str
    months: Months
    routed_ends: list[int]  # by shard
    broadcast_offset: int


@dataclass(frozen=True)
class RunningLoad:
    files: list[str]
    alive: float  # the Unix time of its last heartbeat
    load: int = 0  # its id. A replay and the simulator hold the clock without one


@dataclass(frozen=True)
class PastLoad:
    files: list[str]
    rows: dict[str, int]  # by service, and of accounts
    closed: dict[str, int]  # by service: its as-of day before the load
    continues: int = 0  # the interrupted load of the same files, if there was one
    finished: bool = False


@dataclass(frozen=True)
class TrainingOutcome:
    text: str  # for people
    month: int | None  # workers do not train again until a later month closes
    events: int | None  # how many there were, if too few for a model


@dataclass(frozen=True)
class IntakeProgress:
    offset: int  # the next to read
    produced: Annotated[DayCounts, Field(alias="tally")]  # the events that belong to no load
    rejected: dict[str, int]  # by cause
    skipped: int = 0


@dataclass(frozen=True)
class Rejections:
    """The records of an input partition that lie past its committed offset, and are dead letters already."""

    steps: list[int]  # from each one's offset to the next one's
    causes: list[int]


@dataclass(frozen=True)
class ErasureProgress:
    trimmed_offset: int = -1  # in the control topic: no record older than the erasures up to it can still be read
    roll_at: list[float] = field(default_factory=list)  # Unix times at which to free the broker's disk of them


@dataclass(frozen=True)
class ShardProgress:
    offset: int  # the next routed offset to read
    broadcast_offset: BroadcastOffset
    as_of: int
    subscribers: int
    kept_events: int
    duplicates: int
    unscored: bool  # some risk scores are out of date
    triggering: bool  # triggers may be about to go
    triggers: Annotated[TriggerReport | None, BeforeValidator(lambda stored: stored or None)]  # none was once `{}`
    loads: dict[str, list[int]] = field(default_factory=dict)  # this and the next are the checkpoint's
    refused: dict[str, int] = field(default_factory=dict)
    erasure: ErasureProgress = field(default_factory=ErasureProgress)


@dataclass(frozen=True)
class ShardSample:
    """What the leader learns from. It holds no ids."""

    offset: int
    broadcast_offset: BroadcastOffset
    as_of: int
    lrfmp: list[float | None]  # five values for each sampled subscriber
    genres: dict[str, Any]  # what `genres.counts.count` gives
    statuses: list[int]  # subscribers, by status
    segments: list[int]  # subscribers, by segment id


@dataclass(frozen=True)
class RegularsAnswer:
    id: str  # of the query
    counts: dict[str, list[list[int]]]  # a `RegularCounts`


@dataclass(frozen=True)
class ClockProgress:
    """The clock's last decision."""

    held: list[str] = field(default_factory=list)  # why no later day may close
    covers: dict[str, int] = field(default_factory=dict)  # by input partition: the offset that it had seen
    requests: list[str] = field(default_factory=list)  # the names of those that it had seen
    doubted: str | None = None  # the name of the last request to close that looked mistyped


@dataclass(frozen=True)
class LearnerProgress:
    sample: int = -1  # the offset of the last sample that was learned from
    no_segments: str | None = None  # why there are none


@dataclass(frozen=True)
class Owner:
    """Where a shard's worker answers look-ups."""

    url: str
    host: str
