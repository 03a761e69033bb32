from datetime import date
from itertools import product

import numpy as np
import polars as pl
import pytest

from ebbwatch.models.errors import InputError
from ebbwatch.models.events.text import Text
from ebbwatch.models.events.times import read_times
from ebbwatch.streams.inputs.spelling.cells import text_of
from ebbwatch.streams.inputs.spelling.times import Times


def column(field, cells, delimiter=";"):
    rows = [{"subscriber_id": "7", "time": "2024-01-05", field: f'"{cell}"'} for cell in cells]
    return "\n".join(delimiter.join(row) for row in [rows[0], *(row.values() for row in rows)])


@pytest.mark.parametrize(
    "ids",
    [
        ["007", "7", "NA", "nancy", "10329300000000000001", "12e45", "a.b@c.de"],
        ["1.0", "1.1", "2.0"],
        ["007", "7", "7.0"],
    ],
)
def test_ids_stay_text(read, ids):
    assert read(column("subscriber_id", ids))["subscriber_id"] == ids


def test_whole_numbers_saved_as_floats_lose_their_point(read):
    result = read(column("subscriber_id", ["17850.0", "3.0", "17850", "nan"]))
    assert result["subscriber_id"] == ["17850", "3", "17850"]
    assert result.causes == {5: "subscriber_id is missing"}


@pytest.mark.parametrize("field", ["subscriber_id", "event_id"])
@pytest.mark.parametrize("ruined", ["1.03293E+19", "1,03293E+19", "1E+19", "1.0329e19", "10329300000000000000.0"])
def test_ids_that_a_spreadsheet_has_rounded_are_refused(read, field, ruined):
    with pytest.raises(InputError, match=r"line 3.*would merge"):
        read(column(field, ["12345", ruined]))


def test_null_is_not_an_event_id(read):
    ids = read(column("event_id", ["NULL", "NULL", "\\N", "n1"]))["event_id"]
    assert len(set(ids)) == 4 and ids[-1] == "n1"


@pytest.mark.parametrize(
    ("written", "iso"),
    [
        ("19970101", "1997-01-01"),
        ("19970101.0", "1997-01-01"),
        ("31012024", "2024-01-31"),
        ("20240131235900", "2024-01-31T23:59:00"),
        ("202401312359", "2024-01-31T23:59:00"),
        ("2024/1/31 9:05", "2024-01-31T09:05:00"),
        ("31.01.2024", "2024-01-31"),
        ("31/01/24", "2024-01-31"),
        ("1/31/2024 12:01 AM", "2024-01-31T00:01:00"),
        ("1/31/2024 12:01:02 p.m.", "2024-01-31T12:01:02"),
        ("5 Jan 2024", "2024-01-05"),
        ("05-JAN-24 11.59.00.000 PM", "2024-01-05T23:59:00"),
        ("September 1st, 2024", "2024-09-01"),
        ("Wed, 31 Jan 2024 23:59:00 -0500", "2024-01-31T23:59:00-05:00"),
        ("Wed Jan 31 23:59:00 UTC 2024", "2024-01-31T23:59:00Z"),
        ("2024-01-31 23:59:00 UTC", "2024-01-31T23:59:00Z"),
        ("2024-01-31 23:59:00 +03:00", "2024-01-31T23:59:00+03:00"),
        ("45322", "2024-01-31T00:00:00"),
        ("45322,9993055556", "2024-01-31T23:59:00"),
        ("1706745540000", "2024-01-31T23:59:00Z"),
        ("1706745540000000", "2024-01-31T23:59:00Z"),
    ],
)
def test_times_in_any_usual_spelling_become_iso(read, written, iso):
    assert read(column("time", [written]))["time"] == [iso]


@pytest.mark.parametrize(
    "written",
    ["31/02/2024", "13/13/2024", "soon", "2024-03", "5 Jan 2024 25:00", "5 Jan 2024 9:00 EST", "12"],
)
def test_what_is_no_time_is_rejected(read, written):
    assert "time is unreadable" in read(column("time", ["2024-01-05", written])).causes[3]


@pytest.mark.parametrize(
    "times",
    [
        ["2024-01-31 23:59", "2024-02-01 00:01"],
        ["31/01/2024 11:59 PM", "01/02/2024 12:01 AM"],
        ["2024-01-31T20:59Z", "2024-01-31T16:01-05:00"],
        ["1706734740", "1706734860"],
        ["45322.99931", "45323.0007"],
    ],
)
def test_midnight_falls_where_the_time_zone_has_it(read, times):
    assert read(column("time", times), timezone="Europe/Istanbul").days == ["2024-01-31", "2024-02-01"]


