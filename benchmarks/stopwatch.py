"""Times a command, a wait or an endpoint, and refuses to give a time for one that failed."""

import re
import time
from collections.abc import Callable, Iterator, Sequence
from http.client import HTTPConnection

import numpy as np

from benchmarks.cores import BROKER_CORE, pinned
from benchmarks.processes import EBBWATCH, Process, timed_output
from tests.support.servers import HOST

Timing = tuple[str, float]  # what was timed, with its unit

REQUESTS = 300
_PATIENCE_SECONDS = 900


def command(words: str, *arguments: object, says: str) -> Timing:
    """`words` name the step, and begin the command. `says` is a pattern that its output must have."""
    seconds, output = timed_output([EBBWATCH, *words.split(), *arguments])
    if not re.search(says, output):
        raise RuntimeError(f"`ebbwatch {words}` did not say {says!r}:\n{output[-2000:]}")
    return f"`{words}`, s", seconds


def wait(name: str, is_done: Callable[[], object], worker: Process) -> Timing:
    begun = time.monotonic()
    with pinned(BROKER_CORE):
        while not is_done():
            if worker.failed or time.monotonic() - begun > _PATIENCE_SECONDS:
                raise RuntimeError(f"waited in vain {name}:\n{worker.last_output}")
            time.sleep(0.1)
    return f"{name}, s", time.monotonic() - begun


def endpoint(
    port: int, path: str, says: str, endings: Sequence[str] = ("",), requests: int = REQUESTS
) -> Iterator[Timing]:
    """One request after another, on one connection. The endings of the path take turns."""
    connection, delays = HTTPConnection(HOST, port, timeout=60), []
    with pinned(BROKER_CORE):
        for turn in range(requests):
            begun = time.monotonic()
            connection.request("GET", path + endings[turn % len(endings)])
            response = connection.getresponse()
            body = response.read()
            delays.append(1000 * (time.monotonic() - begun))
            if response.status != 200 or says.encode() not in body:
                raise RuntimeError(f"{path} gave {response.status}, and no {says!r}:\n{body[:2000]!r}")
    connection.close()
    yield f"`GET {path}`, median ms", float(np.median(delays))
    yield f"`GET {path}`, p99 ms", float(np.percentile(delays, 99))
