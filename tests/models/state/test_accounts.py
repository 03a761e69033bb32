from datetime import date

import pytest

from ebbwatch.models.calendar import date_of
from ebbwatch.models.engine.journal import Journal
from ebbwatch.models.events.causes import MAX_ATTRIBUTE_NAMES, MAX_ATTRIBUTES, Cause
from ebbwatch.models.events.text import Text
from ebbwatch.models.state.churn import Status
from tests.models.state.test_corrections import engine_with, event, shown
from tests.support.events import accounts_of, checked_accounts, events_of, rows_of


def account(time, status="", subscriber="a", **fields):
    return {"subscriber_id": subscriber, "time": time, "status": status, **fields}


def tell(engine, *records):
    change = engine.add(accounts_of("vod", records), today=0)
    return change, [(alert["type"], alert["month"]) for alert in rows_of(engine.take_outputs().churn_alerts)]


def test_a_termination_retracts_the_alerts_from_its_month_on():
    engine = engine_with([event("1", "2024-01-05")])
    change, told = tell(engine, account("2024-03-10", "terminated"))
    assert (told, change.ended.tolist(), shown(engine, "status")) == ([("retracted", "2024-03")], [0], ("terminated",))


def test_the_new_owner_of_a_number_inherits_nothing_and_earlier_alerts_stand():
    engine = engine_with([event("1", "2023-10-05", price=99)])
    tell(engine, account("2023-10-01", attributes={"consent": "yes"}), account("2024-02-01", "terminated"))
    tell(engine, account("2024-04-02", "activated", attributes={"region": "north"}))
    engine.add(events_of("vod", [event("2", "2024-04-03", price=1)]), today=0)
    assert engine.take_outputs().churn_alerts == [] and len(engine.shard.alerts()) == 2
    assert shown(engine, "status", "beta", "spend", "first_used", "region") == (
        "active",
        0,
        1,
        date(2024, 4, 3),
        "north",
    )
    assert "consent" not in engine.profiles().columns
    former = engine.shard.former_owners()
    assert (former.entries["money"].tolist(), date_of(former.ended[0])) == ([99], date(2024, 2, 1))


def test_a_change_of_sim_is_no_churn_even_if_the_old_line_is_terminated_too():
    engine = engine_with([event("1", "2024-01-05")])
    tell(engine, account("2024-01-20", "terminated"), account("2024-01-21", "activated", "b", previous_id="a"))
    assert engine.profiles().select("subscriber_id", "status").rows() == [("a", "switched")]
    assert len(engine.shard.alerts()) == 0 and engine.shard.history().ending[0] == Status.SWITCHED


def test_an_excluded_line_has_no_profile_alert_or_history():
    engine = engine_with([event("1", "2024-01-05", genres=["Drama"])])
    tell(engine, account("2024-04-20", "excluded"))
    shard = engine.shard
    assert [*map(len, (engine.profiles(), shard.alerts(), shard.history().entries, shard.rented().owner))] == [0] * 4


def test_an_attribute_never_hides_a_column_and_is_erased_with_its_subscriber():
    engine = engine_with([event("1", "2024-04-05"), event("1", "2024-04-05", subscriber_id="b")])
    tell(engine, account("2024-01-01", attributes={"status": "gold", "mail": "old@example.org"}))
    tell(engine, account("2024-02-01", attributes={"mail": "new@example.org"}))
    tell(engine, account("2024-02-01", subscriber="b", attributes={"region": "north"}))
    assert shown(engine, "status", "attributes.status", "mail") == ("active", "gold", "new@example.org")
    engine.forget({int(Text.of(["a"]).hashes()[0]): 1_800_000_000})
    tell(engine, account("2024-02-01", attributes={"mail": "new@example.org"}))
    assert b"example.org" not in b"".join(Journal(engine).base())
    assert shown(engine, "subscriber_id", "region") == ("b", "north")


def test_attributes_with_ever_new_names_are_refused_past_the_limit():
    engine = engine_with([event("1", "2024-04-05")])
    change, _ = tell(engine, *(account("2024-01-01", attributes={f"name {n}": "x"}) for n in range(300)))
    assert (change.causes == Cause.TOO_MANY_ATTRIBUTES).sum() == 300 - MAX_ATTRIBUTE_NAMES
    assert engine.shard.attributes().width == MAX_ATTRIBUTE_NAMES


@pytest.mark.parametrize(
    ("fields", "cause"),
    [
        ({"status": "suspended"}, Cause.BAD_STATUS),
        ({"service": "postpaid"}, Cause.BAD_SERVICE),
        ({"time": ""}, Cause.NO_TIME),
        ({"previous_id": "7" * 300}, Cause.LONG_ID),
        ({"attributes": {"": "x"}}, Cause.BAD_ATTRIBUTES),
        ({"attributes": {"note": "x" * 300}}, Cause.BAD_ATTRIBUTES),
        ({"attributes": {str(n): "x" for n in range(MAX_ATTRIBUTES + 1)}}, Cause.BAD_ATTRIBUTES),
    ],
)
def test_a_bad_account_record_gets_its_cause_and_gives_no_event(fields, cause):
    good = account("2024-01-01", " Activated", attributes={str(n): "x" for n in range(MAX_ATTRIBUTES)})
    found = checked_accounts([good, good | fields, good])
    assert found.causes.tolist() == [0, cause, 0] and set(found.origins) == {0, 2}
