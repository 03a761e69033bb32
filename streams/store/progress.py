"""How far the workers are."""

import asyncio
import time
from collections import defaultdict
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field

from ebbwatch.models.clock.live import FeedVolume, LoadedVolume
from ebbwatch.models.events.kinds import Service
from ebbwatch.models.state.churn import NO_DAY
from ebbwatch.streams.kafka.admin import committed_ends_of, ends_of
from ebbwatch.streams.kafka.client import Partition
from ebbwatch.streams.store import folders
from ebbwatch.streams.store.compacted_table import Changes
from ebbwatch.streams.store.decisions import decided_at, is_paused
from ebbwatch.streams.store.erasure import unloaded
from ebbwatch.streams.store.namespace import Namespace
from ebbwatch.streams.store.records import ClockProgress, Close, LearnerProgress, ShardProgress, ShardSample

_STILL_SECONDS = 2  # without progress, after which a command takes it that no worker runs


def as_of_day(namespace: Namespace, service: Service) -> int:
    close = namespace.control.get(folders.close(service))
    return close.day if close else NO_DAY


async def closing(namespace: Namespace, service: Service, day: int) -> Changes:
    """The control record that closes a day, behind all that has been routed by now."""
    routed = await ends_of(namespace.client, namespace.routed_partitions(service))
    return {folders.close(service): Close(day, [*routed.values()], time.time())}


def feed_of(namespace: Namespace, service: Service, loaded: LoadedVolume | None = None) -> FeedVolume:
    produced = {name: each.produced for name, each in namespace.progress.values(folders.intakes(service)).items()}
    return FeedVolume(produced, loaded or loaded_volume(namespace, service))


def loaded_volume(namespace: Namespace, service: Service) -> LoadedVolume:
    loads = defaultdict(list)
    for name, counts in namespace.progress.values(folders.loaded(service)).items():
        loads[int(name.split()[0])].append(counts)
    return LoadedVolume(loads[load] for load in loads.keys() - unloaded(namespace))


def last_broadcast(namespace: Namespace, service: Service) -> int:
    """The control offset of the last close, model, erasure or unload."""
    return namespace.control.changed_at(folders.broadcast(service), *folders.WITHDRAWALS)


def intake_offsets(namespace: Namespace, service: Service) -> dict[str, int]:
    """By input partition: the next offset to read, where that is not 0."""
    intakes = namespace.progress.values(folders.intakes(service))
    return namespace.manifest.starts | {name: intake.offset for name, intake in intakes.items()}


def unread(namespace: Namespace, service: Service, ends: Mapping[Partition, int]) -> int:
    """Input offsets before `ends` that the intakes have yet to pass."""
    reached = intake_offsets(namespace, service)
    return sum(max(end - reached.get(str(partition), 0), 0) for partition, end in ends.items())


def is_read(namespace: Namespace, service: Service, ends: Mapping[Partition, int]) -> bool:
    return unread(namespace, service, ends) == 0


@dataclass
class Goal:
    """All that one service had been given at some moment. A live feed may have moved on since."""

    namespace: Namespace
    service: Service
    ends: dict[Partition, int]
    requests: set[str]
    _routed: dict[Partition, int] = field(default_factory=dict)

    @staticmethod
    async def now(namespace: Namespace, service: Service) -> "Goal":
        await namespace.control.refresh()
        requests = set(namespace.control.values(folders.requests(service)))
        ends = await committed_ends_of(namespace.client, await namespace.input_partitions(service))
        return Goal(namespace, service, ends, requests)

    async def missing(self) -> str | None:
        """What the workers still have to do; None once they have caught up."""
        namespace, service = self.namespace, self.service
        await namespace.progress.refresh()
        if not namespace.has_rules:
            return "no worker has run yet"
        if loss := namespace.register.loss_among(namespace.topics.sharded()):
            return loss
        if lag := unread(namespace, service, self.ends):
            return f"{lag:,} input records are unread"
        clock = namespace.progress.get(folders.CLOCKS[service], ClockProgress())
        if not await namespace.control.is_current():
            return "the leader is committing"
        waiting = self.requests & set(namespace.control.values(folders.requests(service)))
        covers = clock.covers
        if (
            not covers
            or waiting - set(clock.requests)
            or any(covers.get(str(p), 0) < end for p, end in self.ends.items())
        ):
            return "the clock is deciding"
        routed = await ends_of(namespace.client, namespace.routed_partitions(service))
        self._routed = self._routed or routed
        flowing = routed != self._routed
        shards = namespace.progress.values(folders.shards(service))
        if not self._reached(shards) or (not flowing and any(shard.unscored for shard in shards.values())):
            return "the shards are at work"
        if not flowing and any(map(self._may_trigger, shards.values())):
            return "triggers are being decided"
        return (
            None if flowing or as_of_day(namespace, service) == NO_DAY or self._learned() else "the models are learning"
        )

    def _reached(self, reports: Mapping[str, ShardProgress | ShardSample]) -> bool:
        broadcast = last_broadcast(self.namespace, self.service)
        return all(
            (report := reports.get(str(partition.number)))
            and report.offset >= end
            and report.broadcast_offset == broadcast
            for partition, end in self._routed.items()
        )

    def _may_trigger(self, shard: ShardProgress) -> bool:
        """A shard's word that it is done counts only if it had seen the last decision, such as a `resume`."""
        judged_at = shard.triggers.judged_at if shard.triggers else None
        is_outdated = judged_at is not None and judged_at <= decided_at(self.namespace)
        return shard.triggering or (is_outdated and not is_paused(self.namespace))

    def _learned(self) -> bool:
        progress, samples = self.namespace.progress, folders.samples(self.service)
        learned = progress.get(folders.LEARNED[self.service], LearnerProgress())
        return self._reached(progress.values(samples)) and learned.sample == progress.changed_at(samples)


async def catch_up(namespace: Namespace, waiting: Callable[[str], None]) -> None:
    """Wait until the workers have dealt with all that was sent before now. `waiting` is told what is left."""
    for goal in [await Goal.now(namespace, service) for service in Service]:
        while missing := await goal.missing():
            waiting(f"{goal.service}: {missing}")
            await asyncio.sleep(0.1)


async def once_workers(namespace: Namespace, have_done: Callable[[], bool]) -> bool:
    """For a command that needs no workers. False if they are still, or have not done it in 30 seconds."""
    progress, deadline = namespace.progress, time.monotonic() + 30
    while namespace.has_rules and not have_done() and time.monotonic() < deadline:
        position = progress.position
        await progress.moved(timeout_seconds=_STILL_SECONDS)
        if progress.position == position:
            break
    return namespace.has_rules and have_done()
