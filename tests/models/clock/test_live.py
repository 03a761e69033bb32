from datetime import UTC, date, datetime

import numpy as np

from ebbwatch.models.calendar import date_of, day_of
from ebbwatch.models.clock.live import Feed
from ebbwatch.models.clock.tally import Tally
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


def feed(*partitions):
    tallies = {str(number): Tally() for number in range(len(partitions))}
    for tally, parts in zip(tallies.values(), partitions, strict=True):
        for records in parts:
            tally.add(records)
    return Feed({name: Tally.from_dict(tally.to_dict()).to_dict() for name, tally in tallies.items()})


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
    assert judged(feed([HISTORY, october]), released=verdict.releasable)[0] == "2024-10-19"
    assert judged(feed([october, traffic("2024-09-01", "2024-09-30"), HISTORY]))[0] == "2024-10-19"


def test_recharges_do_not_hide_dead_calls():
    day, verdict = judged(feed([HISTORY, traffic("2024-06-01", "2024-10-31", kind=Kind.RECHARGE)]))
    assert (day, list(verdict.releasable)) == ("2024-08-31", ["call"])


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
    assert judged(feed(months))[1].held == []


def test_a_close_by_hand_waits_only_past_31_days():
    last = day_of(date(2024, 8, 31))
    assert feed([HISTORY]).objection_to(last + 31) is None
    assert "32 days past the last event, 2024-08-31" in feed([HISTORY]).objection_to(last + 32)
