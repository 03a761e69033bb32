"""What `forget` does: post the erasures to a namespace and its relatives, and wait for their workers."""

import asyncio

from ebbwatch.streams.settings import Settings
from ebbwatch.streams.store.erasure import confirmation, erasures_now, post_erasures, unerased_shards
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
        return await asyncio.gather(
            *(confirmation(member, "erased", unerased_shards, patience_seconds) for member in family)
        )
