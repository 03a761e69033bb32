import json
from pathlib import Path

import numpy as np
import pytest

from ebbwatch.models.messages import Cancellation, Trigger
from ebbwatch.models.rules import Rules
from ebbwatch.models.segments.learner import learn
from ebbwatch.models.segments.options import SegmentOptions
from ebbwatch.models.stored import unpack
from ebbwatch.models.triggers.eligibility import Eligibility
from ebbwatch.models.triggers.inheritance import Heritage
from ebbwatch.models.triggers.records import SENT_TO_HASH
from ebbwatch.models.version_1 import ledger_layout
from tests.support.campaign import Campaign, leaver, triggered
from tests.support.events import events_of
from tests.support.histories import day, operator_events, operator_model


def test_an_alert_gives_one_trigger_that_names_it():
    campaign = triggered()
    (trigger,) = campaign.messages

    Trigger.model_validate_json(json.dumps(trigger))
    assert (trigger["type"], trigger["action"], trigger["month"]) == ("at_risk", "retention_offer", "2024-04")
    assert (trigger["occurred_at"], trigger["expires_at"]) == ("2024-05-01T00:00:00Z", "2024-05-15T00:00:00Z")
    assert campaign.grounds[trigger["rests_on"]]["type"] == "at_risk"
    assert campaign.crash().send() == []


def test_a_month_ends_in_the_operators_time_zone():
    (trigger,) = triggered(rules=Rules(timezone="Europe/Istanbul")).messages
    assert trigger["occurred_at"] == "2024-04-30T21:00:00Z"


@pytest.mark.parametrize(
    ("made", "now", "count"),
    [
        ("2024-01-01", "2024-05-15", 1),
        ("2024-01-01", "2024-05-15T00:01", 0),
        ("2024-05-01T00:01", "2024-05-02", 0),
    ],
)
def test_only_what_is_recent_and_newer_than_the_namespace_triggers(made, now, count):
    assert len(leaver(made=made).close("2024-04-30", now).send()) == count


def test_a_candidate_expires_while_it_waits_and_so_does_one_whose_month_closes_too_late():
    assert leaver().close("2024-04-30", "2024-05-16").verdicts() == {"a": Eligibility.EXPIRED}
    assert leaver().close("2024-04-30").at("2024-05-16").verdicts() == {"a": Eligibility.EXPIRED}


@pytest.mark.parametrize("time", ["2024-04-01", "2024-05-01T03:00", "2024-06-02"])
@pytest.mark.parametrize("kind", ["call", "recharge"])
def test_any_activity_since_the_silence_began_stops_or_cancels(time, kind):
    assert leaver().add("a", time, kind=kind).close("2024-04-30").send() == []
    assert leaver().close("2024-04-30").add("a", time, kind=kind).crash().send() == []
    campaign = triggered().crash().add("a", time, time, kind=kind).add("a", time, kind=kind)

    trigger, cancellation = campaign.messages
    assert Cancellation.model_validate(cancellation).cancels == trigger["id"]
    assert campaign.book.sent.groups["contacted"] == {"triggered": 1, "returned": 1}


@pytest.mark.parametrize(
    ("time", "fields"),
    [
        ("2024-05-01", {"kind": "sms", "direction": "in"}),
        ("2024-05-01", {"quantity": 0}),
        ("2024-03-31", {"kind": "recharge"}),
    ],
)
def test_the_campaigns_own_message_or_older_activity_is_no_return(time, fields):
    assert len(leaver().add("a", time, **fields).close("2024-04-30").send()) == 1
    assert triggered().add("a", time, **fields).causes == []


def test_old_history_that_retracts_the_alert_stops_or_cancels():
    assert leaver().close("2024-04-30").add("a", "2023-12-10").send() == []
    campaign = triggered().add("a", "2023-12-10")
    assert campaign.causes == ["retracted"]
    assert campaign.book.sent.groups["contacted"]["returned"] == 0


def test_an_erasure_cancels_and_leaves_the_others_triggers_in_place():
    campaign = leaver().add("b", "2024-03-10").add("c", "2024-03-10").close("2024-04-30")
    campaign.send()
    campaign.forget("a").add("c", "2024-05-01").crash().add("b", "2024-05-01")
    cancelled = [(each["subscriber_id"], each["cause"]) for each in campaign.messages[3:]]
    assert cancelled == [("a", "erased"), ("c", "returned"), ("b", "returned")]


