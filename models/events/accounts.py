"""The rules that an account record must meet, and the events that it becomes.

Its status is one event, a `previous_id` is another under that id, and each attribute is one more. So they are
routed, stored, loaded and erased as any event is. An attribute's id is the hash of its name and its revision is
its time, so the latest value counts. The activation of a new SIM holds the hash of its previous id.
"""

from typing import NamedTuple

import numpy as np
import polars as pl

from ebbwatch.models.events.batch import EVENT, VERSION, Events
from ebbwatch.models.events.causes import (
    MAX_ATTRIBUTE_NAME_BYTES,
    MAX_ATTRIBUTE_VALUE_BYTES,
    MAX_ATTRIBUTES,
    MAX_ID_BYTES,
    Cause,
)
from ebbwatch.models.events.check import UNKNOWN_WORD, Columns, check, read_words, text_column
from ebbwatch.models.events.deferred import coded
from ebbwatch.models.events.kinds import Kind, Service
from ebbwatch.models.events.text import Text

ATTRIBUTE_SEPARATOR = "\n"  # between an attribute's name and its value
_NO_STATUS = Kind.ATTRIBUTE
STATUS_WORDS = {"": _NO_STATUS, "activated": Kind.ACTIVATED, "terminated": Kind.TERMINATED, "excluded": Kind.EXCLUDED}
_LOW_BITS = np.uint64(16)
_SERVICE_BITS = {"": 3, "both": 3, Service.VOD.value: 1, Service.PREPAID.value: 2}


class Attributes(NamedTuple):
    """One element for each attribute of each record. An empty value takes the attribute away."""

    rows: np.ndarray
    names: Text
    values: Text


NO_ATTRIBUTES = Attributes(np.zeros(0, np.int64), Text.of([]), Text.of([]))


class CheckedAccounts(NamedTuple):
    causes: np.ndarray  # for each record
    events: Events  # of the good records
    origins: np.ndarray  # the record of each event, rising
    services: np.ndarray  # for each record, as bits

    def of(self, service: Service) -> tuple[Events, np.ndarray]:
        """One service's events, and their records."""
        own = np.flatnonzero(self.services[self.origins] & _SERVICE_BITS[service.value])
        return self.events.take(own), self.origins[own]


def check_accounts(
    columns: Columns, attributes: Attributes, timezone: str, arrival: float | np.ndarray
) -> CheckedAccounts:
    """Read `ACCOUNT_FIELDS`. `arrival` is when the rows arrived, in Unix seconds.

    >>> rows = {"subscriber_id": ["8"], "time": ["2024-03-01"], "previous_id": ["7"]}
    >>> found = check_accounts({name: Text.of(cells) for name, cells in rows.items()}, NO_ATTRIBUTES, "UTC", 1.8e9)
    >>> events, _ = found.of(Service.VOD)
    >>> events.subscribers.to_list(), [Kind(kind).name for kind in events.records["kind"]]
    (['8', '7'], ['ACTIVATED', 'SWITCHED'])
    """
    plain, causes = check(Service.VOD, {name: columns[name] for name in ("subscriber_id", "time")}, timezone, arrival)
    count = len(plain)
    previous = text_column(columns, "previous_id") or Text.of([""]).take(np.zeros(count, int))
    statuses = read_words(text_column(columns, "status"), STATUS_WORDS, count)
    services = read_words(text_column(columns, "service"), _SERVICE_BITS, count)
    faults = {
        Cause.BAD_STATUS: statuses == UNKNOWN_WORD,
        Cause.BAD_SERVICE: services == UNKNOWN_WORD,
        Cause.LONG_ID: previous.sizes() > MAX_ID_BYTES,
        Cause.BAD_ATTRIBUTES: _have_bad_attributes(attributes, count),
    }
    causes = np.where(causes, causes, np.select(list(faults.values()), list(faults))).astype(np.uint8)
    good = causes == 0
    named = np.flatnonzero(good[attributes.rows])
    attributes = Attributes(attributes.rows[named], attributes.names.take(named), attributes.values.take(named))
    return CheckedAccounts(causes, *_events(plain, good, statuses, previous, attributes), services)


def _have_bad_attributes(attributes: Attributes, count: int) -> np.ndarray:
    rows, names, values = attributes
    codes, words = coded(names)
    bad_names = [not name.strip() or ATTRIBUTE_SEPARATOR in name for name in words.to_list()]
    bad = np.array(bad_names, bool)[codes] | (names.sizes() > MAX_ATTRIBUTE_NAME_BYTES)
    bad |= values.sizes() > MAX_ATTRIBUTE_VALUE_BYTES
    return (np.bincount(rows, minlength=count) > MAX_ATTRIBUTES) | (np.bincount(rows[bad], minlength=count) > 0)


def _events(
    plain: Events, good: np.ndarray, statuses: np.ndarray, previous: Text, attributes: Attributes
) -> tuple[Events, np.ndarray]:
    """`plain` has each record's subscriber and time."""
    has_previous = good & (previous.sizes() > 0) & (previous.hashes() != plain.subscribers.hashes())
    statuses = np.where(has_previous & (statuses == _NO_STATUS), Kind.ACTIVATED, statuses)
    stated = np.flatnonzero(good & (statuses != _NO_STATUS))
    switched = np.flatnonzero(has_previous & (statuses == Kind.ACTIVATED))
    origins, first_named = np.concatenate([stated, switched, attributes.rows]), len(stated) + len(switched)

    records, versions = np.zeros(len(origins), EVENT), np.zeros(len(origins), VERSION)
    records["second"], records["day"] = plain.records["second"][origins], plain.records["day"][origins]
    records["id"], records["kind"] = records["second"], Kind.SWITCHED
    records["kind"][: len(stated)] = statuses[stated]
    is_new_sim = np.isin(stated, switched)
    hashes, own = previous.hashes()[stated[is_new_sim]], records[: len(stated)]
    own["money"][is_new_sim], own["quantity"][is_new_sim] = hashes >> _LOW_BITS, 1 + hashes % (1 << _LOW_BITS)
    texts = _describe(attributes, records[first_named:])
    versions["revision"][first_named:] = records["second"][first_named:]

    ids = plain.subscribers.take(stated), previous.take(switched), plain.subscribers.take(attributes.rows)
    subscribers = Text.from_series(pl.concat([part.to_series() for part in ids]))
    order = origins.argsort(kind="stable")
    return Events(subscribers, records, texts, versions).take(order), origins[order]


def previous_hashes(money: np.ndarray, quantity: np.ndarray) -> np.ndarray:
    """Of new SIMs' previous ids. Neither float holds a whole hash exactly, so each has a part."""
    return (money.astype(np.uint64) << _LOW_BITS) + (quantity - 1).astype(np.uint64)


def _describe(attributes: Attributes, records: np.ndarray) -> Text:
    """Make each record an attribute. Returns the texts that they refer to, after an empty one."""
    pairs = attributes.names.to_series() + ATTRIBUTE_SEPARATOR + attributes.values.to_series()
    codes, texts = coded(Text.from_series(pl.concat([pl.Series([""]), pairs])))
    records["kind"], records["id"], records["genres"] = Kind.ATTRIBUTE, attributes.names.hashes(), codes[1:]
    records["quantity"] = attributes.values.hashes() >> np.uint64(40)  # decides between values of one time
    return texts
