"""The core equals the plain reference under any order, batch size, duplicates, closes and restores."""

from datetime import date, timedelta

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ebbwatch.models.calendar import day_of
from ebbwatch.models.engine.engine import Engine
from ebbwatch.models.engine.journal import Journal
from ebbwatch.models.events.kinds import Service
from ebbwatch.models.rules import Rules
from ebbwatch.models.state.shard import Shard
from tests.support import reference
from tests.support.events import events_of, rows_of
from tests.support.live import alerts_that_hold

START = date(2021, 9, 1)  # months on both sides of a word of the bitmap
DAYS = st.integers(0, 700).map(lambda days: START + timedelta(days))
MONEY = st.none() | st.integers(0, 2000).map(lambda cents: cents / 100)
COMMON = {"subscriber_id": st.sampled_from(["7", "007", "é"]), "time": DAYS.map(str)}
ID = {"event_id": st.integers(1, 25).map(str)}
EVENTS = {
    "vod": st.fixed_dictionaries(COMMON | {"price": MONEY}, optional=ID),
    "prepaid": st.fixed_dictionaries(
        COMMON | {"amount": MONEY},
        optional=ID | {"kind": st.sampled_from(["call", "sms", "data", "recharge"])},
    )
    | st.fixed_dictionaries(
        COMMON | {"kind": st.just("sms"), "quantity": st.integers(0, 1), "direction": st.sampled_from(["in", "out"])}
    ),
}
RULES = st.fixed_dictionaries(
    {
        "alpha": st.integers(1, 3),
        "max_beta": st.integers(0, 6),
        "window_days": st.none() | st.integers(1, 400),
    }
)
seeded = settings(max_examples=150, derandomize=True, deadline=None)


class Crashing:
    """An engine that is stored after every step, and can be restored from what was stored."""

    def __init__(self, service, rules):
        self.journal, self.alerts = Journal(Engine(Shard(Service(service), Rules(**rules)))), []
        self.engine, self.stored = self.journal.engine, [b"".join(self.journal.base())]

    def commit(self, then):
        self.alerts += rows_of(self.engine.take_outputs().churn_alerts)
        self.stored.append(b"".join(self.journal.delta()))
        if then == "fold":
            self.stored = [b"".join(self.journal.base())]
        if then != "go on":
            self.journal = Journal.restore(self.stored[0])
            for entry in self.stored[1:]:
                self.journal.apply(entry)
            self.engine = self.journal.resume().engine


@pytest.mark.parametrize("service", ["vod", "prepaid"])
@seeded
@given(data=st.data(), rules=RULES, as_of=DAYS)
def test_any_order_batching_repeats_closes_and_restores_give_the_reference(service, data, rules, as_of):
    events = data.draw(st.lists(EVENTS[service], min_size=1, max_size=30))
    repeats = [event for event in events if "event_id" in event and data.draw(st.booleans())]
    waiting, system = data.draw(st.permutations(events + repeats)), Crashing(service, rules)
    while waiting:
        size = data.draw(st.integers(1, 8))
        system.engine.add(events_of(service, waiting[:size]), today=0)
        waiting = waiting[size:]
        if data.draw(st.booleans()):
            system.engine.close(day_of(min(data.draw(DAYS), as_of)))
            system.engine.shard.lrfmp()
        system.commit(data.draw(st.sampled_from(["go on", "restore", "fold"])))
    system.engine.close(day_of(as_of))
    system.commit("go on")

    profiles, alerts = reference.answers(service, events, as_of, **rules)
    assert alerts_that_hold(system.alerts) == alerts
    found = {row[1]: row[2:] for row in system.engine.shard.profiles().rows()}
    assert found == {subscriber: pytest.approx(profile, abs=1e-9) for subscriber, profile in profiles.items()}


@seeded
@given(events=st.lists(EVENTS["vod"], min_size=1, max_size=30), rules=RULES)
def test_input_in_time_order_gives_the_same_ids_whenever_days_close(events, rules):
    events.sort(key=lambda event: event["time"])
    at_once, day_by_day = (Engine(Shard(Service.VOD, Rules(**rules))) for _ in range(2))
    at_once.add(events_of("vod", events), today=0)
    for event in events:
        day_by_day.add(events_of("vod", [event]), today=0)
        day_by_day.close(day_of(date.fromisoformat(event["time"])) - 1)
    for engine in (at_once, day_by_day):
        engine.close(day_of(START) + 800)
    ids = [sorted(alert["id"] for alert in rows_of(e.take_outputs().churn_alerts)) for e in (at_once, day_by_day)]
    assert ids[0] == ids[1]
