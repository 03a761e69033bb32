from datetime import UTC, date, datetime

import pytest

from ebbwatch.models.calendar import day_of
from ebbwatch.models.errors import InputError
from ebbwatch.models.events.kinds import Service
from ebbwatch.models.rules import Rules
from ebbwatch.models.state.shard import Shard
from ebbwatch.streams.inputs import open_inputs
from ebbwatch.streams.settings.inputs import InputOptions

HEADER = "subscriber_id,month,calls,sms,data,recharges,recharge_amount\n"


def test_a_row_becomes_events_on_the_last_day_of_its_month(read):
    result = read(HEADER + "7,2024-02,12,0,1.5,2,30\n", service="usage")
    assert result["kind"] == ["call", "sms", "data", "recharge"]
    assert result["quantity"] == [12, 0, 1.5, 2] and result["amount"] == [None, None, None, 15]
    assert set(result.days) == {"2024-02-29"} and len(set(result["event_id"])) == 4


def test_a_row_of_zeros_makes_its_month_known_without_usage(read):
    result = read(HEADER + "7,2024-02,0,0,,0,0\n", service="usage")
    assert (result["quantity"], result.days) == ([0] * 4, ["2024-02-29"] * 4)


@pytest.mark.parametrize(
    "text",
    [
        "msisdn,period,voice,topups\n7,202403,1,0",
        "msisdn,date,calls\n7,Mar-24,1",
        "msisdn,Month,calls\n7,15/03/2024,1",
        "msisdn,date,calls,sms\n7,2024-03-01,1,0",
        "msisdn,month,calls\n7,2024-03-01T00:00:00+03:00,1",
        "msisdn,date,calls\n7,2024-03-01,1",
        "msisdn,year,month,calls\n7,2024,3,1",
        '{"subscriber_id": 7, "month": "2024-03", "calls": 1}',
    ],
)
def test_months_and_totals_go_by_several_names(read, text):
    result = read(text, service="usage")
    assert (set(result.days), result["kind"][0], result["quantity"][0]) == ({"2024-03-31"}, "call", 1)


def test_totals_of_days_are_not_taken_for_months(read):
    with pytest.raises(InputError, match="middle of a month"):
        read("msisdn,date,calls,sms\n7,2024-03-01,1,0\n7,2024-03-02,1,0\n", service="usage")


def test_an_extra_column_called_data_does_not_make_events_totals(read):
    assert read("subscriber_id,time,data\n7,2024-03-02,x\n", service="usage").days == ["2024-03-02"]


@pytest.mark.parametrize(("today", "day"), [((6, 15), "06-15"), ((6, 30), "06-29"), ((7, 1), "06-30")])
def test_the_month_of_the_wall_clock_stays_open(read, today, day):
    now = datetime(2025, *today, 12, tzinfo=UTC).timestamp()
    assert read(HEADER + "7,2025-06,1,0,0,0,0\n", service="usage", now=now).days == [f"2025-{day}"] * 4


@pytest.mark.parametrize(
    ("row", "cause"),
    [
        ("8,2024-13,1,1,1,1,1", "month"),
        ("8,2026-01,1,1,1,1,1", "future"),
        ("8,2024-02,1,x,1,1,1", "not a number"),
        ("8,2024-02,1,1,1,1,-5", "negative"),
        ("8,2024-02,1,1,1,1.5,1", "whole number"),
        ("8,2024-02,1,1,1,1000000000,1", "whole number"),
        (",2024-02,1,1,1,1,1", "subscriber_id"),
    ],
)
def test_a_bad_row_is_rejected_whole(read, row, cause):
    result = read(HEADER + f"7,2024-01,1,1,1,0,0\n{row}\n7,2024-02,1,0,0,0,0\n", service="usage")
    assert result["subscriber_id"] == ["7"] * 8 and result.reader.rows == 3
    assert list(result.causes) == [3] and cause in result.causes[3]


def test_a_newer_export_updates_a_month_and_doubles_nothing(save):
    older, newer = HEADER + "7,2024-01,5,0,0,2,20\n", HEADER + "7,2024-01,9,0,0,3,24\n7,2024-02,1,0,0,0,0\n"
    shard = Shard(Service.PREPAID, Rules())
    with open_inputs(InputOptions(usage=[save(older), save(newer), save(older)]), "UTC") as readers:
        for chunk in readers[Service.PREPAID].chunks():
            shard.add(chunk.events, 0)
    shard.close(day_of(date(2024, 2, 29)))
    assert shard.profiles().select("frequency", "monetary").rows() == [(3, 8)]


@pytest.mark.parametrize("order", [(1, 2), (2, 1)])
@pytest.mark.parametrize(
    ("newer", "expected"),
    [("1,0,0,1,10", (1, 10, "active")), ("0,0,0,2,10", (2, 5, "unused")), ("0,0,0,0,0", (0, None, "unused"))],
)
def test_a_later_load_corrects_a_month_downwards(save, order, newer, expected):
    rows, shard = {1: "5,3,0,3,1020", 2: newer}, Shard(Service.PREPAID, Rules())
    for load in order:
        with open_inputs(InputOptions(usage=[save(f"{HEADER}7,2024-01,{rows[load]}\n")]), "UTC") as readers:
            for chunk in readers[Service.PREPAID].chunks():
                shard.add(chunk.events.in_load(load), 0)
    shard.close(day_of(date(2024, 1, 31)))
    assert shard.profiles().select("frequency", "monetary", "status").rows() == [expected]
    shard.unload(2)
    assert shard.profiles().select("frequency", "monetary", "status").rows() == [(3, 340, "active")]
