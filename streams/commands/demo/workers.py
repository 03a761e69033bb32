"""Workers as child processes."""

import asyncio
import socket
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager, suppress

from ebbwatch.models.errors import EbbwatchError
from ebbwatch.models.genres.options import GenreOptions
from ebbwatch.models.rules import Rules
from ebbwatch.models.segments.options import SegmentOptions
from ebbwatch.streams.settings import Settings
from ebbwatch.streams.settings.environment import PYTHON, environment_with
from ebbwatch.streams.settings.kafka import KafkaOptions
from ebbwatch.streams.tasks import alongside

HOST = "127.0.0.1"
_STOP_SECONDS = 15


@asynccontextmanager
async def two_workers(settings: Settings, namespace: str) -> AsyncIterator[str]:
    """Yields the dashboard's address. The workers take no setting that could reach another system."""
    environment = environment_with(settings, KafkaOptions, Rules, SegmentOptions, GenreOptions)
    command = [*PYTHON, "-m", "ebbwatch", "worker", "--namespace", namespace, "--log-level", "warning"]
    ports = (_free_port(), 0)
    async with AsyncExitStack() as stack:
        workers = []
        for port in ports:
            worker = await asyncio.create_subprocess_exec(*command, "--web-port", str(port), env=environment)
            stack.push_async_callback(_stop, worker)
            workers.append(worker)
        async with alongside(*map(_watch, workers)):
            yield f"http://{HOST}:{ports[0]}/"


def _free_port() -> int:
    """Not the default port, which any other worker on this machine might take first."""
    with socket.create_server((HOST, 0)) as probe:
        return probe.getsockname()[1]


async def _watch(worker: asyncio.subprocess.Process) -> None:
    """Status 0 means that it was told to stop, as Ctrl-C tells every process."""
    if status := await worker.wait():
        await asyncio.sleep(0.5)  # Ctrl-C also ends a worker that is still starting
        raise EbbwatchError(f"a worker has ended with status {status}")


async def _stop(worker: asyncio.subprocess.Process) -> None:
    with suppress(ProcessLookupError):
        worker.terminate()
    try:
        await asyncio.wait_for(worker.wait(), _STOP_SECONDS)
    except TimeoutError:
        worker.kill()
