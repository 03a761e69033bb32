"""The ids of loads, the record of what each one sent, and which have been taken back."""

import random
import time
from collections.abc import AsyncIterator, Iterable
from contextlib import asynccontextmanager
from dataclasses import replace

from ebbwatch.models.calendar import SECONDS_A_DAY
from ebbwatch.models.clock.requests import ClockRequest
from ebbwatch.models.errors import InputError
from ebbwatch.models.events.causes import OPEN_DAYS
from ebbwatch.models.events.kinds import Service
from ebbwatch.streams.store import folders
from ebbwatch.streams.store.compacted_table import Key
from ebbwatch.streams.store.erasure import unloaded
from ebbwatch.streams.store.loading import clock_held, hold_key, requests_for, shown_names
from ebbwatch.streams.store.namespace import Namespace
from ebbwatch.streams.store.records import PastLoad, RunningLoad


def past_loads(namespace: Namespace) -> dict[int, PastLoad]:
    """By id, oldest first."""
    return dict(sorted((int(name), load) for name, load in namespace.control.values(folders.PAST_LOADS).items()))


@asynccontextmanager
async def new_load(
    namespace: Namespace, inputs: list[str], load: PastLoad, close: int | None, services: list[Service]
) -> AsyncIterator[int]:
    """Gives the load its id, and holds the clock until the block ends well. It then asks to close `services`."""
    key = hold_key(inputs)
    interrupted = namespace.control.get(key)
    load = replace(load, continues=interrupted.load if interrupted else 0)
    number = await _claim_id(namespace, key, RunningLoad(shown_names(inputs), time.time()))
    await namespace.control.put({folders.PAST_LOADS[number]: load})
    then = {} if close is None else requests_for(services, ClockRequest(close, load=number))
    async with clock_held(namespace, inputs, then | {folders.PAST_LOADS[number]: replace(load, finished=True)}, number):
        yield number


def next_load_id(namespace: Namespace) -> int:
    """An id is the Unix time or a little more, so the later of two loads has the higher one, in any namespace."""
    return max(int(time.time()), max(past_loads(namespace), default=0) + 1)


async def _claim_id(namespace: Namespace, key: Key[RunningLoad], hold: RunningLoad) -> int:
    control, number = namespace.control, next_load_id(namespace)
    while True:
        await control.put({key: replace(hold, load=number)})
        await control.sync()
        others = [each.load for other, each in control.items(folders.LOADS).items() if other != key]
        if number not in others and number not in past_loads(namespace):
            return number
        number += random.randint(1, 3)  # the other load may be choosing again too


def with_its_attempts(namespace: Namespace, load: int) -> list[int]:
    """A load, and then the interrupted ones that it went on from."""
    known = past_loads(namespace)
    if load not in known:
        missing = f"there is no load {load}" if known else "nothing has been loaded"
        raise InputError(f"{missing} in namespace {namespace.name}. `ebbwatch loads` lists the ids.")
    attempts = [load]
    while (earlier := known[attempts[-1]].continues) in known:
        attempts.append(earlier)
    return attempts


def require_recent(load: int, remedy: str) -> None:
    if time.time() - load > OPEN_DAYS * SECONDS_A_DAY:
        raise InputError(f"load {load} is over {OPEN_DAYS} days old, so the shards cannot take it back. {remedy}")


async def post_unloads(namespace: Namespace, loads: Iterable[int]) -> None:
    if news := set(loads) - unloaded(namespace):
        await namespace.control.put({folders.UNLOADED[load]: time.time() for load in news})
        await namespace.control.sync()
