"""Triggers follow loads, corrections and accounts."""

import json

import numpy as np
import pytest

from ebbwatch.models.events.text import Text
from ebbwatch.models.messages import Cancellation, Trigger
from ebbwatch.models.rules import Rules
from ebbwatch.models.triggers.eligibility import Eligibility
from ebbwatch.models.triggers.results import GroupTotals, results_of
from tests.support.campaign import Campaign, leaver, triggered
from tests.support.events import accounts_of


def since_march(**options):
    return Campaign(**options).add("a", "2024-03-10").close("2024-04-20")


REVEALS = {
    "a load": lambda: Campaign().close("2024-04-30").load("a", "2024-03-10"),
    "a void": lambda: (
        since_march()
        .add("a", "2024-04-10", event_id=1)
        .close("2024-04-30")
        .add("a", "2024-04-10", event_id=1, void=True)
    ),
    "a revision": lambda: (
        since_march()
        .add("a", "2024-04-10", event_id=1)
        .close("2024-04-30")
        .add("a", "2024-03-11", event_id=1, revision=1)
    ),
    "an unload": lambda: since_march().load("a", "2024-04-10").close("2024-04-30").unload(),
}


@pytest.mark.parametrize("reveal", REVEALS.values(), ids=REVEALS)
def test_a_silence_that_is_revealed_in_a_closed_month_needs_approval(reveal):
    campaign = reveal()
    assert campaign.send() == []
    assert campaign.crash().verdicts() == {"a": Eligibility.NEEDS_APPROVAL}
    assert campaign.review("2024-04-30", approved=False).verdicts() == {"a": Eligibility.DISCARDED}
    assert [each["type"] for each in campaign.review("2024-04-30", approved=True).send()] == ["at_risk"]


def test_an_approval_does_not_cover_what_is_revealed_after_it():
    campaign = REVEALS["a load"]().review("2024-04-30", approved=True).at("2024-05-02").load("b", "2024-03-10")
    assert campaign.verdicts() == {"a": Eligibility.READY, "b": Eligibility.NEEDS_APPROVAL}


def test_a_silence_that_a_close_or_a_late_live_event_shows_needs_none():
    assert len(Campaign().close("2024-04-29").load("a", "2024-03-10").close("2024-04-30").send()) == 1
    assert len(Campaign().close("2024-04-30").add("a", "2024-03-10").send()) == 1


@pytest.mark.parametrize(("days", "expected"), [(25, Eligibility.NEEDS_APPROVAL), (45, Eligibility.READY)])
def test_other_triggers_about_a_half_loaded_subscriber_need_approval_for_a_while(days, expected):
    campaign = Campaign(triggers=[{"type": "inactive", "days": days, "action": "nudge"}]).close("2024-04-10")
    campaign.load("a", "2024-03-20").crash().close(str(np.datetime64("2024-03-20") + days))
    assert campaign.book.candidates.of(np.array([0]))[1]["revealed_at"].any() == (days == 25)
    assert campaign.verdicts() == {"a": expected}


def test_an_open_trigger_follows_a_correction():
    campaign = Campaign().add("a", "2024-02-10").add("a", "2024-03-10", event_id=1).close("2024-04-30")
    campaign.send()
    assert campaign.add("a", "2024-05-01", event_id=2, void=True).add("a", "2024-05-01", event_id=2).causes == []
    assert campaign.add("a", "2024-05-01", kind="recharge", amount=-5).causes == []
    assert campaign.add("a", "2024-04-10", event_id=1, revision=1).causes == ["returned"]


@pytest.mark.parametrize("rule", [{"type": "at_risk"}, {"type": "inactive", "days": 51}])
def test_an_unload_cancels_the_trigger_of_someone_whom_only_that_load_knew(rule):
    campaign = (
        Campaign(triggers=[rule | {"action": "offer"}]).at("2024-04-20").load("a", "2024-03-10").close("2024-04-30")
    )
    assert len(campaign.send()) == 1
    assert campaign.unload().causes == ["retracted"]


