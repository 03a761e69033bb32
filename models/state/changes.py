"""What a step did to a shard, and what became of each event."""

from enum import IntEnum
from typing import NamedTuple

import numpy as np

from ebbwatch.models.events.causes import Cause


class Outcome(IntEnum):
    ADDED = 0
    CHANGED = 1  # an event with its id was there, and what counts is now different
    ALREADY_THERE = 2  # an event with its id was there, and what counts is the same
    DROPPED = 3  # its subscriber was erased, or its load taken back
    REFUSED = 4  # it has a cause, and belongs in the dead letters


# A result is one of these numbers, with the flags below.
ADDED, CHANGED, REPEATED, DROPPED, SEALED, UNMATCHED, UNKNOWN_NAME = range(7)
STANDS = 8  # the event is a purchase, refund or usage of the id's present owner
DERIVE_AGAIN = 16  # the subscriber may have lost a month's mark

_MEANINGS = np.array(
    [
        (Outcome.ADDED, Cause.FINE),
        (Outcome.CHANGED, Cause.FINE),
        (Outcome.ALREADY_THERE, Cause.FINE),
        (Outcome.DROPPED, Cause.FINE),
        (Outcome.REFUSED, Cause.SEALED_MONTH),
        (Outcome.REFUSED, Cause.UNMATCHED_VOID),
        (Outcome.REFUSED, Cause.TOO_MANY_ATTRIBUTES),
    ],
    np.uint8,
)
NO_ROWS = np.zeros(0, np.int32)


class Change(NamedTuple):
    rows: np.ndarray  # the subscribers whom the step may have changed, with repeats
    spenders: np.ndarray  # those whose LRFMP it may have changed
    ended: np.ndarray  # those who have just left, lost their profile or given way to a new owner
    alerts: np.ndarray  # `ALERT` records
    results: np.ndarray  # for each event given
    events: np.ndarray  # the `EVENT` records that came to count
    event_rows: np.ndarray  # and their subscribers
    revised: np.ndarray = NO_ROWS  # the subscribers of anything but plain live events, with repeats
    corrected: np.ndarray = NO_ROWS  # those of a revision, a void, an unload or an account record
    silenced: np.ndarray = NO_ROWS  # those of them whose last day of usage is now an earlier one

    @property
    def outcomes(self) -> np.ndarray:
        """The `Outcome` of each event given."""
        return _MEANINGS[:, 0].take(self.results & 7)

    @property
    def causes(self) -> np.ndarray:
        """For each event given: the `Cause` for which it was refused, or 0."""
        return _MEANINGS[:, 1].take(self.results & 7)
