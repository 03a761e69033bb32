"""A worker as a process of its own, with its web port, until a signal stops it."""

import asyncio
import logging
import signal
import sys

import uvloop

from ebbwatch.models.errors import EbbwatchError
from ebbwatch.streams.memory import reuse_buffers
from ebbwatch.streams.serving.web.server import serving
from ebbwatch.streams.settings import Settings
from ebbwatch.streams.store.namespace import made_namespace
from ebbwatch.streams.worker.process import running_worker

log = logging.getLogger(__name__)


def work_until_stopped(settings: Settings) -> int:
    """Returns the exit status. Tasks and threads may be left over, so the caller must end the process."""
    sys.setswitchinterval(0.0002)  # so that learning in a thread does not delay alerts
    reuse_buffers()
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