@pytest.mark.usefixtures("small_chunks")
@pytest.mark.parametrize(("last", "day"), [("13/02/2024", "2024-02-01"), ("02/13/2024", "2024-01-02")])
def test_the_last_row_can_settle_the_order_of_the_first(read, last, day):
    assert read(column("time", ["01/02/2024"] * 50 + [last])).days == [day] * 50 + ["2024-02-13"]


def test_dates_that_do_not_show_their_order_need_the_option(read):
    text = column("time", ["03/03/2024", "01/02/2024"])
    with pytest.raises(InputError, match=r"line 3.*2 January 2024 or 1 February 2024.*--date-order dmy"):
        read(text)
    assert read(text, date_order="mdy").days == ["2024-03-03", "2024-01-02"]


def test_a_short_year_may_come_first(read):
    text = column("time", ["24/01/15", "24/01/31"])
    with pytest.raises(InputError, match="--date-order ymd"):
        read(text)
    assert read(text, date_order="ymd").days == ["2024-01-15", "2024-01-31"]


def test_dates_in_both_orders_stop_the_file_until_one_is_chosen(read):
    text = column("time", ["13/02/2024", "01/02/2024", "02/13/2024"])
    with pytest.raises(InputError, match=r"line 4.*--date-order"):
        read(text)
    assert list(read(text, date_order="dmy").causes) == [4]


@pytest.mark.parametrize(
    "written",
    [
        "1234,5",
        "1.234,50",
        "1,234.50",
        "1 234,5",
        "1\u00a0234,50 €",
        "1'234.5",
        "$1,234.50",
        "EUR 1234.5",
        "1234,5 zł",
        "１２３４.５",
        "1.2345e3",
    ],
)
def test_money_is_read_in_any_usual_spelling(read, written):
    assert read(column("price", [written]))["price"] == [1234.5]


@pytest.mark.parametrize("written", ["-5", "(5.00)", "-$5", "$-5", "5,00-", "−5 €", "($5)"])
def test_a_refund_is_read_in_any_usual_spelling(read, written):
    assert read(column("price", ["1", written]))["price"] == [1, -5]


@pytest.mark.parametrize("written", ["about 5", "1,2,3", "1.5K", "1 2", "inf", "#DIV/0!"])
def test_what_is_no_number_is_rejected(read, written):
    assert "not a number" in read(column("price", ["1", written])).causes[3]


@pytest.mark.usefixtures("small_chunks")
@pytest.mark.parametrize(
    ("written", "last", "value"),
    [("1.234", "2,5", 1234), ("1.234", "2.5", 1.234), ("1,234", "2,5", 1.234), ("1,234", "2.5", 1234)],
)
def test_the_last_row_can_settle_the_decimal_mark_of_the_first(read, written, last, value):
    assert read(column("price", [written] * 50 + [last]))["price"] == [value] * 50 + [2.5]


@pytest.mark.parametrize("cells", [["1,234", "5"], ["1.234", "5"], ["1.234", "2,5", "2.5"]])
def test_numbers_that_do_not_show_their_mark_need_the_option(read, cells):
    with pytest.raises(InputError, match=r"line 2.*--decimal"):
        read(column("price", cells))
    assert read(column("price", cells), decimal="comma")["price"][0] == (1.234 if "," in cells[0] else 1234)


def test_three_decimals_in_a_comma_separated_file_are_plain(read):
    assert read(column("price", ["1.234", "NULL", ""], ","))["price"] == [1.234, None, None]


def test_setting_the_minutes_aside_changes_no_respelling():
    days = ["31.01.2024", "31/01/24", "31-01-24", "31/Jan/2024", "2024-01-31", "30.02.2024", "Jan 31", ""]
    clocks = [":".join(parts) for size in range(5) for parts in product(["00", "9", "57", "58"], repeat=size)]
    ends = product(["", ".25"], ["", " pm", "+05:30", "-03:58", " 2024"])
    written = ["".join(parts) for parts in product(days, " T:-", clocks, map("".join, ends))]
    times = Times("dmy", today=date(2025, 1, 1))
    quick, plain = times.respelled(Text.of(written)), text_of(times.iso(pl.Series(written)))
    assert np.array_equal(read_times(quick, "Asia/Tokyo"), read_times(plain, "Asia/Tokyo"))
