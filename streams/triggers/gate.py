"""What holds a shard's triggers back: a pause, a load, or the brake."""

import logging
from typing import NamedTuple

import numpy as np

from ebbwatch.models.calendar import date_of
from ebbwatch.models.events.kinds import Service
from ebbwatch.models.triggers.brake import Wave
from ebbwatch.models.triggers.records import NO_WAVE
from ebbwatch.models.triggers.report import TriggerReport
from ebbwatch.streams.store import folders
from ebbwatch.streams.store.decisions import is_paused
from ebbwatch.streams.store.loading import unfinished_loads
from ebbwatch.streams.store.namespace import Namespace
from ebbwatch.streams.triggers.waves import shard_reports, waves_in

log = logging.getLogger(__name__)


class Clearance(NamedTuple):
    cleared: np.ndarray  # for each candidate: nothing holds it back
    is_final: bool  # False while some shard has yet to count its part of a wave


class Gate:
    def __init__(self, namespace: Namespace, service: Service, number: int) -> None:
        self._namespace, self._service, self._number = namespace, service, number
        self._warned: set[tuple[int, bool]] = set()

    def has_unread_load(self, read_through: int) -> bool:
        """Whether a load has ended since the last barrier that a shard passed."""
        namespace = self._namespace
        return read_through <= namespace.control.changed_at(folders.LOADS) and not unfinished_loads(namespace)

    def clear(self, waves: np.ndarray, own: TriggerReport, broadcast: int) -> Clearance:
        """A wave is judged once every shard has applied `broadcast`, read the last load, and counted its part."""
        namespace, none = self._namespace, np.zeros(len(waves), bool)
        if is_paused(namespace) or unfinished_loads(namespace):
            return Clearance(none, is_final=True)
        if own.broadcast_offset < broadcast:
            return Clearance(none, is_final=len(waves) == 0)
        reports = shard_reports(namespace, self._service) | {str(self._number): own}
        counted = [
            each
            for each in reports.values()
            if each.broadcast_offset >= broadcast and not self.has_unread_load(each.read_through)
        ]
        if len(counted) < namespace.shards:
            return Clearance(waves == NO_WAVE, is_final=not (waves != NO_WAVE).any())
        waiting = [wave for wave in waves_in(namespace, self._service, counted) if wave.waits]
        self._warn(waiting, reports)
        return Clearance(~np.isin(waves, [wave.day for wave in waiting if not wave.revealed_at]), is_final=True)

    def _warn(self, waiting: list[Wave], reports: dict[str, TriggerReport]) -> None:
        """Once for each wave, from the first shard that has a part in it."""
        for wave in waiting:
            parts = {int(shard): each.revealed if wave.revealed_at else each.ready for shard, each in reports.items()}
            first = min(shard for shard, days in parts.items() if str(wave.day) in days)
            if self._number == first and (wave.day, bool(wave.revealed_at)) not in self._warned:
                why = "a load or a correction revealed them" if wave.revealed_at else f"{wave.usual:,} is usual"
                log.warning(
                    "%s: %d triggers of %s wait for `ebbwatch triggers approve`; %s",
                    *(self._service, wave.ready, date_of(wave.day), why),
                )
        self._warned = {(wave.day, bool(wave.revealed_at)) for wave in waiting}
