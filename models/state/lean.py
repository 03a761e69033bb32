"""A shard for a run that scores no risk, in a quarter of the memory where the events are usage."""

import numpy as np

from ebbwatch.models.arrays import grown
from ebbwatch.models.compiled import kernel
from ebbwatch.models.events.batch import Events
from ebbwatch.models.events.kinds import Service
from ebbwatch.models.rules import Rules
from ebbwatch.models.state.log import id_hash
from ebbwatch.models.state.lrfmp import is_purchase
from ebbwatch.models.state.shard import MOST_EXPECTED, Added, Shard


class LeanShard(Shard):
    """Only risk reads usage from the log. For all else it is enough that usage marks its month, which a
    repeat cannot change. So usage leaves only a hash here, for `duplicates` once the input is complete."""

    keeps_usage = False

    def __init__(self, service: Service, rules: Rules) -> None:
        super().__init__(service, rules)
        self._hashes, self._hashed = np.zeros(0, np.uint64), 0
        self._usage = 0

    @property
    def kept_events(self) -> int:
        return self.log.count + self._usage

    def add(self, events: Events, arrival_day: int) -> Added:
        added = super().add(events, arrival_day)
        self._hashes = grown(self._hashes, self._hashed + len(events))
        usage, self._hashed = _note(events.records, added.rows, self._hashes, self._hashed)
        self._usage, self.duplicates = self._usage + usage, self.duplicates - usage
        return added

    def expect(self, times: float) -> None:
        super().expect(times)
        self._hashes = grown(self._hashes, min(int(times * self._hashed), MOST_EXPECTED))

    def complete(self) -> None:
        hashes, self._hashes, self._hashed = self._hashes[: self._hashed], np.zeros(0, np.uint64), 0
        hashes.sort()
        repeats = int(np.count_nonzero(hashes[1:] == hashes[:-1]))
        self._usage, self.duplicates = self._usage - repeats, self.duplicates + repeats


@kernel
def _note(events: np.ndarray, rows: np.ndarray, hashes: np.ndarray, hashed: int) -> tuple[int, int]:
    """Returns how many of the events are usage, and the new count of hashes."""
    usage = 0
    for i in range(len(events)):
        event, is_usage = events[i], not is_purchase(events[i].kind)
        hashes[hashed] = id_hash(event.id, np.int64(rows[i]), np.int64(event.kind))
        usage, hashed = usage + is_usage, hashed + (is_usage & (event.id != 0))
    return usage, hashed
