"""Who holds each id, by its account records: since when, whether they have left, and who held it before."""

import numpy as np

from ebbwatch.models.arrays import grown
from ebbwatch.models.calendar import LAST_DAY
from ebbwatch.models.events.accounts import previous_hashes
from ebbwatch.models.events.kinds import Kind
from ebbwatch.models.state.churn import Status
from ebbwatch.models.state.history import MONTH_WORDS
from ebbwatch.models.state.log import Log
from ebbwatch.models.state.months import derive_usage
from ebbwatch.models.state.reading import read_account_records

NEVER = LAST_DAY + 1

OWNER = np.dtype(
    [
        ("since", "u2"),  # earlier days' events are not theirs. `NEVER` on an excluded line.
        ("ended", "u2"),  # the day of their termination or switch; 0 if there is none
        ("ending", "u2"),  # the status that it gives
    ]
)
FORMER = np.dtype([*OWNER.descr, ("until", "u2"), ("row", "i8"), ("months", "u8", MONTH_WORDS)], align=True)
SIM_CHANGE = np.dtype([("row", "i8"), ("second", "i8"), ("previous", "u8")])  # the hash of the previous id

_ENDINGS = np.zeros(len(Kind), np.uint16)
_ENDINGS[[Kind.TERMINATED, Kind.SWITCHED, Kind.EXCLUDED]] = Status.TERMINATED, Status.SWITCHED, Status.ABSENT


class Owners:
    def __init__(self) -> None:
        self.present = np.zeros(0, OWNER)  # by row; empty until a record with a status comes
        self.former = np.zeros(0, FORMER)  # in order of row
        self.excluded = np.zeros(0, np.int32)  # rows
        self.sim_changes = np.zeros(0, SIM_CHANGE)  # in order of row

    def __bool__(self) -> bool:
        return len(self.present) > 0

    def of(self, rows: np.ndarray) -> np.ndarray:
        return self.present.take(rows) if self else np.zeros(len(rows), OWNER)

    def former_of(self, rows: np.ndarray) -> np.ndarray:
        return self.former[self._places_of(rows)]

    def cover(self, rows: int) -> None:
        if self:
            self.present = grown(self.present, rows)

    def update(self, log: Log, rows: np.ndarray) -> None:
        """Work these distinct subscribers' owners out again, with the months that the former ones used."""
        entries, _ = read_account_records(log, rows)
        self._update_sim_changes(rows, entries[(entries["kind"] == Kind.ACTIVATED) & (entries["detail"] > 0)])
        owners = _owners_by(entries[entries["kind"] != Kind.ATTRIBUTE])
        if len(owners) == 0:
            return
        is_present = owners["until"] == NEVER
        present, former = owners[is_present], owners[~is_present & (owners["ending"] != Status.ABSENT)]
        present["since"][present["ending"] == Status.ABSENT] = NEVER
        self.excluded = np.union1d(self.excluded, present["row"][present["since"] == NEVER])
        self.present = grown(self.present, len(log.chains))
        self.present[present["row"]] = present[list(OWNER.names or ())]
        self.excluded = self.excluded[self.present["since"][self.excluded] == NEVER]
        if len(former) or len(self._places_of(rows)):
            former["months"] = derive_usage(log, former["row"], former["since"], former["until"])[0]
            others = np.delete(self.former, self._places_of(rows))
            self.former = np.insert(others, others["row"].searchsorted(former["row"]), former)

    def _update_sim_changes(self, rows: np.ndarray, activations: np.ndarray) -> None:
        if len(activations):
            new = np.zeros(len(activations), SIM_CHANGE)
            new["row"], new["second"] = activations["row"], activations["id"]
            new["previous"] = previous_hashes(activations["money"], activations["detail"])
            changes = np.concatenate([self.sim_changes[~np.isin(self.sim_changes["row"], rows)], new])
            self.sim_changes = changes[changes["row"].argsort(kind="stable")]

    def _places_of(self, rows: np.ndarray) -> np.ndarray:
        firsts, ends = (self.former["row"].searchsorted(rows, side) for side in ("left", "right"))
        sizes = ends - firsts
        return np.repeat(ends - sizes.cumsum(), sizes) + np.arange(sizes.sum())


def _owners_by(entries: np.ndarray) -> np.ndarray:
    """`FORMER` records, in order of row and time, from entries that give a status. Their id is their Unix time.

    An activation that follows an ending starts a new owner; at an equal time it comes first. An owner's first
    ending gives the day. A switch outweighs a termination, which often comes with it, and an exclusion both.
    """
    entries = entries[np.lexsort((entries["kind"], entries["id"], entries["row"]))]
    endings = _ENDINGS[entries["kind"]]
    is_first = np.diff(entries["row"], prepend=-1) != 0
    firsts = np.flatnonzero(is_first | ((endings == 0) & (np.roll(endings, 1) > 0)))
    owners = np.zeros(len(firsts), FORMER)
    owners["row"], owners["since"] = entries["row"][firsts], entries["day"][firsts] * ~is_first[firsts]
    owners["ending"] = np.maximum.reduceat(endings, firsts)
    owners["ended"] = np.minimum.reduceat(np.where(endings, entries["day"], NEVER), firsts) % NEVER
    owners["until"] = np.where(np.roll(is_first[firsts], -1), NEVER, np.roll(owners["since"], -1))
    return owners
