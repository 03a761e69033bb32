"""The one claim, on the control topic, that keeps the clocks and learns the models for all workers."""

import asyncio
from typing import Any

from ebbwatch.models.events.kinds import Service
from ebbwatch.streams.tasks import alongside
from ebbwatch.streams.worker.clock import Clock
from ebbwatch.streams.worker.learner import Learner
from ebbwatch.streams.worker.retrain import Retrainer
from ebbwatch.streams.worker.task import PartitionTask


class Leader(PartitionTask):
    async def recover(self) -> None:
        """All that a leader knows is on the boards."""
        self._committing = asyncio.Lock()

    async def work(self) -> None:
        duties = [
            duty(self.namespace, service, self.settings, self.post)
            for service in Service
            for duty in (Clock, Learner, Retrainer)
        ]
        async with alongside(*(duty.run() for duty in duties)):
            await self.context.stopping.wait()
            await self._committing.acquire()  # leave no transaction open

    async def post(self, control: dict[str, Any], progress: dict[str, Any]) -> None:
        """Write to both boards at once. A leader that has been replaced cannot."""
        boards = {self.namespace.control: control, self.namespace.progress: progress}
        writes = {board.partition: board.batches(values) for board, values in boards.items() if values}
        async with self._committing:
            await self.transactions.commit(writes, self.namespace.name, {})
        for board in boards:
            await board.sync()
