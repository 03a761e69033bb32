"""Deletes the records that no restore will read again, and with them what is left of erased subscribers."""

import logging
import time
from typing import NamedTuple

from ebbwatch.streams.kafka.admin import ends_of, settings_of, trim
from ebbwatch.streams.kafka.batch_writer import Batch
from ebbwatch.streams.kafka.client import Client, Partition
from ebbwatch.streams.kafka.errors import BrokerError, NotAllowed
from ebbwatch.streams.store.changelog import Changelog
from ebbwatch.streams.store.records import ErasureProgress

log = logging.getLogger(__name__)

_TRIM_SECONDS, _QUIET_SECONDS = 10, 600
_CLOCK_SKEW = 1.05  # the broker's clock stamps the routed partition's marker, and ours its records


class _Pending(NamedTuple):
    control_offset: int
    routed_end: int  # events of the erased may lie anywhere before it


class Trimmer:
    """Of one shard's changelog and routed partition.

    A trim hides records at once, but the broker deletes only whole segments, and never the one that it writes to.
    So once an erasure is older than `segment.ms`, the shard writes to both partitions again. That starts new
    segments, and the next trim covers the old ones whole.
    """

    def __init__(self, client: Client, changelog: Changelog, routed: Partition, progress: ErasureProgress) -> None:
        self._client, self._changelog, self._routed = client, changelog, routed
        self.progress = progress
        self._trimmed = {changelog.partition: 0, routed: 0}
        self._pending: _Pending | None = None
        self._tried_at = self._warned_at = -float("inf")
        self._has_failed = False

    @property
    def noted_offset(self) -> int:
        return self._pending.control_offset if self._pending else self.progress.trimmed_offset

    async def note_erasures(self, control_offset: int, *, are_ours: bool) -> None:
        """The shard has applied the erasures up to this offset. `are_ours` says whether any is of this shard."""
        if are_ours:
            topics = [partition.topic for partition in self._trimmed]
            found = (await settings_of(self._client, topics, ["segment.ms"])).values()
            seconds = max((int(each.value) for settings in found for each in settings.values()), default=0) / 1000
            roll_at = [*self.progress.roll_at[:1], time.time() + seconds * _CLOCK_SKEW + 1]
            self.progress = ErasureProgress(self.progress.trimmed_offset, roll_at)
        if are_ours or self._pending:
            self._pending = _Pending(control_offset, (await ends_of(self._client, [self._routed]))[self._routed])
        else:
            self.progress = ErasureProgress(control_offset, self.progress.roll_at)

    def start_new_segments(self) -> dict[Partition, list[Batch]]:
        """If that is due, makes the next entry a base, and returns an empty write, whose commit leaves a marker."""
        if not any(time.time() > at for at in self.progress.roll_at):
            return {}
        self._changelog.expire_base()
        self.progress = ErasureProgress(self.progress.trimmed_offset, self.progress.roll_at[1:])
        return {self._routed: []}

    async def trim(self, routed_offset: int, *, is_committed: bool) -> None:
        """`routed_offset` is the committed one. `is_committed` says whether every change of the shard is."""
        is_ready = is_committed and self._pending and routed_offset >= self._pending.routed_end
        pending = self._pending if is_ready else None
        is_urgent = pending or self._changelog.base_offset > self._trimmed[self._changelog.partition]
        if (self._has_failed or not is_urgent) and time.monotonic() - self._tried_at < _TRIM_SECONDS:
            return
        self._tried_at = time.monotonic()
        self._has_failed = not await self._trim_both(routed_offset)
        if pending and not self._has_failed:
            self._pending, self.progress = None, ErasureProgress(pending.control_offset, self.progress.roll_at)

    async def _trim_both(self, routed_offset: int) -> bool:
        needed = {self._changelog.partition: self._changelog.base_offset, self._routed: routed_offset}
        for partition, offset in needed.items():
            try:
                if offset > self._trimmed[partition]:
                    await trim(self._client, partition, offset)
                    self._trimmed[partition] = offset
            except (BrokerError, NotAllowed) as error:
                if time.monotonic() - self._warned_at > _QUIET_SECONDS:
                    self._warned_at = time.monotonic()
                    log.warning("old records of %s stay, and so erasures are unfinished: %s", partition, error)
        return self._trimmed == needed
