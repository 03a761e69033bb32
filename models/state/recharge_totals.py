"""A row of monthly totals gives its recharges as one event, so that a newer row replaces them all.

That event has the id `2024-03:recharge:1`, their number as its quantity, and their mean as its amount.
Input that was loaded under format 1 repeats it under the numbers 2, 3 and so on.
"""

from functools import lru_cache

import numpy as np

from ebbwatch.models.calendar import MONTH_OF_DAY, month_name
from ebbwatch.models.events.causes import MAX_MONTHLY_RECHARGES
from ebbwatch.models.events.kinds import Kind
from ebbwatch.models.events.text import Text
from ebbwatch.models.state.entries import MANY


def flag_recharge_totals(entries: np.ndarray) -> None:
    plural = (entries["kind"] == Kind.RECHARGE) & (entries["detail"] > 1)
    places = np.flatnonzero(plural & (entries["detail"] <= MAX_MONTHLY_RECHARGES))
    months = MONTH_OF_DAY[entries["day"][places]]
    for month in np.unique(months).tolist():
        own, (ids, firsts) = places[months == month], _ids_of(month)
        nearest = ids.searchsorted(entries["id"][own]) % len(ids)
        found = ids[nearest] == entries["id"][own]
        entries["id"][own[found]] = firsts[nearest[found]]
        entries["flags"][own[found]] |= MANY


@lru_cache(maxsize=256)
def _ids_of(month: int) -> tuple[np.ndarray, np.ndarray]:
    """The sorted hashes of the month's ids, and for each the hash of the one with number 1."""
    numbers = range(1, MAX_MONTHLY_RECHARGES + 1)
    ids = Text.of(f"{month_name(month)}:recharge:{number}{end}" for end in ("", ":in") for number in numbers).hashes()
    order = ids.argsort()
    return ids[order], ids[order - order % len(numbers)]
