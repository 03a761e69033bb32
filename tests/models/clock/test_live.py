from datetime import UTC, date, datetime

import numpy as np
import pytest

from ebbwatch.models.calendar import date_of, day_of
from ebbwatch.models.clock.day_counts import DayCounter
from ebbwatch.models.clock.live import FeedVolume, LoadedVolume
from ebbwatch.models.clock.requests import ClockRequest, CloseByHand
from ebbwatch.models.events.batch import EVENT
from ebbwatch.models.events.kinds import Kind
from ebbwatch.models.state.churn import NO_DAY

LATER = datetime(2025, 6, 1, tzinfo=UTC).timestamp()


def traffic(first, last, a_day=240, kind=Kind.CALL):
    """Evenly spread from the start of `first` to the end of `last`."""
    start, end = (day_of(date.fromisoformat(day)) * 86_400 for day in (first, last))
    records = np.zeros((end - start) // 86_400 * a_day + a_day, EVENT)
    records["second"] = start + np.arange(len(records)) * 86_400 // a_day
    records["day"], records["kind"] = records["second"] // 86_400, kind
    return records


def counted(*parts):
    counter = DayCounter()
    for records in parts:
        counter = DayCounter(counter.counts())
        counter.add(records)
    return counter.counts()


def feed(*partitions, loads=()):
    produced = {str(number): counted(*parts) for number, parts in enumerate(partitions)}
    return FeedVolume(produced, LoadedVolume([counted(load[::2]), counted(load[1::2])] for load in loads))


def judged(feed, now=LATER, released=None, timezone="UTC", as_of=NO_DAY):
    verdict = feed.closable(as_of, released or {}, now, 6 * 3600, timezone)
    return str(date_of(verdict.day)), verdict


HISTORY = traffic("2024-06-01", "2024-08-31")


def test_a_dead_feed_holds_the_clock_before_its_last_day():
    assert judged(feed([HISTORY]))[0] == "2024-08-30"


def test_the_feed_and_the_wall_clock_must_both_be_past_the_grace():
    september = traffic("2024-09-01", "2024-09-01")
    six = datetime(2024, 9, 1, 6, tzinfo=UTC).timestamp()
    assert judged(feed([HISTORY, september[:60]]))[0] == "2024-08-30"
    assert judged(feed([HISTORY, september]), now=six - 1)[0] == "2024-08-30"
    assert judged(feed([HISTORY, september]), now=six)[0] == "2024-08-31"


def test_a_day_ends_by_the_time_zone_through_a_daylight_saving_change():
    spring = feed([traffic("2024-03-01", "2024-04-02")])
    end = datetime(2024, 4, 1, 4, tzinfo=UTC).timestamp()  # 06:00 in Berlin, a day after the change
    assert [judged(spring, now, timezone="Europe/Berlin")[0] for now in (end - 1, end)] == [
        "2024-03-30",
        "2024-03-31",
    ]


def test_stray_dates_move_nothing():
    assert judged(feed([HISTORY, traffic("2024-09-10", "2024-09-10", 1)]))[0] == "2024-08-30"
    assert judged(feed([HISTORY, traffic("2025-03-01", "2025-03-01", 20)]))[0] == "2024-08-30"
    thin = traffic("2024-06-01", "2024-08-31", 8)
    assert judged(feed([thin, traffic("2024-09-20", "2024-09-20", 1)]))[0] == "2024-08-30"


def test_a_gap_between_history_and_the_live_feed_holds_until_it_is_filled_or_released():
    october = traffic("2024-10-01", "2024-10-20")
    day, verdict = judged(feed([HISTORY, october]))
    assert day == "2024-08-31"
    assert "call had under a tenth of the usual 240 events a day from 2024-09-01 to 2024-09-30" in verdict.held[0]
    assert judged(feed([HISTORY, october]), released=dict.fromkeys(verdict.causes, verdict.wanted))[0] == "2024-10-19"
    assert judged(feed([october, traffic("2024-09-01", "2024-09-30"), HISTORY]))[0] == "2024-10-19"


def test_recharges_do_not_hide_dead_calls():
    day, verdict = judged(feed([HISTORY, traffic("2024-06-01", "2024-10-31", kind=Kind.RECHARGE)]))
    assert (day, list(verdict.causes)) == ("2024-08-31", ["call"])


def test_a_lost_partition_holds_the_clock_and_one_that_is_always_quiet_does_not():
    flowing = [traffic("2024-06-01", "2024-09-10")]
    assert judged(feed(flowing, [HISTORY]))[0] == "2024-08-31"
    assert judged(feed(flowing, [], [traffic("2024-06-01", "2024-08-01", 99)]))[0] == "2024-09-09"


def test_a_flow_that_was_released_holds_again_only_after_it_is_steady_again():
    others, released = (
        [traffic("2024-06-01", "2024-12-31", kind=Kind.SMS)],
        {"call": day_of(date(2024, 9, 2))},
    )
    assert judged(feed([HISTORY, *others]), released=released)[0] == "2024-12-30"
    assert judged(feed([HISTORY, traffic("2024-10-01", "2024-10-31"), *others]), released=released)[0] == "2024-10-31"


def test_monthly_totals_are_not_a_steady_flow():
    months = [traffic(day, day, 5000) for day in ("2024-01-31", "2024-02-29", "2024-03-31")]
    assert judged(feed(months))[1].held == ()


def test_a_close_by_hand_waits_only_past_31_days():
    last = day_of(date(2024, 8, 31))
    assert feed([HISTORY]).objection_to(last + 31) is None
    assert "32 days past the last event, 2024-08-31" in feed([HISTORY]).objection_to(last + 32)


def without_weekdays(records, *weekdays, keep_one_in=10**9):
    is_quiet = np.isin((records["day"] + 3) % 7, weekdays)
    return records[~is_quiet | (np.arange(1, len(records) + 1) % keep_one_in == 0)]


@pytest.mark.parametrize("start", range(1, 8))
@pytest.mark.parametrize(("weekdays", "keep_one_in"), [((6,), 10**9), ((6,), 15), ((5, 6), 10**9)])
def test_a_feed_that_is_quiet_on_the_same_days_of_each_week_is_never_held(start, weekdays, keep_one_in):
    records = without_weekdays(traffic(f"2024-06-0{start}", "2024-08-31"), *weekdays, keep_one_in=keep_one_in)
    as_of = NO_DAY
    for today in np.unique(records["day"])[:15]:
        as_of, _, held, _ = judged(feed([records[records["day"] <= today]]), as_of=as_of)[1]
        assert held == ()
    assert judged(feed([records]))[1].held == ()


def test_a_lost_weekday_is_a_hole_in_such_a_feed_too():
    records = without_weekdays(HISTORY, 6)
    assert judged(feed([records[records["day"] != day_of(date(2024, 8, 14))]]))[0] == "2024-08-13"


def test_the_end_of_a_load_is_no_hole_in_a_partition_and_a_load_fills_one():
    september, october = traffic("2024-09-01", "2024-09-20"), traffic("2024-10-01", "2024-10-20")
    assert judged(feed([], [september], loads=[HISTORY]))[0] == "2024-09-19"
    assert judged(feed([], [october], loads=[HISTORY]))[0] == "2024-08-31"
    assert judged(feed([HISTORY, october], loads=[traffic("2024-09-01", "2024-09-30")]))[0] == "2024-10-19"


@pytest.mark.parametrize(("loaded", "live"), [(Kind.CALL, Kind.OTHER), (Kind.OTHER, Kind.SMS)])
def test_usage_goes_on_where_only_the_history_or_only_the_live_feed_states_its_kind(loaded, live):
    history = [traffic("2024-06-01", "2024-08-31", kind=loaded)]
    assert judged(feed([traffic("2024-09-01", "2024-09-20", kind=live)], loads=history))[0] == "2024-09-19"
    assert judged(feed([traffic("2024-09-05", "2024-09-20", kind=live)], loads=history))[0] == "2024-08-31"


def test_neither_a_repeated_load_nor_a_day_in_many_parts_is_a_hole():
    day = traffic("2024-09-01", "2024-09-01")
    later = traffic("2024-09-02", "2024-09-05")
    assert judged(feed([later], loads=[HISTORY] * 11 + np.split(day, 24)))[0] == "2024-09-04"


def test_a_stray_date_that_is_loaded_again_is_still_one_witness():
    thin = np.concatenate([traffic("2024-06-01", "2024-08-31", 8), traffic("2024-09-20", "2024-09-20", 1)])
    assert judged(feed(loads=[thin] * 3))[0] == "2024-08-30"


def test_the_latest_close_by_hand_counts_and_only_a_later_release_is_for_it():
    wrong, right, release = ClockRequest(close=500), ClockRequest(close=100), ClockRequest(release=True)
    assert CloseByHand.among({"a": wrong, "b": release, "c": right}, 1000) == ("c", 100, False)
    assert CloseByHand.among({"a": wrong, "b": release}, 400) == ("a", 400, True)


def test_a_close_that_looked_mistyped_waits_until_the_feed_has_reached_its_day():
    close = CloseByHand("a", day_of(date(2024, 9, 20)))
    assert close.objection(feed([HISTORY]), was_doubted=False) is None
    assert close.objection(feed([HISTORY]), was_doubted=True)
    assert close.objection(feed([HISTORY, traffic("2024-09-01", "2024-09-20")]), was_doubted=True) is None
