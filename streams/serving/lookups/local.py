"""Reading a shard that this worker owns."""

import asyncio
from collections.abc import Callable
from contextlib import AsyncExitStack
from typing import TYPE_CHECKING, TypeVar

from ebbwatch.models.engine.engine import Engine

if TYPE_CHECKING:
    from ebbwatch.streams.worker.table import ShardState

T = TypeVar("T")

_COMMIT_SECONDS = 2.5


async def read_committed(state: "ShardState", read: Callable[[Engine], T]) -> T:
    """Reads in a thread, so only this shard waits. Raises `TimeoutError` if no commit comes."""
    async with AsyncExitStack() as holding:
        async with asyncio.timeout(_COMMIT_SECONDS):
            engine = await holding.enter_async_context(state.committed())
        return await asyncio.to_thread(read, engine)
