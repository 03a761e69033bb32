"""Copies the shards that a worker owns to Redis. No agent ever waits for Redis."""

import asyncio
import logging
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass

from ebbwatch.models.events.kinds import Service
from ebbwatch.streams.serving.lookups.owners import incarnation
from ebbwatch.streams.serving.lookups.shard_copy import RedisUpdate, ShardCopy
from ebbwatch.streams.serving.lookups.store import RedisDown, Store
from ebbwatch.streams.store import folders
from ebbwatch.streams.worker.context import WorkerContext
from ebbwatch.streams.worker.table import ShardState

log = logging.getLogger(__name__)

_TICK_SECONDS = 0.25
_BEAT_SECONDS = 1.0  # how often a shard at rest asks whether Redis still has its copy
_RETRY_SECONDS = 1.0
_CONNECTIONS = 8
_CATCHING_UP_REST = 20  # seconds of rest for each of work, while the worker is behind on Kafka


@dataclass(eq=False)
class _Job:
    state: ShardState
    copy: ShardCopy


class Mirror:
    def __init__(self, context: WorkerContext, store: Store, is_behind: Callable[[], bool]) -> None:
        self._context, self._store, self._is_behind = context, store, is_behind
        self._jobs: dict[tuple[Service, int], _Job] = {}
        self._failing: set[_Job] = set()
        self._writing, self._resting = asyncio.Semaphore(_CONNECTIONS), asyncio.Lock()

    @property
    def is_up(self) -> bool:
        return not self._failing

    def waiting(self, service: Service) -> int:
        return sum(len(job.copy.backlog) for (own, _), job in self._jobs.items() if own is service)

    async def run(self) -> None:
        made = incarnation(self._context.namespace)
        async with asyncio.TaskGroup() as group:
            while True:
                for service, table in self._context.tables.items():
                    for shard, state in list(table.shards.items()):
                        if (service, shard) not in self._jobs:
                            job = _Job(state, ShardCopy(self._store, state.engine, shard, made))
                            self._jobs[service, shard] = job
                            group.create_task(self._keep(service, shard, job))
                await asyncio.sleep(_TICK_SECONDS)

    async def _keep(self, service: Service, shard: int, job: _Job) -> None:
        """For as long as this worker holds this state of the shard."""
        version, written_at = -1, 0.0
        while self._context.tables[service].shards.get(shard) is job.state:
            changed = not job.state.is_committed or job.state.changelog.number != version
            if changed or len(job.copy.backlog) or time.monotonic() - written_at > _BEAT_SECONDS:
                with suppress(TimeoutError):
                    version, written_at = await self._turn(job), time.monotonic()
            if not len(job.copy.backlog) or version < 0:
                await asyncio.sleep(_TICK_SECONDS)
        del self._jobs[service, shard]
        self._failing.discard(job)

    async def _turn(self, job: _Job) -> int:
        """Returns the version that was written, or -1."""
        try:
            if job in self._failing:
                await asyncio.sleep(_RETRY_SECONDS)
                await self._store.ping()
            return await self._copy(job)
        except RedisDown as error:
            if self.is_up:
                log.warning("%s. Alerts go on, and Redis will fill again by itself.", error)
            self._failing.add(job)
            return -1

    async def _copy(self, job: _Job) -> int:
        erasures_at = self._context.namespace.control.changed_at(folders.ERASURES)

        def take() -> tuple[RedisUpdate | None, float]:
            """A shard that has yet to follow an erasure may hold someone who must not be written."""
            begun, follows = time.monotonic(), job.state.journal.checkpoint.erasures_offset >= erasures_at
            return job.copy.take(job.state.changelog.number) if follows else None, time.monotonic() - begun

        batch, seconds = await job.state.read_committed(take)
        if batch is None:
            return -1
        parcels = await asyncio.to_thread(batch.parcels)
        async with self._writing:
            verdict = await job.copy.send(batch, parcels)
        if verdict == "superseded":
            raise RedisDown(f"Redis at {self._store.address} serves a later namespace of the same name")
        if self._failing == {job}:
            log.info("Redis at %s is in use again", self._store.address)
        self._failing.discard(job)
        await self._rest(job, seconds)
        return batch.version if verdict == "written" else -1

    async def _rest(self, job: _Job, worked_seconds: float) -> None:
        """Shards rest in turn, so that all of them together leave most of the core to the alerts."""
        if self._is_behind() or len(job.copy.backlog):
            async with self._resting:
                for _ in range(_CATCHING_UP_REST):
                    await asyncio.sleep(worked_seconds)
                    if not self._is_behind():
                        break
