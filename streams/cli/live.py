"""What the commands that look at a live namespace share."""

import asyncio
import sys
import time
from collections.abc import Awaitable, Callable
from typing import TYPE_CHECKING, TypeVar

from ebbwatch.models.errors import EbbwatchError
from ebbwatch.streams.settings import Settings

if TYPE_CHECKING:
    from ebbwatch.streams.store.namespace import Namespace

T = TypeVar("T")

_SAY_EVERY_SECONDS = 5


def in_namespace(settings: Settings, action: Callable[["Namespace"], Awaitable[T]]) -> T:
    from ebbwatch.streams.store.namespace import existing_namespace

    async def act() -> T:
        async with existing_namespace(settings) as namespace:
            return await action(namespace)

    return asyncio.run(act())


async def wait_for_workers(namespace: "Namespace", patience_seconds: float) -> None:
    """Says what is left every few seconds, and gives up once the workers have done nothing for that long."""
    from ebbwatch.streams.store.progress import catch_up

    said_at = moved_at = time.monotonic()
    position = None

    def waiting(reason: str) -> None:
        nonlocal said_at, moved_at, position
        now = time.monotonic()
        if position != (position := namespace.progress.position):
            moved_at = now
        if now - moved_at > patience_seconds:
            raise EbbwatchError(f"no worker has made progress for {patience_seconds:g} s ({reason}). Is one running?")
        if now - said_at > _SAY_EVERY_SECONDS:
            said_at = now
            print(f"Waiting for the workers: {reason}", file=sys.stderr)

    await catch_up(namespace, waiting)
