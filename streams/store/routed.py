"""Checked events on their way from an input partition to their subscriber's shard.

Each event carries its input offset. An intake that starts again sends some events twice, always in
order, so a shard takes each exactly once by remembering one offset for each input partition.
"""

from collections.abc import Iterable, Iterator, Sequence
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
    owners = shard_of(subscribers, shards).take(rows)
    sizes = np.bincount(owners, minlength=shards)
    groups = np.split(rows.take(owners.argsort(kind="stable")), sizes.cumsum()[:-1])
    return ((shard, groups[shard]) for shard in np.flatnonzero(sizes).tolist())


class Routed(NamedTuple):
    """Events, each with where its record is in the input."""

    events: Events
    origins: tuple[str, ...]  # input partitions
    sources: np.ndarray  # for each event: a place in `origins`
    offsets: np.ndarray

    def take(self, rows: np.ndarray) -> "Routed":
        return Routed(self.events.take(rows), self.origins, self.sources.take(rows), self.offsets.take(rows))

    @staticmethod
    def join(parts: "Sequence[Routed]") -> "Routed":
        if len(parts) == 1:
            return parts[0]
        origins = tuple(dict.fromkeys(origin for part in parts for origin in part.origins))
        sources = [
            part.sources if part.origins == origins else np.array([*map(origins.index, part.origins)])[part.sources]
            for part in parts
        ]
        events, offsets = Events.join([part.events for part in parts]), [part.offsets for part in parts]
        return Routed(events, origins, np.concatenate(sources), np.concatenate(offsets))

    def unseen(self, seen: dict[str, int]) -> "Routed":
        """`seen` has the next offset of each input partition, and is moved on."""
        expected = np.array([seen.get(origin, 0) for origin in self.origins])
        is_new = self.offsets >= expected.take(self.sources)
        np.maximum.at(expected, self.sources, self.offsets + 1)
        seen.update(zip(self.origins, expected.tolist(), strict=True))
        return self if is_new.all() else self.take(np.flatnonzero(is_new))


def packed(routed: Routed, limit: int) -> Iterator[Batch]:
    """Batches of one record each."""
    events, origins, sources, offsets = routed
    if events.genre_lists.sizes().sum() > min(_FEW_GENRE_BYTES, limit // 2):
        events = events.without_unused_genres()
    pieces = pack({"origins": origins}, {"offsets": offsets, "sources": sources.astype("<u2"), **events.to_arrays()})
    # An input record's events stay together, or the shard would take the later ones for repeats.
    is_small = sum(map(len, pieces)) + _FRAMING_BYTES <= limit
    if is_small or not len(cuts := np.flatnonzero(np.diff(offsets) | np.diff(sources))):
        yield one_record(None, pieces)
    else:
        for half in np.split(np.arange(len(events)), [cuts[len(cuts) // 2] + 1]):
            yield from packed(routed._replace(events=events).take(half), limit)


def unpacked(records: Records) -> Iterator[Routed]:
    """In format 1, a record's events all came from one `source`."""
    for start, end in zip(records.values.starts.tolist(), records.values.ends.tolist(), strict=True):
        meta, arrays = unpack(records.values.data[start:end], routed_layout)
        offsets, origins = arrays["offsets"], tuple(meta.get("origins") or [meta["source"]])
        sources = arrays.get("sources", np.zeros(len(offsets))).astype(np.int64)
        yield Routed(Events.from_arrays(arrays), origins, sources, offsets)


def unseen_events(parts: Iterable[Routed], seen: dict[str, int]) -> Routed | None:
    """The events that are no repeats, if there are any. `seen` is moved on."""
    new = [routed for part in parts if len((routed := part.unseen(seen)).offsets)]
    return Routed.join(new) if new else None
