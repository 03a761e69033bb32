"""Trains one service's risk model again after each month closes. The work is done by a child process."""

import asyncio
import logging
import subprocess
import tempfile
from functools import cached_property
from typing import Any
from weakref import WeakKeyDictionary

import orjson

from ebbwatch.models.calendar import month_name
from ebbwatch.models.risk.fit import MIN_EVENTS, MIN_SUBSCRIBERS
from ebbwatch.models.state.churn import NO_DAY
from ebbwatch.streams.settings.environment import PYTHON, environment_with
from ebbwatch.streams.settings.kafka import KafkaOptions
from ebbwatch.streams.store import folders
from ebbwatch.streams.store.compacted_table import Changes
from ebbwatch.streams.store.counts import counts_of
from ebbwatch.streams.store.loading import unfinished_loads
from ebbwatch.streams.store.namespace import Namespace
from ebbwatch.streams.store.progress import Goal, as_of_day
from ebbwatch.streams.store.risk_models import RiskModels
from ebbwatch.streams.worker.leader_task import LeaderTask

log = logging.getLogger(__name__)

_LOOK_SECONDS = 0.5
_LONGEST_SECONDS = 3600
_RETRY_SECONDS = 600
_ONE_THREAD = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "POLARS_MAX_THREADS"), "1")
_TOO_SMALL = f"a risk model needs {MIN_SUBSCRIBERS} subscribers and {MIN_EVENTS:,} events"

_turns: WeakKeyDictionary[Namespace, asyncio.Lock] = WeakKeyDictionary()  # one child at a time


class TrainingFailed(Exception):
    pass


class Retrainer(LeaderTask):
    @cached_property
    def _models(self) -> RiskModels:
        return RiskModels(self.namespace, self.service)

    async def step(self) -> None:
        if self.settings.retrain and self._is_due():
            async with _turns.setdefault(self.namespace, asyncio.Lock()):
                pause_seconds = await self._attempt()
            await asyncio.sleep(pause_seconds)

    def _is_due(self) -> bool:
        """Once a month; and, while there is too little for a first model, whenever the events double."""
        if as_of_day(self.namespace, self.service) == NO_DAY or unfinished_loads(self.namespace):
            return False
        last = self._models.outcome
        if last is None or last.month is None or last.month < self._models.closed_month:
            return True
        return last.events is not None and not self._is_too_small() and self._events() >= 2 * last.events

    async def _attempt(self) -> float:
        """Returns how long to wait before another."""
        models, goal = self._models, await Goal.now(self.namespace, self.service)
        while await goal.missing():
            await asyncio.sleep(_LOOK_SECONDS)
        if not self._is_due():
            return 0
        before, failure = self._stamp(), None
        try:
            changes = await self._judge()
        except (TrainingFailed, OSError, orjson.JSONDecodeError) as error:
            failure = f"training failed, and will be tried again: {error}"
            changes = models.noting(failure, month=None)
        await self.control.sync()
        if before != self._stamp():  # a person chose a model meanwhile, or the history was changing
            return 0
        await self.post(changes, {})
        outcome = changes[folders.training_outcome(self.service)]
        (log.warning if failure else log.info)("%s: risk model: %s", self.service, outcome.text)
        return _RETRY_SECONDS if failure else 0

    async def _judge(self) -> Changes:
        if self._is_too_small():
            return self._changes({"month": self._models.closed_month, "model": None, "reason": _TOO_SMALL}, 0)
        events = self._events()
        return self._changes(await self._train(), events)

    def _changes(self, answer: dict[str, Any], events: int) -> Changes:
        models, month, reason = self._models, answer["month"], answer["reason"]
        when = f"after {month_name(month)} closed"
        if answer["model"]:
            return models.publishing(answer["model"], f"was trained {when}: {reason}", month)
        if models.serving:
            return models.noting(f"{models.serving['version']} was kept {when}: {reason}", month)
        return models.noting(f"no model {when}: {reason}", month, events)

    async def _train(self) -> dict[str, Any]:
        """The child ends when its standard input does, so it cannot outlive this worker."""
        command = [*PYTHON, "-m", "ebbwatch.streams.worker.retrain_child", self.namespace.name, self.service]
        environment = environment_with(self.settings, KafkaOptions) | _ONE_THREAD
        with tempfile.TemporaryFile() as answer, tempfile.TemporaryFile() as errors:
            child = subprocess.Popen(
                command, env=environment, stdin=subprocess.PIPE, stdout=answer, stderr=errors, process_group=0
            )
            log.debug("%s: training in process %d", self.service, child.pid)
            try:
                async with asyncio.timeout(_LONGEST_SECONDS):
                    while child.poll() is None:
                        await asyncio.sleep(_LOOK_SECONDS)
            except TimeoutError:
                raise TrainingFailed(f"it had not finished after {_LONGEST_SECONDS} s") from None
            finally:
                child.kill()
                assert child.stdin
                child.stdin.close()
            answer.seek(0)
            errors.seek(0)
            if child.returncode:
                last_line = errors.read().decode(errors="replace").strip().rpartition("\n")[2]
                raise TrainingFailed(f"its process ended with status {child.returncode}. {last_line}".strip())
            return orjson.loads(answer.read())

    def _stamp(self) -> tuple[int, int]:
        return self._models.changed_at, self.control.changed_at(folders.LOADS)

    def _is_too_small(self) -> bool:
        counts = counts_of(self.namespace, self.service)
        return counts["subscribers"] < MIN_SUBSCRIBERS or counts["accepted"] < MIN_EVENTS

    def _events(self) -> int:
        return counts_of(self.namespace, self.service)["accepted"]