def test_a_return_is_welcomed_at_its_own_time_and_later_usage_does_not_cancel_that():
    campaign = Campaign().add("a", "2023-12-10").close("2024-04-10")
    (trigger,) = campaign.add("a", "2024-04-11T05:30:00Z", "2024-04-11T05:00:00Z").send()
    assert (trigger["action"], trigger["occurred_at"]) == ("welcome_back", "2024-04-11T05:00:00Z")
    assert campaign.add("a", "2024-04-12").causes == []
    assert campaign.add("a", "2024-01-10", "2024-02-10").causes == ["retracted"]


def test_history_that_reveals_an_old_return_triggers_nothing():
    campaign = Campaign().add("a", "2024-04-02").close("2024-04-25")
    assert campaign.add("a", "2023-12-10", "2024-04-26").send() == []
    assert "reactivated" in {alert["type"] for alert in campaign.grounds.values()}


def test_the_do_not_contact_list_stops_and_cancels():
    listed = leaver(listed=["a"]).close("2024-04-30")
    assert listed.verdicts() == {"a": Eligibility.DO_NOT_CONTACT}
    campaign = triggered()
    campaign.book.sent.block(listed.policy.listed)
    assert campaign.commit().causes == ["do_not_contact"]


def test_a_hold_outs_trigger_names_no_action_and_counts_apart():
    campaign = triggered(hold_out=1).add("a", "2024-05-02")
    assert [(each["hold_out"], each["action"]) for each in campaign.messages] == [
        (True, "none"),
        (True, "cancel"),
    ]
    assert campaign.book.sent.groups["hold_out"] == {"triggered": 1, "returned": 1}


def test_an_heir_keeps_the_cool_down_and_cancels_for_subscribers_who_appear_later():
    source, heir = triggered(), Campaign().add("b", "2024-04-10")
    for step in (heir.commit, lambda: heir.add("a", "2024-02-10", "2024-03-10"), heir.crash):
        step().book.adoption.expect(Heritage.of(source.engine, source.book.sent, source.book.candidates))
        heir.book.adoption.adopt(heir.now)
    assert heir.close("2024-04-30").verdicts() == {"a": Eligibility.SUPERSEDED}

    heir.add("a", "2024-05-02").crash().book.adoption.expect(
        Heritage.of(source.engine, source.book.sent, source.book.candidates)
    )
    heir.book.adoption.adopt(heir.now)
    assert [each["cancels"] for each in heir.add("a", "2024-05-03").messages] == [source.messages[0]["id"]]


def test_an_heir_that_has_seen_the_return_cancels_a_trigger_that_the_first_release_stored():
    heir = leaver().add("a", "2024-05-02", kind="recharge")
    _, stored = unpack((Path(__file__).parents[2] / "fixtures" / "trigger-ledger-1.bin").read_bytes(), ledger_layout)
    heir.book.adoption.expect(Heritage(stored.read("records", SENT_TO_HASH)))
    heir.book.adoption.adopt(heir.now)
    assert [each["cancels"] for each in heir.commit().messages] == ["prepaid:a:trigger:1714543200"]


def renters(**options):
    """Two segments: those who rent weekly until now, and those who stopped in January. `a` rents weekly."""
    campaign = Campaign("vod", **options)
    weeks = np.arange("2023-10-01", "2024-04-05", 7, dtype="M8[D]").astype(str).tolist()
    for number in range(12):
        campaign.add(f"keen-{number}", *weeks[number % 3 :], price=2)
        campaign.add(f"gone-{number}", *weeks[number % 3 : 16], price=2)
    campaign.add("a", *weeks[:24], price=2).close("2024-04-01")
    campaign.engine.use_segments(learn(campaign.engine.shard.lrfmp(), None, SegmentOptions(segments=2)))
    return campaign.commit()


def test_a_move_away_is_about_a_silence_and_a_first_segment_is_no_move():
    campaign = renters(triggers=[{"type": "segment_move", "action": "remind"}])
    assert campaign.send() == []
    campaign.close("2024-07-10")
    trigger = next(each for each in campaign.send() if each["subscriber_id"] == "a")

    change = campaign.grounds[trigger["rests_on"]]
    assert (trigger["from_segment"], trigger["segment_name"]) == (change["from"], change["to_name"])
    assert trigger["segment_action"]
    assert campaign.add("a", "2024-07-11").causes == ["returned"]


