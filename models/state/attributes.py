"""Subscribers' attributes. Each value is an entry of the log, which holds the number of its text."""

import numpy as np
import polars as pl

from ebbwatch.models.events.accounts import ATTRIBUTE_SEPARATOR
from ebbwatch.models.events.batch import Events
from ebbwatch.models.events.causes import MAX_ATTRIBUTE_NAMES
from ebbwatch.models.events.kinds import Kind
from ebbwatch.models.events.numbering import Numbering
from ebbwatch.models.state.log import Log
from ebbwatch.models.state.reading import read_account_records


class AttributeTexts:
    """Numbers each distinct pair of name and value."""

    def __init__(self) -> None:
        self.texts = Numbering()
        self._names: set[int] = set()  # their hashes

    def admit(self, events: Events) -> np.ndarray:
        """Take in the events' names while there is room. Returns a mask of those whose name found none."""
        is_attribute = events.records["kind"] == Kind.ATTRIBUTE
        new = [name for name in np.unique(events.records["id"][is_attribute]).tolist() if name not in self._names]
        room = max(MAX_ATTRIBUTE_NAMES - len(self._names), 0)
        self._names.update(new[:room])
        return is_attribute & np.isin(events.records["id"], np.array(new[room:], np.uint64))

    def names(self) -> list[str]:
        texts = self.texts.strings.to_series()
        return texts.str.split(ATTRIBUTE_SEPARATOR).list.first().unique().to_list()

    def note_names(self, entries: np.ndarray) -> None:
        self._names = set(np.unique(entries["id"][entries["kind"] == Kind.ATTRIBUTE]).tolist())

    def only_of(self, entries: np.ndarray) -> "AttributeTexts":
        """Without the texts that no entry needs, such as an erased subscriber's. Renumbers the entries."""
        places, kept = np.flatnonzero(entries["kind"] == Kind.ATTRIBUTE), AttributeTexts()
        entries["money"][places] = kept.texts.number(self.texts.strings.take(entries["money"][places].astype(int)))
        return kept

    def frame(self, log: Log, rows: np.ndarray, first_days: np.ndarray) -> pl.DataFrame:
        """A column for each attribute that one of the subscribers has been given since their first day."""
        if len(self.texts) == 0:
            return pl.DataFrame()
        entries, places = read_account_records(log, rows)
        wanted = (entries["kind"] == Kind.ATTRIBUTE) & (entries["day"] >= first_days[places])
        texts = self.texts.strings.take(entries["money"][wanted].astype(int)).to_series()
        pairs = texts.str.splitn(ATTRIBUTE_SEPARATOR, 2).struct.rename_fields(["name", "value"]).struct.unnest()
        by_name = pairs.with_columns(place=places[wanted]).filter(pl.col("value") != "").partition_by("name")
        columns = [
            pl.Series(part["name"][0], [None], pl.String)
            .new_from_index(0, len(rows))
            .scatter(part["place"], part["value"])
            for part in by_name
        ]
        return pl.DataFrame(sorted(columns, key=lambda column: column.name))
