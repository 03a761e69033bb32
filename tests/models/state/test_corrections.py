from datetime import date

import pytest

from ebbwatch.models.calendar import day_of
from ebbwatch.models.engine.engine import Engine
from ebbwatch.models.events.causes import Cause
from ebbwatch.models.events.kinds import Service
from ebbwatch.models.rules import Rules
from ebbwatch.models.state.changes import Outcome
from ebbwatch.models.state.shard import Shard
from tests.support.events import checked, events_of, rows_of


def event(event_id, time, **fields):
    return {"subscriber_id": "a", "event_id": event_id, "time": time, **fields}


def engine_with(records, service="vod", as_of=date(2024, 4, 30)):
    engine = Engine(Shard(Service(service), Rules()))
    engine.add(events_of(service, records), today=0)
    engine.close(day_of(as_of))
    engine.take_outputs()
    return engine


def shown(engine, *columns):
    return engine.profiles().select(columns).row(0)


@pytest.mark.parametrize("step", [1, -1])
@pytest.mark.parametrize("lists", [(["Drama"], ["Kids"]), (["Drama"], ["Drama", "Kids"]), ([], ["Kids"])])
def test_of_equal_rentals_with_other_genres_the_same_one_counts_in_any_order(lists, step):
    def genres_kept(records):
        rented = engine_with(records).shard.rented()
        return [rented.lists[int(number)] for number in rented.genres]

    repeats = [event("1", "2024-04-01", price=2, genres=genres) for genres in lists]
    assert genres_kept(repeats[::step]) == genres_kept(repeats)
    assert len(genres_kept(repeats)[0]) == max(map(len, lists))


def test_a_refund_comes_off_the_spend_even_under_the_id_of_its_purchase():
    records = [event("1", "2024-01-05", price=4), event("2", "2024-04-10", price=60)]
    engine = engine_with([*records, *[event("2", "2024-04-11", price=-60)] * 2])
    assert shown(engine, "frequency", "monetary", "spend", "last_used") == (2, 2, 4, date(2024, 4, 10))
    engine.add(events_of("vod", [event("3", "2024-04-12", price=-10)]), today=0)
    assert shown(engine, "frequency", "monetary", "spend") == (2, 0, -6)
    assert len(engine.shard.rented().owner) == 2


def test_a_debit_is_usage_with_a_charge_of_its_size():
    engine = engine_with([event("1", "2024-04-06", kind="call", amount=-0.5)], "prepaid")
    assert shown(engine, "status", "days_silent", "spend") == ("active", 24, 0)
    assert engine.shard.history().entries["money"].tolist() == [0.5]


def test_a_void_that_takes_a_months_only_usage_away_reveals_a_silence():
    engine = engine_with([event("1", "2024-02-05"), event("2", "2024-03-05"), event("3", "2024-03-20")])
    assert len(engine.add(events_of("vod", [event("3", "2024-03-20", void=True)]), today=0).alerts) == 0
    change = engine.add(events_of("vod", [event("2", "2024-03-05", void=True)]), today=0)
    told = [(alert["type"], alert["month"]) for alert in rows_of(engine.take_outputs().churn_alerts)]
    assert told == [("retracted", "2024-04"), ("at_risk", "2024-03"), ("churned", "2024-04")]
    assert change.alerts["revealed"].all() and len(change.events) == 0


def test_a_plain_late_event_reveals_nothing_even_after_a_correction():
    engine = engine_with([event("1", "2023-12-05", revision=1)])
    alerts = engine.add(events_of("vod", [event("2", "2024-01-05", revision=7)]), today=0).alerts
    assert len(alerts) and not alerts["revealed"].any()


def test_each_event_of_a_load_is_added_changed_or_already_there():
    engine = engine_with([event(name, "2024-04-01", price=10, load=1) for name in "abc"])
    newer = [event("a", "2024-04-01", price=10), event("b", "2024-04-01", price=1), event("d", "2024-04-02")]
    change = engine.add(events_of("vod", [*newer, event("c", "2024-04-01", void=True)]).in_load(2), today=0)
    assert change.outcomes.tolist() == [Outcome.ALREADY_THERE, Outcome.CHANGED, Outcome.ADDED, Outcome.CHANGED]
    assert shown(engine, "frequency", "spend") == (3, 11)
    assert engine.unload(2) and shown(engine, "frequency", "spend") == (3, 30)
    assert set(engine.add(events_of("vod", newer).in_load(2), today=0).outcomes) == {Outcome.DROPPED}


def test_revisions_within_a_second_and_beyond_a_floats_digits_stay_apart():
    for older, newer in (("2024-04-01T10:00:00.1Z", "2024-04-01T10:00:00.25Z"), (2**62, 2**62 + 1)):
        records = [event("1", "2024-04-01", price=1, revision=newer), event("1", "2024-04-01", price=9, revision=older)]
        assert shown(engine_with(records), "spend") == (1,)


def test_many_revisions_of_one_event_take_linear_time():
    engine = engine_with([event("1", "2024-04-01", price=number, revision=number) for number in range(100_000)])
    assert shown(engine, "frequency", "spend") == (1, 99_999)


@pytest.mark.parametrize(
    ("fields", "cause"),
    [
        ({"revision": -1}, Cause.BAD_REVISION),
        ({"revision": 1.5}, Cause.BAD_REVISION),
        ({"revision": 2**64}, Cause.BAD_REVISION),
        ({"revision": [1]}, Cause.BAD_REVISION),
        ({"void": "perhaps"}, Cause.BAD_VOID),
        ({"void": {"really": True}}, Cause.BAD_VOID),
        ({"void": True, "event_id": None}, Cause.VOID_WITHOUT_ID),
        ({"void": None, "revision": None}, Cause.FINE),
    ],
)
def test_a_bad_correction_gets_its_cause(fields, cause):
    good = event("1", "2024-04-01")
    assert checked("vod", [good, good | fields, good])[1] == [0, cause, 0]
