"""How far a shard has read. It is stored with the shard's state, so that the two always agree."""

from collections import Counter
from dataclasses import dataclass, field
from typing import Annotated

import numpy as np
from pydantic import Field, TypeAdapter

from ebbwatch.models.events.batch import Events
from ebbwatch.models.events.causes import counts_by_cause
from ebbwatch.models.events.kinds import IS_ACCOUNT
from ebbwatch.models.state.changes import Change, Outcome

COUNTED_LOADS = 40

BroadcastOffset = Annotated[int, Field(alias="orders")]
"""The offset in the control topic of the last close, model, erasure or unload that a shard has applied, or -1."""


@dataclass
class Checkpoint:
    offset: int = 0  # the next to read in the shard's routed partition
    seen: dict[str, int] = field(default_factory=dict)  # by input partition: the next offset that is no repeat
    broadcast_offset: BroadcastOffset = -1
    erasures_offset: Annotated[int, Field(alias="erasures")] = -1  # the same, for erasures and unloads
    waves: dict[str, int] = field(default_factory=dict)  # triggers sent, by the day of their wave
    expired_triggers: int = 0
    loads: dict[str, list[int]] = field(default_factory=dict)  # for each of the latest loads: its events by `Outcome`
    refused: dict[str, int] = field(default_factory=dict)  # events, by cause

    def count(self, events: Events, change: Change) -> None:
        """Note what became of some events. The dictionaries are replaced, so that a report can keep the old ones."""
        if (causes := change.causes).any():
            self.refused = dict(Counter(self.refused) + counts_by_cause(causes))
        if events.loads is None:
            return
        loads, outcomes = dict(self.loads), change.outcomes
        is_counted = (events.loads > 0) & ~IS_ACCOUNT[events.records["kind"]]
        for load in np.unique(events.loads[is_counted]).tolist():
            own = np.bincount(outcomes[is_counted & (events.loads == load)], minlength=len(Outcome))
            loads[str(load)] = (own + loads.get(str(load), 0)).tolist()
        self.loads = {load: loads[load] for load in sorted(loads, key=int)[-COUNTED_LOADS:]}


STORED_CHECKPOINT = TypeAdapter(Checkpoint)
