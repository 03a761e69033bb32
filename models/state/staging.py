"""Writes a batch of events at the end of a log, where they wait to be folded."""

import numpy as np

from ebbwatch.models.compiled import kernel
from ebbwatch.models.events.batch import Events
from ebbwatch.models.events.kinds import Kind
from ebbwatch.models.events.text import Text
from ebbwatch.models.state.attributes import AttributeTexts
from ebbwatch.models.state.entries import USED, VOID
from ebbwatch.models.state.genre_lists import GenreLists
from ebbwatch.models.state.log import Log
from ebbwatch.models.state.recharge_totals import flag_recharge_totals


def append_events(log: Log, events: Events, rows: np.ndarray, genres: GenreLists, attributes: AttributeTexts) -> None:
    places, records, versions, lists = log.append(len(events)), events.records, events.versions, events.genre_lists
    entries = log.entries[places]
    if versions is not None:  # some of the texts may be attributes
        is_genres = np.bincount(records["genres"][records["kind"] == Kind.RENTAL], minlength=len(lists)) > 0
        lists = Text(lists.data, lists.starts, np.where(is_genres, lists.ends, lists.starts))
    if _write(records, rows, genres.number(lists), entries):
        flag_recharge_totals(entries)
    if versions is not None:
        log.keep_ranks()
        log.ranks["revision"][places], log.ranks["load"][places] = versions["revision"], versions["load"]
        entries["flags"][versions["void"]] = VOID
        if len(named := np.flatnonzero(records["kind"] == Kind.ATTRIBUTE)):
            entries["money"][named] = attributes.texts.number(events.genre_lists.take(records["genres"][named]))


@kernel
def _write(events: np.ndarray, rows: np.ndarray, genre_numbers: np.ndarray, entries: np.ndarray) -> int:
    """Returns how many are recharges with a quantity above 1."""
    plural = 0
    for at in range(len(events)):
        event, entry = events[at], entries[at]
        entry.id, entry.money, entry.row, entry.day = event.id, event.money, rows[at], event.day
        entry.kind, entry.flags = event.kind, USED if event.used else 0
        entry.detail = np.float32(genre_numbers[event.genres]) if event.kind == Kind.RENTAL.value else event.quantity
        plural += (event.kind == Kind.RECHARGE.value) & (event.quantity > 1)
    return plural
