"""One spelling for each subscriber's id, by the `ids` setting: `text`, `lower` or `phone:REGION`."""

from contextlib import suppress
from functools import lru_cache

import numpy as np
import polars as pl

from ebbwatch.models.events.numbering import distinct
from ebbwatch.models.events.text import Text

_PHONE_NUMBER = r"^(?:tel:)?\(?\+?[\d\s()./-]{6,40}$"
_LINE_DIGITS = 5  # the last digits, which play no part in how a number of usual length is read


def normalized_ids(ids: Text, form: str) -> Text:
    """What cannot be a phone number stays as it is.

    >>> spellings = Text.of(["+905550000001", "905550000001", "0555 000 00 01", "00905550000001", "A-17"])
    >>> normalized_ids(spellings, "phone:TR").to_list()
    ['+905550000001', '+905550000001', '+905550000001', '+905550000001', 'A-17']
    """
    if form == "text":
        return ids
    if form == "lower":
        return Text.from_series(ids.to_series().str.to_lowercase())
    return Text.from_series(_in_e164(ids.to_series(), form.removeprefix("phone:")))


def _in_e164(ids: pl.Series, region: str) -> pl.Series:
    """The library is slow, so it is asked once for each range of numbers, with stand-ins for the last digits."""
    dialled = ids
    if not ids.str.contains(r"^\+?[0-9]{6,20}$").all():
        dialled = ids.str.replace_all(r"[^0-9+]", "").set(~ids.str.contains(_PHONE_NUMBER), "")
    codes, ranges = distinct(Text.from_series(dialled.str.head(-_LINE_DIGITS)))
    starts = pl.Series([_range_start(start, region) for start in ranges.to_list()], dtype=pl.String)
    return (starts.gather(codes.astype(np.uint32)) + dialled.str.tail(_LINE_DIGITS)).fill_null(ids)


@lru_cache(1 << 17)
def _range_start(start: str, region: str) -> str | None:
    import phonenumbers

    dialled, readings = start + "1" * _LINE_DIGITS, []
    has_country_code = start.startswith(str(phonenumbers.country_code_for_region(region)))
    for spelling in [f"+{dialled}", dialled] if has_country_code else [dialled]:
        with suppress(phonenumbers.NumberParseException):
            readings.append(phonenumbers.parse(spelling, region))
    whole = phonenumbers.ValidationResult.IS_POSSIBLE
    possible = [each for each in readings if start and phonenumbers.is_possible_number_with_reason(each) == whole]
    best = max(possible, key=phonenumbers.is_valid_number, default=None)
    return phonenumbers.format_number(best, phonenumbers.PhoneNumberFormat.E164)[:-_LINE_DIGITS] if best else None
