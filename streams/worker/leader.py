"""The one worker at a time that keeps the clocks and learns the models for all."""

import asyncio
import time
from typing import Any

from ebbwatch.models.events.kinds import Service
from ebbwatch.streams.store.compacted_table import Changes
from ebbwatch.streams.worker.clock import Clock
from ebbwatch.streams.worker.leader_task import LeaderTask
from ebbwatch.streams.worker.learner import Learner
from ebbwatch.streams.worker.quotas import QuotaKeeper
from ebbwatch.streams.worker.retrain import Retrainer
from ebbwatch.streams.worker.task import PartitionTask

_WATCHFUL_SECONDS, _IDLE_SECONDS = 3, 1


class Leader(PartitionTask):
    async def restore(self) -> None:
        """All that a leader needs to know is in the control and progress topics."""
        self.clocks, self.learners, self.retrainers = (
            {service: kind(self.namespace, service, self.settings, self.post) for service in Service}
            for kind in (Clock, Learner, Retrainer)
        )
        self.quotas = QuotaKeeper(self.namespace, self.settings, self.post)
        self._positions, self._moved_at = list[int](), 0.0
        self._committing = asyncio.Lock()
        self._steps: set[asyncio.Task[None]] = set()
        self._failed: asyncio.Future[BaseException] = asyncio.Future()

    async def serve(self) -> None:
        """Until the worker stops or a step fails. No step outlives it."""
        try:
            endings: list[asyncio.Future[Any]] = [self.context.stopping, self._failed]
            await asyncio.wait(endings, return_when=asyncio.FIRST_COMPLETED)
            if self._failed.done():
                raise self._failed.result()
            await self._committing.acquire()  # leave no transaction open
        finally:
            for step in self._steps:
                step.cancel()

    async def run(self, task: LeaderTask | QuotaKeeper) -> None:
        """One step, for a timer. Its failure ends this leader's term, and not the timer."""
        self._steps.add(step := asyncio.create_task(self._step_of(task)))
        await asyncio.wait([step])
        self._steps.remove(step)
        if not step.cancelled() and (error := step.exception()) and not self._failed.done():
            self._failed.set_result(error)

    async def _step_of(self, task: LeaderTask | QuotaKeeper) -> None:
        """Steps act on the two tables, or on the time. While the tables stand still, the timers tick slowly."""
        tables = self.namespace.control, self.namespace.progress
        if (positions := [table.position for table in tables]) != self._positions:
            self._positions, self._moved_at = positions, time.monotonic()
        if time.monotonic() - self._moved_at > _WATCHFUL_SECONDS:
            changes = [table.next_change for table in tables]
            await asyncio.wait(changes, timeout=_IDLE_SECONDS, return_when=asyncio.FIRST_COMPLETED)
        await task.step()

    async def post(self, control: Changes, progress: Changes) -> None:
        """Write to both topics at once. A leader that has been replaced cannot."""
        tables = (self.namespace.control, self.namespace.progress)
        writes = tables[0].writes(control) | tables[1].writes(progress)
        async with self._committing:
            await self.transactions.commit(writes, self.namespace.name, {})
        for table in tables:
            await table.sync()
