"""Background tasks whose failure is not lost."""

import asyncio
from collections.abc import AsyncIterator, Coroutine
from contextlib import asynccontextmanager
from typing import Any, TypeVar

T = TypeVar("T")


@asynccontextmanager
async def alongside(*coroutines: Coroutine[Any, Any, None]) -> AsyncIterator[None]:
    """Run the coroutines while the block runs. The first error, of theirs or of the block, is raised as it is."""
    try:
        async with asyncio.TaskGroup() as group:
            tasks = [group.create_task(coroutine) for coroutine in coroutines]
            yield
            for task in tasks:
                task.cancel()
    except BaseExceptionGroup as failures:
        first = failures.exceptions[0]
    else:
        return
    raise first


async def together(*coroutines: Coroutine[Any, Any, T]) -> list[T]:
    """Like `asyncio.gather`, but the first error also ends the others."""
    tasks = [asyncio.create_task(coroutine) for coroutine in coroutines]
    try:
        return await asyncio.gather(*tasks)
    finally:
        for task in tasks:
            discard(task)


def discard(task: asyncio.Future[Any]) -> None:
    """Cancel it. If it has failed already, that is not logged."""
    if not task.cancel() and not task.cancelled():
        task.exception()
