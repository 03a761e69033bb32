"""Sends dead letters again, each once.

The control topic lists the input offsets whose letters were sent. The copy then stands for the original,
which a replay under mended settings must not accept as well.
"""

from collections import Counter, defaultdict
from collections.abc import Container, Iterable
from enum import StrEnum
from typing import NamedTuple

import numpy as np

from ebbwatch.models.events.causes import Cause
from ebbwatch.models.events.kinds import Service
from ebbwatch.models.events.text import Text
from ebbwatch.streams.kafka.admin import batch_limits
from ebbwatch.streams.kafka.batch_writer import Batch, write_batches
from ebbwatch.streams.kafka.client import Partition
from ebbwatch.streams.kafka.writer import Transactions
from ebbwatch.streams.store import folders
from ebbwatch.streams.store.dead_letters import DeadLetter, read_dead_letters
from ebbwatch.streams.store.namespace import Namespace

OTHER_CAUSE = "bad_row"  # such as a row of a file with too many cells

_CAUSE_NAMES = {cause.message: cause.name.lower() for cause in Cause if cause}
CAUSES = (*_CAUSE_NAMES.values(), OTHER_CAUSE)
_MOST_LETTERS, _MOST_BYTES = 20_000, 16 << 20  # of one transaction


class State(StrEnum):
    WAITING = "waiting"
    RESENT = "resent"
    CUT = "cut"
    FROM_FILE = "from_file"


def cause_of(letter: DeadLetter) -> str:
    return _CAUSE_NAMES.get(letter.headers.get("cause", ""), OTHER_CAUSE)


def is_resent(namespace: Namespace, partition: Partition, offsets: np.ndarray) -> np.ndarray:
    """Whether each of these rising offsets has a copy later in the partition."""
    found = np.zeros(len(offsets), bool)
    for name, steps in namespace.control.values(folders.resent(str(partition))).items():
        first, last = map(int, name.split("-"))
        if first <= offsets[-1] and last >= offsets[0]:
            found |= np.isin(offsets, np.cumsum(steps))
    return found


class ResentOffsets(NamedTuple):
    """Which letters can be sent again, and which have been."""

    sent: dict[str, set[int]]  # offsets, for each input partition

    @staticmethod
    async def of(namespace: Namespace) -> "ResentOffsets":
        await namespace.control.sync()
        sent = {}
        for service in Service:
            for name in map(str, await namespace.input_partitions(service)):
                runs = namespace.control.values(folders.resent(name)).values()
                sent[name] = {offset for run in runs for offset in np.cumsum(run).tolist()}
        return ResentOffsets(sent)

    def state_of(self, letter: DeadLetter) -> State:
        place, offset = letter.origin
        if "origin_file" in letter.headers or place not in self.sent or not offset.isdecimal():
            return State.FROM_FILE
        if int(offset) in self.sent[place]:
            return State.RESENT
        return State.WAITING if letter.headers.get("size") == str(len(letter.value or b"")) else State.CUT


async def resend(family: list[Namespace], causes: Container[str]) -> Counter[State]:
    """The first namespace's letters. Returns how many of them were found in each state."""
    namespace = family[0]
    # Relatives reject the same records, so they share an id: a second command fences the first.
    transactions = await Transactions.take_over(namespace.client, f"{min(m.name for m in family)}/resend")
    resent, found = await ResentOffsets.of(namespace), Counter[State]()
    chosen: list[DeadLetter] = []
    size = 0
    async for letter in read_dead_letters(namespace):
        if cause_of(letter) not in causes:
            continue
        found[state := resent.state_of(letter)] += 1
        if state is State.WAITING:
            resent.sent[letter.origin[0]].add(int(letter.origin[1]))
            chosen.append(letter)
            size += len(letter.key or b"") + len(letter.value or b"")
        if len(chosen) == _MOST_LETTERS or size > _MOST_BYTES:
            await _commit(transactions, family, chosen)
            chosen, size = [], 0
    if chosen:
        await _commit(transactions, family, chosen)
    return found


async def _commit(transactions: Transactions, family: list[Namespace], letters: list[DeadLetter]) -> None:
    """The copies, and the note of them in every control topic, together or not at all."""
    by_origin = defaultdict(list)
    for letter in letters:
        by_origin[Partition(letter.headers["origin_topic"], int(letter.headers["origin_partition"]))].append(letter)
    limits = await batch_limits(family[0].client, {partition.topic for partition in by_origin})
    writes: dict[Partition, Iterable[Batch]] = {}
    notes = {}
    for partition, own in by_origin.items():
        keys, values = Text.of(letter.key for letter in own), Text.of(letter.value for letter in own)
        writes[partition] = map(Batch.compressed, write_batches(keys, values, {}, limits[partition.topic]))
        offsets = sorted(int(letter.origin[1]) for letter in own)
        notes[folders.resent(str(partition))[f"{offsets[0]}-{offsets[-1]}"]] = np.diff(offsets, prepend=0).tolist()
    for member in family:
        writes |= member.control.writes(notes)
    await transactions.commit(writes, family[0].name, {})
