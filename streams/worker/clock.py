"""The live clock of one service: closes days when the feed allows, or when a person asks."""

import logging
import time
from functools import cached_property

from ebbwatch.models.calendar import date_of, day_at
from ebbwatch.models.clock.live import Closable, FeedVolume, LoadedVolume, Released, last_day_past
from ebbwatch.models.clock.outages import find_outages
from ebbwatch.models.clock.regulars import STILL_SILENT
from ebbwatch.models.clock.requests import ClockRequest, CloseByHand, months_to_judge
from ebbwatch.models.state.churn import NO_DAY
from ebbwatch.streams.kafka.admin import committed_ends_of, ends_of
from ebbwatch.streams.kafka.client import Partition
from ebbwatch.streams.store import folders
from ebbwatch.streams.store.compacted_table import Changes
from ebbwatch.streams.store.loading import loads_are_running, unfinished_loads
from ebbwatch.streams.store.progress import as_of_day, closing, feed_of, is_read, loaded_volume
from ebbwatch.streams.store.records import ClockProgress
from ebbwatch.streams.worker.leader_task import LeaderTask
from ebbwatch.streams.worker.regulars import ask_shards

log = logging.getLogger(__name__)

_FEED_SECONDS, _WALL_SECONDS = 0.5, 5  # how soon more events, and time alone, make the clock look again
_HELD_SECONDS = 2  # while the clock is held, a look may take work from every shard


class Clock(LeaderTask):
    _logged: list[str] | None = None
    _loaded: tuple[tuple[int, int], LoadedVolume] | None = None  # with the offsets of its last changes
    _asked, _fed, _decided_at = -2, -2, 0.0  # control and progress offsets, and the time, at the last decision

    async def step(self) -> None:
        asked = self.control.changed_at(folders.requests(self.service), folders.LOADS, folders.UNLOADED)
        fed = self.progress.changed_at(folders.intakes(self.service))
        after_events = _HELD_SECONDS if self._last.held else _FEED_SECONDS
        rest = 0 if asked != self._asked else after_events if fed != self._fed else _WALL_SECONDS
        if time.monotonic() - self._decided_at >= rest:
            while not await self._decide():
                pass
            self._asked, self._fed, self._decided_at = asked, fed, time.monotonic()

    async def _decide(self) -> bool:
        """Judge the feed; read all input that exists by now; judge again; and close only what both allow.

        So a backlog, in whatever order, is never taken for silence. Returns whether the decision is final.
        """
        requests = self.control.values(folders.requests(self.service))
        loads, loads_at = unfinished_loads(self.namespace), self.control.changed_at(folders.LOADS, folders.UNLOADED)
        if loads or (self._is_up_to_date and not requests):
            self._warn([] if loads_are_running(self.namespace) else loads)
            await self._publish({}, loads, await self._read_all_input(), requests)
            return True

        first = self._closable(self._feed())
        ends = await self._read_all_input()
        feed = self._feed()
        close = CloseByHand.among(requests, day_at(time.time(), self.namespace.rules.timezone) - 1)
        by_feed, by_hand = await self._short_of_outages(feed, self._closable(feed), close)
        await self.control.sync()
        if loads_at != self.control.changed_at(folders.LOADS, folders.UNLOADED) or self._is_replaced(close):
            return False

        day, changes = max(min(first.day, by_feed.day), by_hand.day), self._met(requests, close, by_hand)
        if is_release := any(request.release for request in requests.values()):
            changes |= {folders.released(self.service)[cause]: by_feed.wanted for cause in by_feed.causes}
        is_final = by_feed.day <= max(day, self._as_of) and not is_release
        if day > self._as_of:
            changes |= await closing(self.namespace, self.service, day)
            log.info("%s: closed through %s", self.service, date_of(day))
        held = dict.fromkeys(by_hand.held + (by_feed.held if by_hand.day <= by_feed.day else ()))
        self._warn([*held])
        await self._publish(changes, [*held], ends if is_final else None, requests)
        return is_final

    @property
    def _is_up_to_date(self) -> bool:
        """As it is for most of each day: the wall clock lets no further day close, so the feed need not be judged."""
        return self._as_of >= last_day_past(
            time.time(), self.settings.grace_hours * 3600, self.namespace.rules.timezone
        )

    def _feed(self) -> FeedVolume:
        """Loads may be thousands, so they are added up again only when one has changed."""
        offsets = self.progress.changed_at(folders.loaded(self.service)), self.control.changed_at(folders.UNLOADED)
        if self._loaded is None or self._loaded[0] != offsets:
            self._loaded = offsets, loaded_volume(self.namespace, self.service)
        return feed_of(self.namespace, self.service, self._loaded[1])

    def _closable(self, feed: FeedVolume) -> Closable:
        grace = self.settings.grace_hours * 3600
        return feed.closable(self._as_of, self._released, time.time(), grace, self.namespace.rules.timezone)

    async def _short_of_outages(
        self, feed: FeedVolume, by_feed: Closable, close: CloseByHand
    ) -> tuple[Closable, Closable]:
        """What the feed may close, and what the close by hand may. That passes an outage whose subscribers are back."""
        by_hand = Closable(close.day, close.day) if feed.has_events and close.day > self._as_of else Closable()
        if by_hand.day != NO_DAY and (objection := close.objection(feed, close.name == self._doubted)):
            by_hand, self._doubted = Closable(held=(objection,)), close.name
        if (months := months_to_judge(feed, self._as_of, self._released, by_feed, by_hand)) is None:
            return by_feed, by_hand
        counts = await ask_shards(self.namespace, self.service, months, self.post)
        lasting = [] if close.is_released else find_outages(counts, months, STILL_SILENT)
        return by_feed.before(find_outages(counts, months)), by_hand.before(lasting)

    def _is_replaced(self, close: CloseByHand) -> bool:
        """Or withdrawn, while this decision was being made."""
        return close.name != CloseByHand.among(self.control.values(folders.requests(self.service)), NO_DAY).name

    def _met(self, requests: dict[str, ClockRequest], close: CloseByHand, by_hand: Closable) -> Changes:
        """Deletes every request but a close that has to wait."""
        waiting = close.name if by_hand.held else None
        return {folders.requests(self.service)[name]: None for name in requests if name != waiting}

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
                    self._warn(held := [f"a producer's transaction is open on {', '.join(blocked)}"])
                    await self._publish({}, held, readable, requests)
                begun = time.monotonic() - 2
        return ends

    async def _publish(
        self,
        changes: Changes,
        held: list[str],
        covers: dict[Partition, int] | None,
        requests: dict[str, ClockRequest],
    ) -> None:
        ends = {str(partition): end for partition, end in (covers or {}).items()}
        state = ClockProgress(held, ends, [*requests], self._doubted)
        if changes or state != self._last:
            await self.post(changes, {folders.CLOCKS[self.service]: state})

    def _warn(self, held: list[str]) -> None:
        if held and held != self._logged:
            log.warning("%s: the clock is held: %s", self.service, "; ".join(held[:3]))
        self._logged = held

    @property
    def _last(self) -> ClockProgress:
        return self.progress.get(folders.CLOCKS[self.service], ClockProgress())

    @cached_property
    def _doubted(self) -> str | None:
        return self._last.doubted

    @property
    def _released(self) -> Released:
        return self.control.values(folders.released(self.service))

    @property
    def _as_of(self) -> int:
        return as_of_day(self.namespace, self.service)
