"""A worker from start to stop."""

import asyncio
import contextlib
import logging
import signal
import sys
import tempfile
from collections.abc import AsyncIterator, Callable
from pathlib import Path

import uvloop

from models.errors import EbbwatchError
from models.events.kinds import Service
from streams.memory import keep_memory_trim, share_one_heap
from streams.namespace.namespace import Namespace, made_namespace
from streams.namespace.worker_settings import as_replayed, record_settings
from streams.settings import Settings
from streams.tasks import alongside
from streams.web.server import serving
from streams.worker.claim import Context
from streams.worker.claims import Claims
from streams.worker.decoding import Decoder
from streams.worker.faust_app import App
from streams.worker.warm_up import warm_up

log = logging.getLogger(__name__)

Beside = Callable[[Context, Claims], contextlib.AbstractAsyncContextManager[None]]
"""What lasts from before a worker joins until it has left."""

_DRAIN_SECONDS, _LEAVE_SECONDS = 6, 2


def work_until_stopped(settings: Settings) -> int:
    """Returns the exit status. Tasks and threads may be left over, so the caller must end the process."""
    sys.setswitchinterval(0.0002)  # so that learning in a thread does not delay alerts
    share_one_heap()
    loop = uvloop.new_event_loop()
    work = loop.create_task(_work(settings))
    for stop in (signal.SIGTERM, signal.SIGINT):
        loop.add_signal_handler(stop, lambda: work.cancelling() or work.cancel())
    try:
        loop.run_until_complete(work)
    except asyncio.CancelledError:
        log.info("stopped")
    except EbbwatchError as error:
        log.error("%s", error)
        return error.exit_status
    except Exception:
        log.exception("the worker has failed")
        return 1
    return 0


async def _work(settings: Settings) -> None:
    async with made_namespace(settings) as namespace, running_worker(settings, namespace, serving):
        await asyncio.Event().wait()


@contextlib.asynccontextmanager
async def running_worker(
    settings: Settings, namespace: Namespace, beside: Beside = lambda *_: contextlib.nullcontext()
) -> AsyncIterator[App]:
    """Works while the block runs, and then drains. A failure that no retry can mend is raised in the block."""
    for service in Service:
        Decoder(service, settings, settings.timezone)  # refuses a bad mapping before anything is stored
    await namespace.fix_rules(settings)
    await asyncio.to_thread(warm_up, namespace.rules)
    settings = as_replayed(namespace, settings)
    await record_settings(namespace, settings)
    with tempfile.TemporaryDirectory(prefix="ebbwatch-") as scratch:
        app = App(Context(settings, namespace), settings.data_dir or Path(scratch))
        async with beside(app.context, app.claims):
            try:
                await app.join()
                log.info("joined namespace %s on %s", namespace.name, settings.broker)
                async with alongside(app.stay_in_group(), _watch(app), keep_memory_trim()):
                    yield app
            finally:
                await app.claims.drain(_DRAIN_SECONDS)
                # Leaving the group hands the partitions over at once; with the broker down it would block.
                await asyncio.wait([asyncio.create_task(app.stop())], timeout=_LEAVE_SECONDS)


async def _watch(app: App) -> None:
    await asyncio.shield(app.claims.failure)
