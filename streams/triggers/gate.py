"""What holds a shard's triggers back: a pause, a load, or the brake."""

import logging
from typing import Any

import numpy as np

from ebbwatch.models.calendar import date_of
from ebbwatch.models.events.kinds import Service
from ebbwatch.models.triggers.brake import Wave
from ebbwatch.models.triggers.records import NO_WAVE
from ebbwatch.streams.store import folders
from ebbwatch.streams.store.loading import unfinished_loads
from ebbwatch.streams.store.namespace import Namespace
from ebbwatch.streams.store.progress import last_broadcast
from ebbwatch.streams.triggers.waves import is_paused, shard_reports, waves_in

log = logging.getLogger(__name__)


class Gate:
    def __init__(self, namespace: Namespace, service: Service, number: int) -> None:
        self._namespace, self._service, self._number = namespace, service, number
        self._warned: set[int] = set()

    @property
    def decisions(self) -> tuple[int, int | None]:
        """Changes whenever a person decides something, and when a load begins or ends."""
        control = self._namespace.control
        loads = None if unfinished_loads(self._namespace) else control.changed_at(folders.LOADS)
        return control.changed_at(folders.TRIGGERS, folders.waves(self._service)), loads

    def needs_count(self, read_through: int) -> bool:
        """Whether a shard has yet to make sure that it has read the last load, all of which has been sent."""
        loads = self.decisions[1]
        return loads is not None and read_through <= loads

    def clear(self, waves: np.ndarray, own: dict[str, Any]) -> tuple[np.ndarray, bool]:
        """Which cases may be sent or dropped, and whether that awaits only the work of some shard.

        The others stay, so edited rules reach them. A wave is judged once every shard has counted its part.
        """
        namespace = self._namespace
        if is_paused(namespace) or unfinished_loads(namespace):
            return np.zeros(len(waves), bool), False
        order = last_broadcast(namespace, self._service)
        if own["orders"] != order:
            return np.zeros(len(waves), bool), len(waves) > 0
        reports = list((shard_reports(namespace, self._service) | {str(self._number): own}).values())
        counted = [each["orders"] == order and not self.needs_count(each["read_through"]) for each in reports]
        if sum(counted) < namespace.shards:
            return waves == NO_WAVE, bool((waves != NO_WAVE).any())
        waiting = [wave for wave in waves_in(namespace, self._service, reports) if wave.waits]
        self._warn(waiting)
        return ~np.isin(waves, [wave.day for wave in waiting]), False

    def _warn(self, waiting: list[Wave]) -> None:
        """Once, from the first shard that has a part in it."""
        reports = shard_reports(self._namespace, self._service)
        for wave in waiting:
            sharing = [int(number) for number, report in reports.items() if str(wave.day) in report["ready"]]
            if wave.day not in self._warned and self._number <= min(sharing, default=self._number):
                log.warning(
                    "%s: %d triggers of %s wait for `ebbwatch triggers approve`; %d is usual",
                    *(self._service, wave.ready, date_of(wave.day), wave.usual),
                )
            self._warned.add(wave.day)
