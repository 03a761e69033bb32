"""Opens a shard that was stored in format 1."""

from typing import Any

import numpy as np

from ebbwatch.models.calendar import FIRST_DAY_OF_MONTH, FIRST_MONTH
from ebbwatch.models.events.batch import Events
from ebbwatch.models.events.kinds import Kind
from ebbwatch.models.state.entries import LOGGED, TOTAL, USED
from ebbwatch.models.state.months import ROW_OF_BIT, flip, month_bits
from ebbwatch.models.state.recharge_totals import flag_recharge_totals
from ebbwatch.models.state.shard import Shard
from ebbwatch.models.state.storing import restore_part
from ebbwatch.models.stored import Arrays


def restore_version_1(shard: Shard, meta: dict[str, Any], arrays: Arrays) -> None:
    """Take in one entry of a journal. A delta held the steps that the shard took."""
    if "base" in meta:
        _restore_base(shard, meta["base"], arrays.under("shard"))
    for number, (step, day) in enumerate(meta.get("steps", [])):
        if step == "close":
            shard.close(day)
        else:
            shard.add(Events.from_arrays(arrays.under(f"step{number}")), day)


def _restore_base(shard: Shard, meta: dict[str, Any], arrays: Arrays) -> None:
    """Format 1 kept no entry for some usage that marked a month. Each such mark becomes a total of no events."""
    entries, months = arrays.read("log", LOGGED).copy(), arrays.read("months", np.uint64).copy()
    flag_recharge_totals(entries)
    flip(months, np.unique(month_bits(entries[entries["flags"] & USED != 0])))
    words = np.flatnonzero(months)
    places, offsets = np.nonzero(np.unpackbits(months[words].view(np.uint8), bitorder="little").reshape(-1, 64))
    bits = words[places] * 64 + offsets
    marks = np.zeros(len(bits), LOGGED)
    marks["row"], marks["day"] = bits >> ROW_OF_BIT, FIRST_DAY_OF_MONTH[FIRST_MONTH + bits % (1 << ROW_OF_BIT)]
    marks["id"], marks["money"], marks["kind"], marks["flags"] = 1, np.nan, Kind.OTHER, TOTAL | USED
    arrays["log"] = np.concatenate([entries, marks])
    today = {"entries": len(arrays["log"]), "genres": meta["genres"][1:], "arrivals": {"days": meta["arrivals"]}}
    restore_part(shard, meta | today, arrays)
    shard.fold_stored()
