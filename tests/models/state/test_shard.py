from datetime import date

import numpy as np
import pytest

from ebbwatch.models.calendar import day_of
from ebbwatch.models.engine.engine import Engine
from ebbwatch.models.engine.journal import Journal
from ebbwatch.models.events.batch import EVENT, Events
from ebbwatch.models.events.causes import OPEN_DAYS, Cause
from ebbwatch.models.events.kinds import Kind, Service
from ebbwatch.models.events.text import Text
from ebbwatch.models.rules import Rules
from ebbwatch.models.state.shard import Shard
from tests.support.events import events_of, rows_of


def day(text):
    return day_of(date.fromisoformat(text))


def rentals(*days, subscriber="a"):
    return events_of("vod", [{"subscriber_id": subscriber, "time": time} for time in days])


def told(engine):
    return [(alert["type"], alert["month"], alert["id"]) for alert in rows_of(engine.take_outputs().churn_alerts)]


def test_a_history_of_our_own_gives_the_values_of_the_papers_example():
    offsets, prices = [0, 0, 2, 7, 18, 33, 33, 48, 68], [2.19] * 9
    first = day("2024-01-01")
    shard = Shard(Service.VOD, Rules())
    records = [
        {"subscriber_id": "a", "time": str(np.datetime64(first + offset, "D")), "price": price}
        for offset, price in zip(offsets, prices, strict=True)
    ]
    shard.add(events_of("vod", records), arrival_day=0)
    shard.close(first + 75)
    assert shard.lrfmp().round(2).tolist() == [[68, 7, 9, 2.19, 6.77]]


def test_an_alert_that_holds_again_after_its_retraction_has_a_new_id():
    engine = Engine(Shard(Service.VOD, Rules()))
    engine.add(rentals("2024-04-05", "2024-06-05"), today=0)
    engine.close(day("2024-08-31"))
    assert ("at_risk", "2024-08", "vod:a:at_risk:2024-08:0") in told(engine)
    engine.add(rentals("2024-05-05"), today=0)  # beta falls to 0
    assert ("retracted", "2024-08", "vod:a:at_risk:2024-08:0:retracted") in told(engine)
    engine.add(rentals("2024-02-05"), today=0)  # and is 1 again
    assert ("at_risk", "2024-08", "vod:a:at_risk:2024-08:1") in told(engine)


def test_a_return_counts_at_once_but_usage_beyond_the_open_month_waits():
    engine = Engine(Shard(Service.VOD, Rules()))
    engine.add(rentals("2024-01-05", "2024-06-02"), today=0)
    engine.close(day("2024-04-30"))
    assert [kind for kind, *_ in told(engine)] == ["at_risk", "churned"]
    assert engine.shard.lrfmp()[0, :3].tolist() == [149, 0, 2]
    engine.close(day("2024-05-31"))
    assert [alert[:2] for alert in told(engine)] == [("reactivated", "2024-06")]


def usage(event_id, time, kind="call"):
    return {
        "subscriber_id": "a",
        "time": time,
        "event_id": event_id,
        "kind": kind,
        "quantity": 3,
        "amount": 0.5,
    }


def test_sealing_keeps_a_months_totals_and_refuses_its_later_usage():
    shard = Shard(Service.PREPAID, Rules())
    march = [usage("1", "2024-03-01"), usage("2", "2024-03-09"), usage("3", "2024-03-09", "recharge")]
    shard.add(events_of("prepaid", march), arrival_day=100)
    shard.close(day("2024-04-30"))
    assert not shard.seal(today=100 + OPEN_DAYS)
    assert shard.seal(today=101 + OPEN_DAYS)

    unseen = [usage("4", "2024-03-20", "sms"), usage("5", "2023-12-01"), usage("6", "2024-03-21", "recharge")]
    restored = Journal.restore(b"".join(Journal(Engine(shard)).base())).resume().engine.shard
    change = restored.add(events_of("prepaid", march + unseen), arrival_day=200)
    assert change.causes.tolist() == [Cause.SEALED_MONTH, Cause.SEALED_MONTH, 0, Cause.SEALED_MONTH, 0, 0]
    assert restored.duplicates == 1
    entries = restored.history().entries[["kind", "count", "quantity", "money", "days"]].tolist()
    assert entries == [
        (Kind.CALL, 1, 3, 0.5, 1),
        (Kind.CALL, 2, 6, 1.0, 1 | 1 << 8),
        (Kind.RECHARGE, 1, 3, 0.5, 1 << 8),
        (Kind.RECHARGE, 1, 3, 0.5, 1 << 20),
    ]


def test_a_month_stays_unsealed_while_it_is_open_or_still_getting_events():
    shard = Shard(Service.PREPAID, Rules())
    shard.add(events_of("prepaid", [usage("1", "2024-03-01"), usage("2", "2024-04-01")]), arrival_day=100)
    shard.add(events_of("prepaid", [usage("3", "2024-03-02")]), arrival_day=130)
    shard.close(day("2024-04-15"))
    assert not shard.seal(today=140)


def test_an_erased_subscriber_leaves_no_trace_and_later_events_start_anew():
    engine = Engine(Shard(Service.VOD, Rules()))
    for subscriber in ("erase-me", "b"):
        engine.add(rentals("2024-01-05", "2024-05-05", subscriber=subscriber), today=0)
    engine.close(day("2024-06-30"))
    engine.add(rentals("2024-02-05", subscriber="b"), today=0)
    kept = (
        engine.shard.profiles().rows()[1],
        engine.shard.alerts(np.array([1]))[["month", "revision"]].tolist(),
    )

    engine.forget({int(Text.of(["erase-me"]).hashes()[0]): day("2024-07-01") * 86_400})
    engine.add(rentals("2024-01-05", "2024-07-01", subscriber="erase-me"), today=0)
    assert b"erase-me" not in b"".join(Journal(engine).base())
    assert (*engine.shard.profiles().rows(), engine.shard.alerts()[["month", "revision"]].tolist()) == kept

    engine.add(rentals("2024-07-01T00:00:01", subscriber="erase-me"), today=0)
    assert engine.shard.profiles()["frequency"].to_list() == [3, 1]


@pytest.mark.parametrize(("subscribers", "events"), [(1, 2_000_000), (200_000, 2_000_000)])
def test_the_log_and_its_index_take_at_most_40_bytes_an_event(subscribers, events):
    random, shard = np.random.default_rng(0), Shard(Service.VOD, Rules())
    names = Text.of(f"subscriber-{number}" for number in range(subscribers))
    for first in range(0, events, 100_000):
        records = np.zeros(100_000, EVENT)
        records["id"] = random.integers(1, 2**64, len(records), np.uint64)
        records["day"], records["used"] = random.integers(19_000, 19_700, len(records)), True
        owners = (first + np.arange(len(records))) % subscribers
        shard.add(Events(names.take(owners), records, Text.of([""])), arrival_day=0)
    assert shard.lrfmp()[:, 2].sum() == events
    assert shard.log.kept.nbytes + shard.log.slots.nbytes <= 40 * events
