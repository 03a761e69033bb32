"""A shard as named arrays. Its log and its texts only grow, so each stored part holds what is new."""

from typing import Any, NamedTuple

import numpy as np

from ebbwatch.models.calendar import FIRST_DAY, LAST_DAY
from ebbwatch.models.compiled import kernel
from ebbwatch.models.errors import DamagedState
from ebbwatch.models.events.kinds import IS_USAGE, Kind
from ebbwatch.models.events.text import Text
from ebbwatch.models.state.arrivals import Arrivals
from ebbwatch.models.state.entries import LOGGED, STORED_FLAGS
from ebbwatch.models.state.log import Log
from ebbwatch.models.state.packing import packed, unpack_into
from ebbwatch.models.state.shard import Shard
from ebbwatch.models.stored import Arrays, prefixed

_FIELDS = ("id", "money", "detail", "row", "day", "kind", "flags")
_RANK_FIELDS = ("revision", "load")
_FEW_ENTRIES = 128  # are stored as they are, which is quicker and no larger


class Extent(NamedTuple):
    """How much of a shard has been stored."""

    log: Log | None = None  # a log that was written anew cannot be continued
    entries: int = 0
    subscribers: int = 0
    genre_lists: int = 1
    attribute_texts: int = 0
    retractions: int = 0
    arrivals: str = ""

    @staticmethod
    def of(shard: Shard) -> "Extent":
        texts = len(shard), len(shard.genre_lists.names), len(shard.attribute_texts.texts)
        return Extent(shard.log, shard.log.count, *texts, len(shard.announcer.in_order), repr(shard.arrivals))


def store_part(shard: Shard, stored: Extent) -> tuple[dict[str, Any], dict[str, np.ndarray]]:
    """A JSON-able header and arrays, with all that is beyond `stored`. Store them before the shard's next step."""
    places = slice(stored.entries, shard.log.count)
    meta: dict[str, Any] = {"as_of": shard.as_of, "duplicates": shard.duplicates, "entries": places.stop - places.start}
    if genres := shard.genre_lists.names[stored.genre_lists :]:
        meta["genres"] = genres
    if repr(shard.arrivals) != stored.arrivals:
        meta["arrivals"] = vars(shard.arrivals)
    arrays = {"retracted": shard.announcer.in_order[stored.retractions :]}
    for name, numbering, first in (
        ("subscribers", shard.subscribers, stored.subscribers),
        ("attributes", shard.attribute_texts.texts, stored.attribute_texts),
    ):
        if len(numbering) > first:
            arrays |= numbering.strings.take(slice(first, None)).to_arrays(name)
    columns = _columns(shard.log, places)
    if meta["entries"] <= _FEW_ENTRIES:
        return meta, arrays | {"log": shard.log.entries[places], "ranks": shard.log.ranks[places]}
    return meta, arrays | prefixed("packed", packed(columns | {"flags": columns["flags"] & STORED_FLAGS}))


def restore_part(shard: Shard, meta: dict[str, Any], arrays: Arrays) -> None:
    """Give a new shard each part in turn, and then call its `fold_stored`."""
    shard.as_of, shard.duplicates = meta["as_of"], meta["duplicates"]
    shard.arrivals = Arrivals(**meta["arrivals"]) if "arrivals" in meta else shard.arrivals
    shard.genre_lists.extend(meta.get("genres", []))
    shard.announcer.note(arrays.read("retracted", np.int64))
    for name, numbering in (("subscribers", shard.subscribers), ("attributes", shard.attribute_texts.texts)):
        if f"{name}.sizes" in arrays:
            numbering.number(Text.from_arrays(arrays, name))
    log, places = shard.log, shard.log.append(meta["entries"])
    if "ranks" in arrays or "packed.load" in arrays:
        log.keep_ranks()
    if "log" in arrays:
        log.entries[places] = arrays.read("log", LOGGED)
        if "ranks" in arrays:
            log.ranks[places] = arrays.read("ranks", log.ranks.dtype)
    else:
        unpack_into(_columns(log, places), arrays.under("packed"))
    if not _in_range(log.entries[places], len(shard), len(shard.genre_lists.names)):
        raise DamagedState("a shard's log has values that no event can have")


def _columns(log: Log, places: slice) -> dict[str, np.ndarray]:
    ranks = {name: log.ranks[name][places] for name in _RANK_FIELDS if log.has_ranks}
    return {name: log.entries[name][places] for name in _FIELDS} | ranks


@kernel
def _in_range(entries: np.ndarray, rows: int, genre_lists: int) -> bool:
    """Kernels index by these fields, and check no bounds."""
    fine = True
    for at in range(len(entries)):
        entry = entries[at]
        fine &= (entry.row < rows) & (entry.kind < len(IS_USAGE)) & (FIRST_DAY <= entry.day <= LAST_DAY)
        fine &= (entry.kind != Kind.RENTAL.value) | (0 <= entry.detail < genre_lists)
    return fine
