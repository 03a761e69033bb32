"""How many events each load added, changed and found already there. The shards count them as they come."""

import time
from collections.abc import Iterable, Mapping
from datetime import datetime
from typing import Any
from zoneinfo import ZoneInfo

import numpy as np

from ebbwatch.models.calendar import day_at
from ebbwatch.models.engine.checkpoint import COUNTED_LOADS, Checkpoint
from ebbwatch.models.events.kinds import Service
from ebbwatch.models.state.changes import Outcome
from ebbwatch.streams.commands.shard_copies import caught_up_shards
from ebbwatch.streams.kafka.admin import committed_ends_of, ends_of
from ebbwatch.streams.kafka.client import Partition
from ebbwatch.streams.settings import Settings
from ebbwatch.streams.store import folders
from ebbwatch.streams.store.counts import counts_of
from ebbwatch.streams.store.erasure import unloaded
from ebbwatch.streams.store.load_history import past_loads
from ebbwatch.streams.store.namespace import Namespace
from ebbwatch.streams.store.progress import is_read, once_workers, unread
from ebbwatch.streams.store.records import ShardProgress

_MOST_COPIED = 2_000_000  # events

_WORDS = {
    "added": "added",
    "changed": "changed",
    "already_there": "already there",
    "dropped": "dropped",
    "refused": "refused as dead letters",
}


def outcomes_of(load: int, shards: Iterable[Checkpoint | ShardProgress]) -> dict[str, int]:
    none = [0] * len(Outcome)
    totals = np.sum([none, *(shard.loads.get(str(load), none) for shard in shards)], axis=0)
    return {outcome.name.lower(): int(totals[outcome]) for outcome in Outcome}


def in_words(counts: Mapping[str, int]) -> str:
    """
    >>> in_words({"added": 1200, "changed": 0, "already_there": 3, "dropped": 0, "refused": 0})
    '1,200 added, 0 changed, 3 already there'
    """
    shown = (name for name in _WORDS if counts[name] or name not in ("dropped", "refused"))
    return ", ".join(f"{counts[name]:,} {_WORDS[name]}" for name in shown)


async def counts_after(namespace: Namespace, settings: Settings, service: Service, load: int) -> dict[str, int] | None:
    """From the workers, or from copies of the shards where no worker is running. None if both would take long."""
    ends = await committed_ends_of(namespace.client, await namespace.input_partitions(service))
    if await _workers_read(namespace, service, ends):
        return outcomes_of(load, namespace.progress.values(folders.shards(service)).values())
    if unread(namespace, service, ends) + counts_of(namespace, service)["kept_events"] > _MOST_COPIED:
        return None
    copies = caught_up_shards(namespace, settings, service, day_at(time.time(), settings.timezone))
    return outcomes_of(load, [journal.checkpoint async for journal in copies])


async def _workers_read(namespace: Namespace, service: Service, ends: Mapping[Partition, int]) -> bool:
    """Waits for the shards to have all input before `ends`."""
    if not await once_workers(namespace, lambda: is_read(namespace, service, ends)):
        return False
    routed_ends = await ends_of(namespace.client, namespace.routed_partitions(service))

    def have_read_it() -> bool:
        shards = namespace.progress.values(folders.shards(service))
        offsets = {int(name): shard.offset for name, shard in shards.items()}
        return all(offsets.get(partition.number, 0) >= end for partition, end in routed_ends.items())

    return await once_workers(namespace, have_read_it)


async def list_loads(namespace: Namespace) -> dict[str, Any]:
    """`counts` are of what the workers have read so far, and are kept for the latest loads only."""
    loads, gone = past_loads(namespace), unloaded(namespace)
    shards = [shard for service in Service for shard in namespace.progress.values(folders.shards(service)).values()]
    counted = {number: outcomes_of(number, shards) for number in list(loads)[-COUNTED_LOADS:]}
    zone = ZoneInfo(namespace.rules.timezone if namespace.has_rules else "UTC")
    listed = (
        {
            "id": number,
            "time": datetime.fromtimestamp(number, zone).isoformat(" "),
            "state": "unloaded" if number in gone else "loaded" if load.finished else "unfinished",
            "files": load.files,
            "rows": sum(load.rows.values()),
            "counts": counted[number] if any(counted.get(number, {}).values()) else None,
        }
        for number, load in loads.items()
    )
    return {"loads": list(listed)}
