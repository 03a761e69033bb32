"""What `forget` does: post the erasures to a namespace and its relatives, and wait for their workers."""

import asyncio
import time

from ebbwatch.streams.settings import Settings
from ebbwatch.streams.store.erasure import erasures_now, post_erasures, shards_behind
from ebbwatch.streams.store.namespace import Namespace
from ebbwatch.streams.store.relatives import family_of


async def forget_subscribers(
    namespace: Namespace, settings: Settings, subscribers: list[str], patience_seconds: float
) -> list[str]:
    """Returns a line for each namespace.

    A replay links its namespace first and copies erasures then; here the order is the reverse. So of a
    replay and an erasure that run at once, one sees the other.
    """
    erasures = erasures_now(namespace, subscribers)
    await post_erasures(namespace, erasures)
    async with family_of(namespace, settings) as family:
        for relative in family[1:]:
            await post_erasures(relative, erasures)
        return await asyncio.gather(*(_outcome(member, patience_seconds) for member in family))


async def _outcome(namespace: Namespace, patience_seconds: float) -> str:
    if not namespace.has_rules:
        return f"{namespace.name}: recorded. No worker has run yet, so there is no state to erase."
    deadline = time.monotonic() + patience_seconds
    while (behind := shards_behind(namespace)) and time.monotonic() < deadline:
        await namespace.progress.moved(timeout_seconds=0.2)
    if not behind:
        return f"{namespace.name}: erased."
    return (
        f"{namespace.name}: recorded, but not erased yet: no worker has confirmed it for {behind} shards in "
        f"{patience_seconds:g} s. If none is running, start one: it erases before it does anything else."
    )
