"""The live clock of one service: closes days when the feed allows, or when a person asks."""

import logging
import time

from ebbwatch.models.calendar import date_of, day_at
from ebbwatch.models.clock.live import Feed, Verdict
from ebbwatch.models.state.churn import NO_DAY
from ebbwatch.streams.kafka.admin import committed_ends_of, ends_of
from ebbwatch.streams.kafka.client import Partition
from ebbwatch.streams.store import folders
from ebbwatch.streams.store.compacted_table import Changes
from ebbwatch.streams.store.loading import loads_are_running, unfinished_loads
from ebbwatch.streams.store.progress import as_of_day, closing, feed_of, is_read
from ebbwatch.streams.store.records import ClockProgress, ClockRequest
from ebbwatch.streams.worker.leader_task import LeaderTask

log = logging.getLogger(__name__)

_FEED_SECONDS, _WALL_SECONDS = 0.5, 5  # how soon more events, and time alone, make the clock look again


class Clock(LeaderTask):
    _logged: tuple[int, list[str]] | None = None
    _asked, _fed, _decided_at = -2, -2, 0.0  # control and progress offsets, and the time, at the last decision

    async def step(self) -> None:
        asked = self.control.changed_at(folders.requests(self.service), folders.LOADS)
        fed = self.progress.changed_at(folders.intakes(self.service))
        rest = 0 if asked != self._asked else _FEED_SECONDS if fed != self._fed else _WALL_SECONDS
        if time.monotonic() - self._decided_at >= rest:
            while not await self._decide():
                pass
            self._asked, self._fed, self._decided_at = asked, fed, time.monotonic()

    async def _decide(self) -> bool:
        """Judge the feed; read all input that exists by now; judge again; and close only what both allow.

        So a backlog, in whatever order, is never taken for silence. Returns whether the decision is final.
        """
        requests = self.control.values(folders.requests(self.service))
        loads = (unfinished_loads(self.namespace), self.control.changed_at(folders.LOADS))
        first = self._judge()[1]
        ends = await self._read_all_input()
        await self.control.sync()
        if loads[0]:
            await self._publish({}, loads[0], ends, requests)
        if loads[0] or loads[1] != self.control.changed_at(folders.LOADS):
            return bool(loads[0])

        feed, second = self._judge()
        day, held, changes = self._meet(requests, feed, second._replace(day=min(first.day, second.day)))
        final = second.day <= max(day, self._as_of) and not any(r.release for r in requests.values())
        if day > self._as_of:
            changes |= await closing(self.namespace, self.service, day)
            log.info("%s: closed through %s", self.service, date_of(day))
        await self._publish(changes, held, ends if final else None, requests)
        return final

    def _meet(self, requests: dict[str, ClockRequest], feed: Feed, verdict: Verdict) -> tuple[int, list[str], Changes]:
        """The day to close, why no later one, and the changes to the control topic."""
        day, objections, changes = verdict.day, [], Changes()
        releases = [place for place, request in enumerate(requests.values()) if request.release]
        if releases:
            changes |= {folders.released(self.service)[flow]: until for flow, until in verdict.releasable.items()}
        for place, (name, request) in enumerate(requests.items()):
            asked = min(request.close or NO_DAY, day_at(time.time(), self.namespace.rules.timezone) - 1)
            if feed.has_events and asked > self._as_of:
                if place > max(releases, default=-1) and (objection := feed.objection_to(asked)):
                    objections.append(objection)
                    continue
                day = max(day, asked)
            changes[folders.requests(self.service)[name]] = None
        return day, [*objections, *(verdict.held if day == verdict.day else [])], changes

    def _judge(self) -> tuple[Feed, Verdict]:
        feed = feed_of(self.namespace, self.service)
        released, grace = (
            self.control.values(folders.released(self.service)),
            self.settings.grace_hours * 3600,
        )
        return feed, feed.closable(self._as_of, released, time.time(), grace, self.namespace.rules.timezone)

    async def _read_all_input(self) -> dict[Partition, int]:
        """Wait for the intakes to pass the input's present ends, which an open transaction puts off."""
        client, partitions = self.namespace.client, await self.namespace.input_partitions(self.service)
        ends, begun = await ends_of(client, partitions), time.monotonic()
        while not is_read(self.namespace, self.service, ends):
            await self.progress.moved(timeout_seconds=1)
            if time.monotonic() - begun > 3:
                readable = await committed_ends_of(client, partitions)
                blocked = [str(partition) for partition in partitions if readable[partition] < ends[partition]]
                if blocked and is_read(self.namespace, self.service, readable):
                    requests = self.control.values(folders.requests(self.service))
                    await self._publish(
                        {}, [f"a producer's transaction is open on {', '.join(blocked)}"], readable, requests
                    )
                begun = time.monotonic() - 2
        return ends

    async def _publish(
        self,
        changes: Changes,
        held: list[str],
        covers: dict[Partition, int] | None,
        requests: dict[str, ClockRequest],
    ) -> None:
        key = folders.CLOCKS[self.service]
        state = ClockProgress(held, {str(partition): end for partition, end in (covers or {}).items()}, [*requests])
        level = logging.INFO if loads_are_running(self.namespace) else logging.WARNING
        if held and (level, held) != self._logged:
            log.log(level, "%s: the clock is held: %s", self.service, "; ".join(held[:3]))
        self._logged = (level, held)
        if changes or state != self.progress.get(key):
            await self.post(changes, {key: state})

    @property
    def _as_of(self) -> int:
        return as_of_day(self.namespace, self.service)