def test_an_unload_that_brings_back_a_replaced_call_cancels_as_a_return():
    campaign = Campaign(triggers=[{"type": "inactive", "days": 10, "action": "nudge"}]).at("2024-03-16")
    campaign.add("a", "2024-03-15", event_id=1).load("a", "2024-03-10", event_id=1)
    assert len(campaign.close("2024-03-20").send()) == 1
    assert campaign.unload().causes == ["returned"]


def test_a_first_use_that_history_contradicts_is_retracted():
    campaign = Campaign(triggers=[{"type": "new", "action": "hello"}]).at("2024-03-11").add("a", "2024-03-10")
    assert len(campaign.send()) == 1
    assert campaign.load("a", "2024-03-11").causes == []
    assert campaign.load("a", "2024-01-10").causes == ["retracted"]


ENDINGS = {
    "terminated": lambda campaign, day: campaign.account("a", day, status="terminated"),
    "excluded": lambda campaign, day: campaign.account("a", day, status="excluded"),
    "switched": lambda campaign, day: campaign.account("b", day, status="activated", previous_id="a"),
}


@pytest.mark.parametrize("cause", ENDINGS)
def test_nothing_is_triggered_for_an_ended_account_and_its_open_trigger_is_cancelled(cause):
    rules = [{"type": ["at_risk", "churned", "inactive"], "days": 55, "action": "offer"}]
    assert ENDINGS[cause](leaver().close("2024-04-30"), "2024-05-01").send() == []
    assert list(ENDINGS[cause](leaver(triggers=rules), "2024-04-20").live_through("2024-04-30", "2024-05-05")) == []
    campaign = ENDINGS[cause](triggered(), "2024-05-01")
    assert [Cancellation.model_validate(each).cause for each in campaign.messages[1:]] == [cause]
    assert len(results_of([campaign.engine]).comparisons) == (cause != "excluded")


def test_a_recycled_numbers_new_owner_starts_afresh():
    rules = [{"type": "at_risk", "action": "offer"}, {"type": ["new", "reactivated"], "action": "hello"}]
    campaign = triggered(triggers=rules).add("a", "2024-05-02", kind="recharge", amount=3).at("2024-05-21")
    campaign.account("a", "2024-05-10", status="terminated").account("a", "2024-05-20", status="activated")
    (trigger,) = campaign.add("a", "2024-05-20").add("a", "2024-05-20", kind="recharge", amount=50).send()
    assert trigger["type"] == "new"
    assert [each["rule"] for each in campaign.book.sent.described(np.array([0]))[0]] == ["hello"]
    assert results_of([campaign.close("2024-06-05").engine]).comparisons[1].contacted == GroupTotals(1, 1, 3)


def test_rules_read_attributes_and_triggers_show_them():
    campaign = leaver(triggers=[{"type": "at_risk", "where": "consent AND age > 30", "action": "offer"}])
    for who, attributes in {
        "a": {"consent": "true", "age": "40"},
        "b": {"consent": "false", "age": "40"},
        "c": {},
    }.items():
        campaign.add(who, "2024-03-10").account(who, "2024-01-01", attributes=attributes | {"region": "north"})
    (trigger,) = campaign.close("2024-04-30").send()
    assert Trigger.model_validate_json(json.dumps(trigger)).attributes == {
        "age": "40",
        "consent": "true",
        "region": "north",
    }
    assert triggered().messages[0]["attributes"] == {}


def test_a_recharge_ends_a_silence_even_once_it_has_left_the_lrfmp_window():
    campaign = leaver(rules=Rules(window_days=30)).add("a", "2024-04-05", kind="recharge", amount=5)
    assert campaign.close("2024-05-31").send() == []