@pytest.mark.parametrize(("last", "count"), [("2024-04-02T05:00:00", 1), ("2024-03-18T05:00:00", 0)])
def test_a_move_by_purchase_happens_at_its_time_and_rules_name_its_segments(last, count):
    rule = {
        "type": "segment_move",
        "from_segment": "Disloyal",
        "segment": "high consuming valuable",
        "action": "x",
    }
    campaign = renters(triggers=[rule])
    weeks = np.arange("2024-01-21", "2024-03-18", 5, dtype="M8[D]").astype(str).tolist()
    sent = campaign.add("gone-0", *weeks, last, price=2).send()
    assert campaign.engine.profiles().filter(subscriber_id="gone-0")["segment_name"][0] == rule["segment"]
    assert [trigger["occurred_at"] for trigger in sent] == [f"{last}Z"] * count


def test_a_move_away_waits_until_the_silence_is_long_for_that_subscriber():
    """On a base without a spread, a few days are enough for the segment with the highest Recency."""
    campaign = Campaign("vod", triggers=[{"type": "segment_move", "action": "remind"}])
    days = np.arange("2024-03-01", "2024-04-02", dtype="M8[D]").astype(str).tolist()
    for number in range(24):
        campaign.add(f"daily-{number}", *days[: -2 if number % 2 else None], price=2)
    campaign.add("away", *days[:-5], price=2)
    engine = campaign.close("2024-04-01").engine
    engine.use_segments(learn(engine.shard.lrfmp(), None, SegmentOptions(segments=2)))
    assert list(campaign.live_through("2024-04-02", "2024-04-13")) == []
    assert any(each.get("from") is not None for each in campaign.grounds.values())

    campaign.add("daily-0", "2024-04-13", price=2).crash()
    assert campaign.close("2024-04-14", now="2024-04-17").send() == []
    sent = campaign.close("2024-04-15", now="2024-04-17").send()
    assert {each["subscriber_id"] for each in sent} == {f"daily-{number}" for number in range(2, 24, 2)}


@pytest.mark.parametrize("how", ["void", "unload"])
def test_a_move_is_retracted_with_the_purchases_that_caused_it(how):
    campaign = renters(triggers=[{"type": "segment_move", "action": "reward"}])
    days = np.arange("2024-01-22", "2024-04-02", 5, dtype="M8[D]").astype(str).tolist()
    rentals = [{"subscriber_id": "gone-0", "time": each, "event_id": each, "price": 2} for each in days]
    assert len(campaign.take(events_of("vod", rentals).in_load(1)).send()) == 1
    assert campaign.add("gone-0", days[0], event_id=days[0], price=2.1, revision=0).crash().causes == []
    if how == "void":
        campaign.take(events_of("vod", [each | {"void": True} for each in rentals]))
    else:
        campaign.engine.unload(1)
    assert campaign.commit().causes == ["retracted"]


def test_triggers_carry_the_risk_and_reasons_of_the_outputs_that_they_rest_on():
    campaign = Campaign(made="2023-04-21", cool_down_days=1)
    records = [
        {"subscriber_id": who, "time": when * 86_400, "kind": kind, "amount": amount}
        for who, when, kind, amount in operator_events()
        if when <= day("2023-04-30")
    ]
    campaign.engine.add(events_of("prepaid", records), 0)
    campaign.engine.use_risk(operator_model())
    sent = campaign.close("2023-04-10").close("2023-04-30").send()

    assert {trigger["type"] for trigger in sent} >= {"at_risk", "churned", "high_risk"}
    for trigger in sent:
        Trigger.model_validate_json(json.dumps(trigger))
        ground = campaign.grounds[trigger["rests_on"]]
        assert trigger["risk"] == pytest.approx(ground["risk"], abs=1e-6)
        assert (trigger["reasons"], trigger["model_version"]) == (ground["reasons"], ground["model_version"])
    worried = next(trigger for trigger in sent if trigger["type"] == "high_risk")
    assert campaign.add(worried["subscriber_id"], "2023-05-01", kind="recharge").causes == ["returned"]


def test_a_shard_knows_whether_anything_is_pending_across_a_crash():
    campaign = leaver()
    assert not campaign.book.candidates
    assert campaign.close("2024-04-30").book.candidates and campaign.crash().book.candidates
    campaign.send()
    assert not campaign.book.candidates and not campaign.crash().book.candidates
