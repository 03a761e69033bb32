"""What `unload` does: tell a namespace and its relatives that a load no longer counts, and wait for their workers."""

import asyncio

from ebbwatch.models.calendar import date_of
from ebbwatch.models.errors import InputError
from ebbwatch.models.events.kinds import Service
from ebbwatch.streams.settings import Settings
from ebbwatch.streams.store import folders
from ebbwatch.streams.store.compacted_table import Changes
from ebbwatch.streams.store.erasure import confirmation, shards_yet_to_withdraw, unloaded
from ebbwatch.streams.store.load_history import past_loads, post_unloads, require_recent, with_its_attempts
from ebbwatch.streams.store.loading import dead_loads
from ebbwatch.streams.store.namespace import Namespace
from ebbwatch.streams.store.progress import as_of_day
from ebbwatch.streams.store.relatives import family_of


async def take_back(namespace: Namespace, settings: Settings, asked: int | None, patience_seconds: float) -> list[str]:
    """`asked` is None for the latest load. Every step can be taken again, so an interruption does no harm."""
    load = max(past_loads(namespace), default=0) if asked is None else asked
    loads, was_unloaded = with_its_attempts(namespace, load), load in unloaded(namespace)
    if not was_unloaded:
        require_recent(load, f"Rebuild without it: `ebbwatch replay --into NEW --without-load {load}`.")
    record = past_loads(namespace)[load]
    lines = [f"Load {load}, of {', '.join(record.files)}, {'had been' if was_unloaded else 'is'} taken back."]
    remains = await _remains_of(namespace, loads)
    await post_unloads(namespace, loads)
    await namespace.control.put(remains)
    async with family_of(namespace, settings) as family:
        for relative in family[1:]:
            await post_unloads(relative, loads)
        lines += await asyncio.gather(
            *(confirmation(member, "unloaded", shards_yet_to_withdraw, patience_seconds) for member in family)
        )
    for service in Service:
        if (day := as_of_day(namespace, service)) > record.closed.get(service, day):
            lines.append(f"{service} has since closed through {date_of(day)}, and a clock never goes back.")
    return lines


async def _remains_of(namespace: Namespace, loads: list[int]) -> Changes:
    """Deletes the hold of a load that was interrupted, and the close that one asked for if it is still pending."""
    control = namespace.control
    holds = [key for key, hold in control.items(folders.LOADS).items() if hold.load in loads]
    if holds and not set(holds) <= set(await dead_loads(namespace)):
        raise InputError(f"load {loads[0]} is still running. Stop it, or let it finish, first.")
    requests = {key: each for service in Service for key, each in control.items(folders.requests(service)).items()}
    return dict.fromkeys([*holds, *(key for key, request in requests.items() if request.load in loads)])
