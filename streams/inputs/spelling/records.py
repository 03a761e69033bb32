"""From cells as people write them to checked events. Files and topics both come through here."""

import re
from collections.abc import Mapping

import numpy as np

from ebbwatch.models.events.accounts import Attributes, CheckedAccounts, check_accounts
from ebbwatch.models.events.causes import Cause
from ebbwatch.models.events.check import KIND_WORDS, Checked, check
from ebbwatch.models.events.deferred import Coded, coded
from ebbwatch.models.events.fields import FIELDS
from ebbwatch.models.events.ids import normalized_ids
from ebbwatch.models.events.kinds import Service
from ebbwatch.models.events.text import Text
from ebbwatch.streams.codecs.json_records import overlaid
from ebbwatch.streams.inputs.catalogue import Catalogue
from ebbwatch.streams.inputs.forms.table import MONEY_FIELDS, NUMBER_FIELDS, Cells, text_in
from ebbwatch.streams.inputs.spelling.ids import without_nulls
from ebbwatch.streams.inputs.spelling.numbers import Numbers
from ebbwatch.streams.inputs.spelling.times import Times

RECEIVED = re.compile(
    r"(?i)^in$|(?:^|[\W_])(?:incoming|inbound|received|terminating|mobile.?terminat\w+|mt|mtc|smmt|mtsms"
    r"|(?:call|voice|sms|mms)[\W_]?(?:in|mt))(?:$|[\W_])"
)
"""Finds the words by which a kind or a direction says that the subscriber received it."""

SENT = re.compile(r"(?i)outgoing|outbound|sent|originating|mobile.?originat\w+|moc?|o|out")
_TIME_CAUSES = [Cause.BAD_TIME, Cause.EARLY_TIME, Cause.FUTURE_TIME]


class Spelling:
    """By default there is no file to consult, so a date or number that has two readings is not read.

    >>> cells = {"subscriber_id": ["7", "NULL", "7"], "time": ["20240131235900", "2024-01-31", "01/02/2024"]}
    >>> checked = Spelling(Service.VOD, "UTC").check({name: Text.of(cells[name]) for name in cells}, 1.8e9)
    >>> [Cause(cause).name for cause in checked.causes]
    ['FINE', 'NO_ID', 'BAD_TIME']
    """

    def __init__(
        self,
        service: Service,
        timezone: str,
        kinds: Mapping[str, int] = KIND_WORDS,
        numbers: Numbers | None = None,
        times: Times | None = None,
        ids: str = "text",
        catalogue: Catalogue | None = None,
    ) -> None:
        self._service, self._timezone, self._kinds = service, timezone, kinds
        self._numbers, self._times = numbers or Numbers(), times or Times()
        self._ids, self._catalogue = ids, catalogue
        self._received_kinds = {word for word in kinds if RECEIVED.search(word)}

    def check(self, cells: Cells, arrival: float | np.ndarray) -> Checked:
        """Leaves `cells` in plain spelling. Clean rows are checked once; others are respelled and tried again."""
        for field in cells.keys() & NUMBER_FIELDS:
            cells[field] = self._numbers.read(cells[field], field, with_units=field not in MONEY_FIELDS)
        self._respell_ids(cells)
        if self._catalogue:
            self._catalogue.fill(cells)
        if self._received_kinds and "kind" in cells:
            cells["direction"] = self._directions_by_kind(cells)
        checked = self._check(cells, arrival)
        if checked.causes.any() and self._respell_times(cells, np.isin(checked.causes, _TIME_CAUSES)):
            checked = self._check(cells, arrival)
        if (failed := checked.causes == Cause.BAD_REVISION).any() and self._respell_times(cells, failed, "revision"):
            checked = self._check(cells, arrival)
        if (checked.causes == Cause.BAD_DIRECTION).any():
            cells["direction"] = directions(text_in(cells, "direction"))
            checked = self._check(cells, arrival)
        return checked

    def check_accounts(self, cells: Cells, attributes: Attributes, arrival: float | np.ndarray) -> CheckedAccounts:
        """The same for account records, which are of either service."""
        self._respell_ids(cells)
        checked = check_accounts(cells, attributes, self._timezone, arrival)
        if checked.causes.any() and self._respell_times(cells, np.isin(checked.causes, _TIME_CAUSES)):
            return check_accounts(cells, attributes, self._timezone, arrival)
        return checked

    def _respell_ids(self, cells: Cells) -> None:
        for field in cells.keys() & {"subscriber_id", "previous_id"}:
            cells[field] = normalized_ids(without_nulls(text_in(cells, field), "subscriber_id"), self._ids)
        if "event_id" in cells:
            cells["event_id"] = without_nulls(text_in(cells, "event_id"), "event_id")

    def _check(self, cells: Cells, arrival: float | np.ndarray) -> Checked:
        columns = {field: cells[field] for field in FIELDS[self._service] if field in cells}
        return check(self._service, columns, self._timezone, arrival, self._kinds)

    def _respell_times(self, cells: Cells, failed: np.ndarray, field: str = "time") -> bool:
        """Returns whether any has changed."""
        rows, times = np.flatnonzero(failed), text_in(cells, field)
        if not len(rows):
            return False
        written = times.take(rows)
        if np.array_equal((iso := self._times.respelled(written)).hashes(), written.hashes()):
            return False
        cells[field] = overlaid(times, [(rows, iso)])
        return True

    def _directions_by_kind(self, cells: Cells) -> Text:
        """A kind such as MTC is a received call, unless the row gives a direction of its own."""
        codes, words = coded(text_in(cells, "kind"))
        received = np.array([word.strip().lower() in self._received_kinds for word in words.to_list()], bool)[codes]
        implied = Coded(received.astype(np.int32), Text.of(["", "in"]))
        if "direction" not in cells:
            return implied
        given = text_in(cells, "direction")
        rows = np.flatnonzero(received & (given.sizes() == 0))
        return overlaid(given, [(rows, implied.take(rows))])


def directions(text: Text) -> Text:
    """`in` and `out`, for the other words that mean those."""
    codes, words = coded(text)
    return Coded(codes, Text.of(map(_direction, words.to_list())))


def _direction(word: str) -> str:
    if RECEIVED.fullmatch(word.strip()) or word.lower() == "i":
        return "in"
    return "out" if SENT.fullmatch(word.strip()) else word
