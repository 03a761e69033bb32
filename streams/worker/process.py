"""A worker from start to stop."""

import asyncio
import contextlib
import logging
import tempfile
from collections.abc import AsyncIterator, Callable
from pathlib import Path

from ebbwatch.models.events.kinds import Service
from ebbwatch.streams.kafka.errors import BrokerError
from ebbwatch.streams.memory import keep_memory_trim
from ebbwatch.streams.settings import Settings
from ebbwatch.streams.store.losses import verify_topics
from ebbwatch.streams.store.namespace import Namespace
from ebbwatch.streams.store.sources import adopt_sources
from ebbwatch.streams.store.worker_settings import as_replayed, record_settings
from ebbwatch.streams.tasks import alongside
from ebbwatch.streams.worker.context import WorkerContext
from ebbwatch.streams.worker.faust_app import App
from ebbwatch.streams.worker.topology import add_intake, add_leader, add_service
from ebbwatch.streams.worker.warm_up import warm_up

log = logging.getLogger(__name__)

Beside = Callable[[WorkerContext], contextlib.AbstractAsyncContextManager[None]]
"""What lasts from before a worker joins until it has left."""

_DRAIN_SECONDS, _LEAVE_SECONDS = 6, 2
_VERIFY_SECONDS = 5


@contextlib.asynccontextmanager
async def running_worker(
    settings: Settings, namespace: Namespace, beside: Beside = lambda _: contextlib.nullcontext()
) -> AsyncIterator[App]:
    """Works while the block runs, and then drains. A failure that no retry can mend is raised in the block."""
    await adopt_sources(namespace, settings)
    await namespace.fix_rules(settings)
    await asyncio.to_thread(warm_up, namespace.rules)
    settings = as_replayed(namespace, settings)
    await record_settings(namespace, settings)
    with tempfile.TemporaryDirectory(prefix="ebbwatch-") as scratch:
        app = App(WorkerContext(settings, namespace), settings.data_dir or Path(scratch))
        add_leader(app)
        add_intake(app)
        for service in Service:
            add_service(app, service)
        async with beside(app.context):
            try:
                await app.join()
                log.info("joined namespace %s on %s", namespace.name, settings.broker)
                async with alongside(
                    app.context.group_commit.run(),
                    app.stay_in_group(),
                    app.follow_inputs(),
                    app.stand_in_for_others(),
                    _watch(app),
                    _check_topics(namespace),
                    keep_memory_trim(),
                ):
                    yield app
            finally:
                await app.drain(_DRAIN_SECONDS)
                # Leaving the group hands the partitions over at once; with the broker down it would block.
                await asyncio.wait([asyncio.create_task(app.stop())], timeout=_LEAVE_SECONDS)


async def _watch(app: App) -> None:
    await asyncio.shield(app.context.failure)


async def _check_topics(namespace: Namespace) -> None:
    """A lost topic stops the worker, also one that it seldom uses."""
    while True:
        await asyncio.sleep(_VERIFY_SECONDS)
        with contextlib.suppress(BrokerError):  # the agents report that
            await verify_topics(namespace)
