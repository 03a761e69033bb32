"""What is dropped after 35 days changes no profile or alert, and what comes too late is handed back."""

import random
from datetime import date, timedelta

import pytest

from ebbwatch.models.calendar import day_of
from ebbwatch.models.events.causes import OPEN_DAYS, Cause
from ebbwatch.models.state.entries import TOTAL
from tests.models.state.test_corrections import engine_with, event, shown
from tests.models.state.test_laws import Crashing
from tests.support import reference
from tests.support.events import accounts_of, events_of
from tests.support.live import alerts_that_hold


def call(event_id, time, **fields):
    return event(event_id, time, kind="call", **fields)


def test_a_correction_that_comes_too_late_is_handed_back():
    engine = engine_with([call("1", "2024-03-01"), event("2", "2024-03-01", kind="recharge", amount=9)], "prepaid")
    engine.seal(today=OPEN_DAYS + 1)
    late = [
        call("1", "2024-03-01", void=True),
        call("1", "2024-03-02", revision=1),
        call("1", "2024-05-01", void=True),
        event("2", "2024-03-01", void=True),  # a purchase keeps its id
    ]
    causes = engine.add(events_of("prepaid", late), today=99).causes
    assert causes.tolist() == [Cause.SEALED_MONTH, Cause.SEALED_MONTH, Cause.UNMATCHED_VOID, 0]
    assert shown(engine, "last_used", "frequency") == (date(2024, 3, 1), 0)


def test_a_former_owners_sealed_usage_is_not_counted_again():
    engine = engine_with([call("1", "2024-01-05")], "prepaid")
    changes = {"terminated": "2024-02-01", "activated": "2024-03-01"}
    records = [{"subscriber_id": "a", "status": status, "time": time} for status, time in changes.items()]
    engine.add(accounts_of("prepaid", records), today=0)
    engine.seal(today=OPEN_DAYS + 1)
    assert engine.add(events_of("prepaid", [call("1", "2024-01-05")]), today=99).causes == [Cause.SEALED_MONTH]


def test_the_first_usage_of_a_sealed_month_still_counts():
    engine = engine_with([call("1", "2024-02-01"), call("2", "2024-03-01", direction="in")], "prepaid")
    engine.seal(today=OPEN_DAYS + 1)
    assert not engine.add(events_of("prepaid", [call("3", "2024-03-02")]), today=99).causes.any()
    assert shown(engine, "status") == ("at_risk",)


def test_a_load_can_be_taken_back_for_35_days_even_where_it_moved_old_usage():
    engine = engine_with([call("1", "2024-02-01")], "prepaid")
    for load in (1, 2):
        engine.add(events_of("prepaid", [call("1", f"2024-0{2 + load}-01", load=load)]), today=9 + load)
    engine.seal(today=10 + OPEN_DAYS)
    assert engine.unload(1) and shown(engine, "last_used") == (date(2024, 4, 1),)
    engine.seal(today=11 + OPEN_DAYS)
    assert engine.unload(2) and shown(engine, "last_used") == (date(2024, 2, 1),)
    engine.add(events_of("prepaid", [call("2", "2024-04-01", load=3)]), today=50)
    engine.seal(today=51 + OPEN_DAYS)
    assert not engine.unload(3) and shown(engine, "last_used") == (date(2024, 4, 1),)


def test_a_file_that_is_loaded_every_day_takes_bounded_room():
    engine = engine_with([event("0", "2024-04-01")])
    for load in range(1, 200):
        engine.add(events_of("vod", [event("0", "2024-04-01", price=load, load=load)]), today=load)
        engine.seal(today=load)
    assert engine.shard.log.count <= OPEN_DAYS + 5 and shown(engine, "spend") == (199,)


@pytest.mark.parametrize("seed", range(4))
def test_months_of_corrections_unloads_and_sealing_give_the_reference(seed):
    draw, first, system = random.Random(seed), date(2024, 1, 1), Crashing("prepaid", {})
    events, accounts, unloaded = [], [], set()
    for today in range(0, 360, 3):
        when, load = first + timedelta(today), draw.choice([0, today + 1])
        new = [
            {"subscriber_id": str(draw.randrange(25)), "event_id": f"{today}:{number}", "time": str(when)}
            | {"kind": draw.choice(["call", "data", "recharge"]), "amount": draw.randrange(-2, 9), "load": load}
            for number in range(3)
        ]
        change = draw.choice([{"void": True}, {"revision": today, "time": str(when)}, {"amount": 7}, {}])
        new += [
            draw.choice([e for e in events + new if int(e["event_id"][:-2]) > today - 15]) | change | {"load": load}
        ]
        status = {"subscriber_id": str(draw.randrange(40)), "status": draw.choice(["terminated", "activated"])}
        events, accounts = events + new, [*accounts, status | {"time": str(when), "load": load}]
        assert Cause.SEALED_MONTH not in system.engine.add(events_of("prepaid", new), today).causes
        system.engine.add(accounts_of("prepaid", accounts[-1:]), today)
        if today > OPEN_DAYS and draw.random() < 0.2:
            unloaded.add(gone := today + 1 - 3 * draw.randrange(12))
            assert system.engine.unload(gone)
        system.engine.close(day_of(when))
        system.engine.seal(today)
        system.commit(draw.choice(["go on", "restore"]))

    events, accounts = ([each for each in sent if each["load"] not in unloaded] for sent in (events, accounts))
    profiles, alerts = reference.full_answers("prepaid", events, when, accounts=accounts)
    assert (system.engine.shard.log.kept["flags"] & TOTAL).any(), "nothing was sealed"
    assert alerts_that_hold(system.alerts) == alerts
    found = {row.pop("subscriber_id"): row for row in system.engine.shard.profiles().drop("service").to_dicts()}
    assert found == {subscriber: pytest.approx(profile) for subscriber, profile in profiles.items()}
