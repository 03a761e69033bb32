from datetime import UTC, datetime, timedelta, timezone
from zoneinfo import ZoneInfo

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ebbwatch.models.calendar import date_of
from ebbwatch.models.events.causes import Cause
from ebbwatch.models.events.numbers import read_numbers
from ebbwatch.models.events.text import Text
from ebbwatch.models.events.times import UNREADABLE, read_times
from tests.support.events import ARRIVAL, checked

GOOD = {"subscriber_id": "a", "time": "2024-03-01"}
ZONES = st.sampled_from(["UTC", "Europe/Istanbul", "America/Sao_Paulo", "Australia/Lord_Howe", "Asia/Kathmandu"])
MOMENTS = st.datetimes(datetime(1991, 1, 1), datetime(2070, 1, 1))
seeded = settings(max_examples=400, derandomize=True, deadline=None)


@pytest.mark.parametrize(
    ("service", "change", "cause"),
    [
        ("vod", {"subscriber_id": None}, Cause.NO_ID),
        ("vod", {"subscriber_id": " "}, Cause.NO_ID),
        ("vod", {"subscriber_id": 1.5}, Cause.BAD_ID),
        ("vod", {"subscriber_id": 1.03293e19}, Cause.BAD_ID),
        ("vod", {"subscriber_id": True}, Cause.BAD_ID),
        ("vod", {"subscriber_id": ["a"]}, Cause.BAD_ID),
        ("vod", {"subscriber_id": "x" * 257}, Cause.LONG_ID),
        ("vod", {"time": None}, Cause.NO_TIME),
        ("vod", {"time": "2023-02-29"}, Cause.BAD_TIME),
        ("vod", {"time": "2024-03-01T25:00"}, Cause.BAD_TIME),
        ("vod", {"time": "yesterday"}, Cause.BAD_TIME),
        ("vod", {"time": 10**30}, Cause.BAD_TIME),
        ("vod", {"time": "1989-12-31"}, Cause.EARLY_TIME),
        ("vod", {"time": 0}, Cause.EARLY_TIME),
        ("vod", {"time": "9999-01-01"}, Cause.FUTURE_TIME),
        ("vod", {"time": ARRIVAL + 86_401}, Cause.FUTURE_TIME),
        ("vod", {"time": ARRIVAL + 86_400}, Cause.FINE),
        ("vod", {"price": "free"}, Cause.BAD_MONEY),
        ("vod", {"price": 10**400}, Cause.BAD_MONEY),
        ("vod", {"price": float("nan")}, Cause.NOT_JSON),
        ("vod", {"price": "2.50", "kind": "anything", "extra": {"subscriber_id": None}}, Cause.FINE),
        ("vod", {"genres": [1]}, Cause.BAD_GENRES),
        ("vod", {"genres": ["g"] * 1001}, Cause.BAD_GENRES),
        ("vod", {"genres": [f"genre {number}" for number in range(1000)]}, Cause.FINE),
        ("vod", {"event_id": {}}, Cause.BAD_EVENT_ID),
        ("vod", {"extra": "x" * 300_000}, Cause.TOO_LARGE),
        ("prepaid", {"kind": "fax"}, Cause.BAD_KIND),
        ("prepaid", {"kind": "ReCharge", "direction": "IN"}, Cause.FINE),
        ("prepaid", {"direction": "up"}, Cause.BAD_DIRECTION),
        ("prepaid", {"quantity": -1}, Cause.BAD_QUANTITY),
    ],
)
def test_a_record_gets_its_cause_and_its_neighbours_do_not(service, change, cause):
    assert checked(service, [GOOD, GOOD | change, GOOD])[1] == [0, cause, 0]


def test_ids_stay_text_and_a_json_integer_is_its_digits():
    ids = ["007", 7, 12345678901234567890123, 17850.0, "NA"]
    events, _ = checked("vod", [GOOD | {"subscriber_id": given} for given in ids])
    assert events.subscribers.to_list() == ["007", "7", "12345678901234567890123", "17850", "NA"]


def test_only_outgoing_usage_above_zero_counts_for_churn():
    changes = [
        {},
        {"kind": "sms"},
        {"kind": "recharge"},
        {"direction": "in"},
        {"kind": "data", "quantity": 0},
    ]
    events, _ = checked("prepaid", [GOOD | change for change in changes])
    assert events.records["used"].tolist() == [True, True, False, False, False]


@seeded
@given(moment=MOMENTS, zone=ZONES, minutes=st.integers(-14 * 60, 14 * 60))
def test_every_spelling_of_an_instant_falls_on_the_zones_day(moment, zone, minutes):
    instant = moment.replace(tzinfo=UTC)
    shifted = instant.astimezone(timezone(timedelta(minutes=minutes)))
    second = int(instant.replace(microsecond=0).timestamp())
    spellings = [
        shifted.isoformat(),
        shifted.strftime("%Y-%m-%d %H:%M:%S %z"),
        instant.strftime("%Y%m%dT%H%M%SZ"),
        f"{second}.5",
        f"{second}999",
    ]
    seconds, days = read_times(Text.of(spellings), zone)
    assert set(seconds.tolist()) == {second}
    assert set(map(date_of, days)) == {instant.astimezone(ZoneInfo(zone)).date()}


@seeded
@given(moment=MOMENTS, zone=ZONES)
def test_a_time_without_an_offset_keeps_its_own_date(moment, zone):
    _, days = read_times(Text.of([moment.isoformat(), str(moment.date()), moment.strftime("%Y%m%d")]), zone)
    assert set(map(date_of, days)) == {moment.date()}


def test_months_end_by_the_zone_on_both_sides_of_a_daylight_saving_change():
    times = ["2024-02-29T22:59Z", "2024-02-29T23:01Z", "2024-03-31T21:59Z", "2024-03-31T22:01Z"]
    days = read_times(Text.of(times), "Europe/Berlin")[1]
    assert [str(date_of(day)) for day in days] == ["2024-02-29", "2024-03-01", "2024-03-31", "2024-04-01"]


@seeded
@given(text=st.text("0123456789-:T Z+.", max_size=26).map("2024-".__add__))
def test_a_time_that_is_read_is_one_that_python_reads_alike(text):
    [second], _ = read_times(Text.of([text]), "UTC")
    if second > UNREADABLE and "T24" not in text.replace(" ", "T") and "60" not in text:
        moment = datetime.fromisoformat(text[:11] + text[11:].replace(" ", ""))
        assert second == int(moment.replace(tzinfo=moment.tzinfo or UTC, microsecond=0).timestamp())


@seeded
@given(text=st.text("0123456789.-+eE", min_size=1, max_size=25) | st.floats(0, 1e15).map(repr))
def test_numbers_are_read_as_python_reads_them(text):
    try:
        expected = float(text)
    except ValueError:
        expected = float("inf")
    [found] = read_numbers(Text.of([text]))
    assert abs(found) == abs(expected) == float("inf") or found == pytest.approx(expected, rel=1e-14, abs=1e-280)
