"""What an intake counts for the clock: a partition's events by day, with each load's kept apart."""

import numpy as np

from ebbwatch.models.clock.day_counts import DayCounter, DayCounts
from ebbwatch.models.events.kinds import IS_ACTIVITY, Service
from ebbwatch.streams.kafka.client import Partition
from ebbwatch.streams.store import folders
from ebbwatch.streams.store.compacted_table import Changes, CompactedTable, Key


class Delivered:
    """Loads are kept apart so that one can be taken back, and so that a repeated one is not taken for growth."""

    def __init__(self, progress: CompactedTable, service: Service, partition: Partition) -> None:
        self._service, self._partition = service, partition
        intake = progress.get(folders.intakes(service)[partition])
        self.produced = DayCounter(intake.produced if intake else None)
        self._stored = progress.items(folders.loaded(service))
        self._changed: dict[Key[DayCounts], DayCounter] = {}

    def add(self, records: np.ndarray, versions: np.ndarray | None) -> None:
        if versions is None:
            return self.produced.add(records)
        records, loads = records.compress(~versions["void"]), versions["load"][~versions["void"]]
        for load in np.unique(loads[IS_ACTIVITY[records["kind"]]]).tolist():
            (self._counter(load) if load else self.produced).add(records.compress(loads == load))

    def _counter(self, load: int) -> DayCounter:
        key = folders.loaded(self._service)[f"{load} {self._partition}"]
        if key not in self._changed:
            self._changed[key] = DayCounter(self._stored.get(key))
        return self._changed[key]

    def take_loads(self) -> Changes:
        """The counts of the loads that have had events since the last call."""
        changes: Changes = {key: counter.counts() for key, counter in self._changed.items()}
        self._stored |= changes
        self._changed = {}
        return changes
