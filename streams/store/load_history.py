"""The ids of loads, and the record of what each one sent."""

import random
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import replace

from ebbwatch.streams.store import folders
from ebbwatch.streams.store.compacted_table import Changes, Key
from ebbwatch.streams.store.loading import clock_held, hold_key, shown_names
from ebbwatch.streams.store.namespace import Namespace
from ebbwatch.streams.store.records import PastLoad, RunningLoad


def past_loads(namespace: Namespace) -> dict[int, PastLoad]:
    """By id, oldest first."""
    return dict(sorted((int(name), load) for name, load in namespace.control.values(folders.PAST_LOADS).items()))


@asynccontextmanager
async def new_load(namespace: Namespace, inputs: list[str], load: PastLoad, then: Changes) -> AsyncIterator[int]:
    """Gives the load its id, and holds the clock until the block ends well. `then` is posted as it does."""
    key = hold_key(inputs)
    interrupted = namespace.control.get(key)
    load = replace(load, continues=interrupted.load if interrupted else 0)
    number = await _claim_id(namespace, key, RunningLoad(shown_names(inputs), time.time()))
    await namespace.control.put({folders.PAST_LOADS[number]: load})
    async with clock_held(namespace, inputs, then | {folders.PAST_LOADS[number]: replace(load, finished=True)}, number):
        yield number


async def _claim_id(namespace: Namespace, key: Key[RunningLoad], hold: RunningLoad) -> int:
    """An id is the Unix time or a little more, so the later of two loads has the higher one, in any namespace."""
    control, number = namespace.control, max(int(time.time()), max(past_loads(namespace), default=0) + 1)
    while True:
        await control.put({key: replace(hold, load=number)})
        await control.sync()
        others = [each.load for other, each in control.items(folders.LOADS).items() if other != key]
        if number not in others and number not in past_loads(namespace):
            return number
        number += random.randint(1, 3)  # the other load may be choosing again too