@pytest.mark.parametrize("order", [("load", "add"), ("add", "load")])
def test_a_return_from_a_revealed_silence_needs_approval_and_lapses_with_the_rest_of_the_history(order):
    campaign = Campaign().close("2024-05-04")
    for step in order:
        getattr(campaign, step)("a", {"load": "2024-02-10", "add": "2024-05-04"}[step])
    assert campaign.crash().verdicts() == {"a": Eligibility.NEEDS_APPROVAL}
    assert campaign.review("2024-04-30", approved=True).verdicts() == {"a": Eligibility.READY}
    assert campaign.load("a", "2024-03-10", "2024-04-10").send() == []


def test_a_return_in_a_daily_load_needs_no_approval():
    campaign = Campaign().load("a", "2024-02-10").close("2024-05-03").load("a", "2024-05-04")
    assert [each["type"] for each in campaign.send()] == ["reactivated"]


@pytest.mark.parametrize(("loaded", "expected"), [("04-25", Eligibility.NEEDS_APPROVAL), ("04-10", Eligibility.READY)])
def test_the_next_step_of_a_lately_revealed_silence_needs_approval(loaded, expected):
    campaign = Campaign().close(f"2024-{loaded}").load("a", "2024-02-10").close("2024-04-30")
    assert campaign.verdicts() == {"a": expected}


def test_a_silence_that_a_void_reveals_needs_approval_though_it_raises_no_alert():
    campaign = Campaign(triggers=[{"type": "inactive", "days": 55, "action": "nudge"}]).add("a", "2024-01-10")
    campaign.add("a", "2024-03-10").add("a", "2024-04-10", event_id=1).close("2024-05-02")
    campaign.add("a", "2024-04-10", event_id=1, void=True).close("2024-05-04")
    assert campaign.verdicts() == {"a": Eligibility.NEEDS_APPROVAL}


def test_a_first_use_follows_one_that_was_voided():
    campaign = Campaign(triggers=[{"type": "new", "action": "hello"}]).at("2024-03-11")
    campaign.add("a", "2024-03-01", kind="recharge", amount=5).add("a", "2024-03-09", event_id=1)
    assert campaign.add("a", "2024-03-09", event_id=1, void=True).send() == []
    assert [each["occurred_at"][:10] for each in campaign.add("a", "2024-03-10").send()] == ["2024-03-10"]


@pytest.mark.parametrize("campaign", [lambda: leaver().close("2024-04-30"), triggered], ids=["pending", "sent"])
def test_a_late_record_of_an_old_change_of_owner_leaves_the_present_owners_trigger(campaign):
    records = [
        {"subscriber_id": "a", "time": "2023-06-01", "status": "terminated"},
        {"subscriber_id": "a", "time": "2024-01-01", "status": "activated"},
    ]
    (campaign := campaign().take(accounts_of("prepaid", records))).send()
    assert [each["type"] for each in campaign.messages] == ["at_risk"]


def test_a_new_owners_first_use_counts_though_it_came_before_their_activation():
    campaign = leaver(triggers=[{"type": "new", "action": "hello"}]).account("a", "2024-03-20", status="terminated")
    assert campaign.at("2024-04-22").add("a", "2024-04-21T10:00").send() == []
    (trigger,) = campaign.account("a", "2024-04-21", status="activated").send()
    assert (trigger["type"], trigger["occurred_at"][:10]) == ("new", "2024-04-21")


def test_a_change_of_sim_starts_a_cool_down_and_names_the_previous_id():
    campaign = Campaign(triggers=[{"type": "new", "action": "hello"}]).at("2024-05-02")
    campaign.account("b", "2024-05-01", previous_id="a").account("c", "2024-05-01", status="activated")
    campaign.add("b", "2024-05-01").add("c", "2024-05-01").forget("a").crash()
    assert campaign.engine.shard.sim_changes["previous"].tolist() == Text.of(["a"]).hashes().tolist()
    sent = [[each["subscriber_id"] for each in campaign.at(f"2024-05-0{day}").send()] for day in (2, 7, 8)]
    assert sent == [["c"], [], ["b"]]
