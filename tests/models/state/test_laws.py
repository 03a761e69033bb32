"""The core equals the plain reference under any order, batch size, repeats, closes, unloads and restores."""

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
from tests.support.events import accounts_of, events_of, rows_of
from tests.support.live import alerts_that_hold

START = date(2021, 9, 1)  # months on both sides of a word of the bitmap
DAYS = st.integers(0, 700).map(lambda days: START + timedelta(days))
NEAR_DAYS = st.sampled_from([0, 1, 29, 30, 45, 200]).map(lambda days: START + timedelta(days))
MONEY = st.none() | st.integers(-500, 2000).map(lambda cents: cents / 100)
SUBSCRIBERS = st.sampled_from(["7", "007", "é"])
COMMON = {"subscriber_id": SUBSCRIBERS, "time": (DAYS | NEAR_DAYS).map(str)}
ID = {"event_id": st.integers(1, 25).map(str)}
LOAD = {"load": st.integers(1, 3)}
KINDS = st.sampled_from(["call", "sms", "data", "recharge", "refund"])
USAGE = {"kind": KINDS, "quantity": st.integers(0, 2), "direction": st.sampled_from(["in", "out"])}
EVENTS = {
    "vod": st.fixed_dictionaries(COMMON | {"price": MONEY}, optional=ID),
    "prepaid": st.fixed_dictionaries(COMMON | {"amount": MONEY}, optional=ID | USAGE),
}
VERSION = LOAD | {"revision": st.integers(0, 2), "void": st.sampled_from([False, False, True])}
CONTESTED = COMMON | {"subscriber_id": st.just("7"), "event_id": st.integers(1, 4).map(str)}
CORRECTIONS = {
    "vod": st.fixed_dictionaries(CONTESTED | {"price": MONEY}, optional=VERSION),
    "prepaid": st.fixed_dictionaries(CONTESTED | {"amount": MONEY}, optional=VERSION | USAGE),
}
ACCOUNTS = st.fixed_dictionaries(
    COMMON | {"status": st.sampled_from(["", "activated", "activated", "terminated", "terminated", "excluded"])},
    optional=LOAD | {"previous_id": SUBSCRIBERS, "service": st.sampled_from(["vod", "prepaid"])},
)
ATTRIBUTES = st.dictionaries(st.sampled_from(["region", "tariff"]), st.sampled_from(["north", "é\nb", ""]))
RULES = st.fixed_dictionaries(
    {
        "alpha": st.integers(1, 3),
        "max_beta": st.integers(0, 6),
        "window_days": st.none() | st.integers(1, 400),
    }
)
seeded = settings(max_examples=80, derandomize=True, deadline=None)


class Crashing:
    """An engine that is stored after every step, and can be restored from what was stored."""

    def __init__(self, service, rules):
        self.journal, self.alerts = Journal(Engine(Shard(Service(service), Rules(**rules)))), []
        self.engine, self.stored = self.journal.engine, [b"".join(self.journal.base())]

    def commit(self, then):
        self.alerts += rows_of(self.engine.take_outputs().churn_alerts)
        if then == "fold" or self.journal.needs_base:
            self.stored = [b"".join(self.journal.base())]
        else:
            self.stored.append(b"".join(self.journal.delta()))
        if then != "go on":
            self.journal = Journal.restore(self.stored[0])
            for entry in self.stored[1:]:
                self.journal.apply(entry)
            self.engine = self.journal.resume().engine


def check_against_the_reference(service, data, rules, as_of, events, accounts=(), unloaded=()):
    repeats = [event for event in events if "event_id" in event and data.draw(st.booleans())]
    waiting, system = data.draw(st.permutations([*events, *repeats, *accounts, *unloaded])), Crashing(service, rules)
    while waiting:
        size = data.draw(st.integers(1, 8))
        for load in (step for step in waiting[:size] if isinstance(step, int)):
            assert system.engine.unload(load)
        records, waiting = [step for step in waiting[:size] if isinstance(step, dict)], waiting[size:]
        system.engine.add(events_of(service, [record for record in records if "status" not in record]), today=0)
        if own := [record for record in records if "status" in record]:
            system.engine.add(accounts_of(service, own), today=0)
        if data.draw(st.booleans()):
            system.engine.close(day_of(min(data.draw(DAYS), as_of)))
            system.engine.shard.lrfmp()
        system.commit(data.draw(st.sampled_from(["go on", "restore", "fold"])))
    system.engine.close(day_of(as_of))
    system.commit("go on")

    events, accounts = ([each for each in sent if each.get("load") not in unloaded] for sent in (events, accounts))
    profiles, alerts = reference.full_answers(service, events, as_of, **rules, accounts=accounts)
    assert alerts_that_hold(system.alerts) == alerts
    shard = system.engine.shard
    assert shard.listed_count == len(profiles)
    found = {row.pop("subscriber_id"): row for row in shard.profiles().drop("service").to_dicts()}
    for subscriber, named in zip(found, shard.attributes(shard.listed()).to_dicts(), strict=False):
        found[subscriber] |= {name: value for name, value in named.items() if value}
    assert found == {subscriber: pytest.approx(profile, abs=1e-9) for subscriber, profile in profiles.items()}


@pytest.mark.parametrize("service", ["vod", "prepaid"])
@seeded
@given(data=st.data(), rules=RULES, as_of=DAYS)
def test_any_order_batching_repeats_closes_and_restores_give_the_reference(service, data, rules, as_of):
    events = data.draw(st.lists(EVENTS[service], min_size=1, max_size=30))
    check_against_the_reference(service, data, rules, as_of, events)


@pytest.mark.parametrize("service", ["vod", "prepaid"])
@seeded
@given(data=st.data(), rules=RULES, as_of=DAYS, unloaded=st.sets(LOAD["load"], max_size=2))
def test_so_do_corrections_and_a_load_taken_back_was_never_sent(service, data, rules, as_of, unloaded):
    events = data.draw(st.lists(CORRECTIONS[service], min_size=6, max_size=25))
    check_against_the_reference(service, data, rules, as_of, events, unloaded=sorted(unloaded))


@pytest.mark.parametrize("service", ["vod", "prepaid"])
@seeded
@given(data=st.data(), rules=RULES, as_of=DAYS, unloaded=st.sets(LOAD["load"], max_size=1))
def test_and_so_do_accounts(service, data, rules, as_of, unloaded):
    events = data.draw(st.lists(EVENTS[service] | CORRECTIONS[service], min_size=6, max_size=20))
    accounts = data.draw(st.lists(ACCOUNTS, min_size=3, max_size=8))
    for record in {(record["time"], record.get("load")): record for record in accounts}.values():
        record["attributes"] = data.draw(ATTRIBUTES)
    check_against_the_reference(service, data, rules, as_of, events, accounts, sorted(unloaded))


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
