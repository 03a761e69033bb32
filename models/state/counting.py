"""Picks out the entries that count, for readers that go straight through a log."""

from typing import Any

import numpy as np

from ebbwatch.models.compiled import inlined, kernel
from ebbwatch.models.events.kinds import IS_ACCOUNT, Kind
from ebbwatch.models.state.entries import COUNTS


@inlined
def is_former(owners: np.ndarray, entry: Any) -> bool:
    """Whether the entry is from before its id's present owner. `owners` is `Owners.present`."""
    return len(owners) > 0 and entry.day < owners[entry.row].since


@inlined
def is_counted(owners: np.ndarray, entry: Any) -> bool:
    """Whether it is an event that counts for its id's present owner."""
    return entry.flags & COUNTS != 0 and not IS_ACCOUNT[entry.kind] and not is_former(owners, entry)


def counted_rentals(entries: np.ndarray, owners: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The row and the list of genres of each. If all the entries are such, these are views of them."""
    none = np.empty(0, np.uint32), np.empty(0, np.float32)
    if (count := _copy_rentals(entries, owners, *none)) == len(entries):
        return entries["row"], entries["detail"]
    rentals = np.empty(count, np.uint32), np.empty(count, np.float32)
    _copy_rentals(entries, owners, *rentals)
    return rentals


@kernel
def _copy_rentals(entries: np.ndarray, owners: np.ndarray, rows: np.ndarray, genres: np.ndarray) -> int:
    """Returns how many there are, even if they did not fit."""
    count = 0
    for at in range(len(entries)):
        entry = entries[at]
        if entry.kind == Kind.RENTAL.value and is_counted(owners, entry):
            if count < len(rows):
                rows[count], genres[count] = entry.row, entry.detail
            count += 1
    return count
