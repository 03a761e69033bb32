"""How far a shard has read. It is stored with the shard's state, so that the two always agree."""

from dataclasses import dataclass, field
from typing import Annotated

from pydantic import Field, TypeAdapter

BroadcastOffset = Annotated[int, Field(alias="orders")]
"""The offset in the control topic of the last close, model or erasure that a shard has applied, or -1."""


@dataclass
class Checkpoint:
    offset: int = 0  # the next to read in the shard's routed partition
    seen: dict[str, int] = field(default_factory=dict)  # by input partition: the next offset that is no repeat
    broadcast_offset: BroadcastOffset = -1
    erasures_offset: Annotated[int, Field(alias="erasures")] = -1  # the same, for erasures alone
    waves: dict[str, int] = field(default_factory=dict)  # triggers sent, by the day of their wave
    expired_triggers: int = 0


STORED_CHECKPOINT = TypeAdapter(Checkpoint)
