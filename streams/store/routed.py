"""Checked events on their way from an input partition to their subscriber's shard.

Each event carries its input offset. An intake that starts again sends some events twice, always in
order, so a shard takes each exactly once by remembering one offset for each input partition.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from ebbwatch.models.events.batch import Events
from ebbwatch.models.events.text import Text
from ebbwatch.models.stored import pack, unpack
from ebbwatch.models.version_1 import routed_layout
from ebbwatch.streams.kafka.batch_reader import Records
from ebbwatch.streams.kafka.batch_writer import Batch, one_record

_FRAMING_BYTES = 100
_FEW_GENRE_BYTES = 8192


def shard_of(subscribers: Text, shards: int) -> np.ndarray:
    return shard_of_hashes(subscribers.hashes(), shards)


def shard_of_hashes(hashes: np.ndarray, shards: int) -> np.ndarray:
    return (hashes.astype(np.uint32) * np.uint64(shards) >> np.uint64(32)).astype(np.uint16)


def spread(subscribers: Text, rows: np.ndarray, shards: int) -> Iterator[tuple[int, np.ndarray]]:
    """Each shard that owns some of `rows`, with those rows in order."""
    owners = shard_of(subscribers, shards)[rows]
    sizes = np.bincount(owners, minlength=shards)
    groups = np.split(rows[owners.argsort(kind="stable")], sizes.cumsum()[:-1])
    return ((shard, groups[shard]) for shard in np.flatnonzero(sizes).tolist())


def packed(source: str, events: Events, offsets: np.ndarray, limit: int) -> Iterator[Batch]:
    if events.genre_lists.sizes().sum() > min(_FEW_GENRE_BYTES, limit // 2):
        events = events.without_unused_genres()
    pieces = pack({"source": source}, {"offsets": offsets, **events.to_arrays()})
    if offsets[0] == offsets[-1] or sum(map(len, pieces)) + _FRAMING_BYTES <= limit:
        yield one_record(None, pieces)
    else:
        # A record's events stay together, or the shard would take the later ones for repeats.
        middle = offsets.searchsorted((offsets[0] + offsets[-1]) // 2, "right")
        for half in np.split(np.arange(len(events)), [middle]):
            yield from packed(source, events.take(half), offsets[half], limit)


class Routed(NamedTuple):
    events: Events
    origins: list[tuple[str, np.ndarray]]  # for one run of them after another: the input partition, and the offsets


def unseen_events(records: Records, seen: dict[str, int]) -> Routed:
    """`seen` has the next offset of each input partition, and is moved on."""
    batches, new, origins = [], [], []
    for start, end in zip(records.values.starts.tolist(), records.values.ends.tolist(), strict=True):
        meta, arrays = unpack(records.values.data[start:end], routed_layout)
        offsets, expected = arrays["offsets"], seen.get(meta["source"], 0)
        seen[meta["source"]] = max(expected, int(offsets[-1]) + 1)
        batches.append(arrays)
        new.append(offsets >= expected)
        origins.append((meta["source"], offsets[new[-1]]))
    events, is_new = Events.from_arrays(batches), np.concatenate(new)
    return Routed(events if is_new.all() else events.take(np.flatnonzero(is_new)), origins)
