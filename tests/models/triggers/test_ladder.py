"""A silence leads from a check-in to an offer to a win-back, with rests between."""

from collections import defaultdict
from itertools import pairwise
from pathlib import Path

import numpy as np
import polars as pl
import pytest

from ebbwatch.models.engine.journal import Journal
from ebbwatch.models.risk.fit import fit_risk_model
from ebbwatch.models.segments.learner import learn
from ebbwatch.models.segments.options import SegmentOptions
from ebbwatch.models.triggers.eligibility import Eligibility
from ebbwatch.models.triggers.results import results_of
from tests.support.campaign import DAY, Campaign, leaver, triggered
from tests.support.simulated_base import Operator

NUDGE = {"type": "inactive", "days": 48, "action": "nudge"}  # falls due on 28 April
OFFER, WIN_BACK = {"type": "at_risk", "action": "offer"}, {"type": "churned", "action": "win_back"}


def sendings(campaign, first, last):
    return [(each["action"], each["sent_at"][:10]) for each in campaign.live_through(first, last)]


def test_a_later_step_follows_an_earlier_one_and_replaces_it():
    replaced, trigger = triggered().crash().close("2024-05-31").send()
    assert (replaced["cause"], trigger["action"]) == ("replaced", "win_back")


def test_a_trigger_that_the_cool_down_stops_waits_across_a_crash_and_then_goes():
    campaign = leaver(triggers=[NUDGE, OFFER])
    assert sendings(campaign, "2024-04-21", "2024-05-02") == [("nudge", "2024-04-28")]
    assert campaign.crash().verdicts() == {"a": Eligibility.WAITING}
    assert sendings(campaign, "2024-05-03", "2024-05-20") == [("offer", "2024-05-05")]


def test_a_waiting_trigger_does_not_go_once_its_subscriber_is_back():
    campaign = leaver(triggers=[NUDGE, OFFER])
    sendings(campaign, "2024-04-21", "2024-05-02")
    assert sendings(campaign.add("a", "2024-05-03", kind="recharge"), "2024-05-03", "2024-05-20") == []


def test_a_cool_down_that_is_set_stays_the_least_gap():
    assert triggered(cool_down_days=90).close("2024-05-31").verdicts() == {"a": Eligibility.IN_COOL_DOWN}
    assert sendings(triggered(cool_down_days=40), "2024-05-31", "2024-06-20") == [("win_back", "2024-06-10")]


@pytest.mark.parametrize(("repeat", "expected"), [({}, 1), ({"repeat_after_days": 30}, 2)])
def test_a_rule_rests_before_it_fires_again_whatever_came_between(repeat, expected):
    both = {"type": ["at_risk", "churned"], "action": "offer", **repeat}
    campaign = leaver(triggers=[both, NUDGE | {"days": 65}])
    actions = [action for action, _ in sendings(campaign, "2024-04-21", "2024-06-20")]
    assert (actions[:2], actions.count("offer")) == (["offer", "nudge"], expected)


def test_an_earlier_step_never_follows_a_later_one_in_the_same_silence():
    campaign = triggered().at("2024-05-10")
    campaign.close("2024-05-09").book.note_high_risks(np.array([0]), 0)
    campaign.engine.scores.is_high = lambda rows: np.ones(len(rows), bool)
    assert campaign.verdicts() == {"a": Eligibility.SUPERSEDED}


def test_state_from_before_the_ladder_releases_no_burst_and_then_climbs_it():
    """Release 0.1.0 stored it, having sent `offered` an offer on 1 June, and `refused` one in May but no win-back."""
    campaign = Campaign()
    campaign.entries = [(Path(__file__).parents[2] / "fixtures" / "triggers-1.bin").read_bytes()]
    campaign.journal = Journal.restore(campaign.entries[0]).resume()
    campaign.at("2024-06-02").crash()
    assert campaign.book.sent.groups["contacted"] == {"triggered": 2, "returned": 0}
    assert sendings(campaign, "2024-06-01", "2024-06-29") == []
    assert [(each["subscriber_id"], each["action"]) for each in campaign.live_through("2024-06-30", "2024-07-20")] == [
        ("offered", "win_back")
    ]
    assert "at_risk (rule not recorded)" in {each.rule for each in results_of([campaign.engine]).comparisons}


def test_over_five_months_the_silent_get_the_offer_and_then_the_win_back_and_nobody_is_pestered():
    base = Operator(1500)
    shard = base.engine.shard
    base.engine.use_segments(learn(shard.lrfmp(), None, SegmentOptions()))
    base.engine.use_risk(fit_risk_model(shard.history(), shard.rules, shard.as_of))
    sent = defaultdict(list)
    for trigger in base.live():
        sent[trigger["subscriber_id"]].append((base.seconds(trigger["sent_at"]), trigger["rule"]))

    for own in sent.values():
        assert all(later - earlier >= 7 * DAY for (earlier, _), (later, _) in pairwise(own))
        assert all(b - a >= 90 * DAY for a, rule in own for b, other in own if rule == other and b > a)
    assert sum(rule == "check_in" for own in sent.values() for _, rule in own) > 30

    churned = [
        each["subscriber_id"]
        for each in base.grounds.values()
        if each.get("type") == "churned" and each["month"] >= "2024-02"
    ]
    gone = base.engine.profiles().filter(pl.col("subscriber_id").is_in(churned), status="churned")
    ladders = [
        [rule for _, rule in sent[who] if rule in ("retention_offer", "win_back")] for who in gone["subscriber_id"]
    ]
    climbed = sum(ladder[-2:] == ["retention_offer", "win_back"] for ladder in ladders)
    assert len(ladders) > 100 and climbed >= 0.9 * len(ladders)
    last_top_ups = dict(base.frame.filter(kind="recharge").select("subscriber_id", pl.col("time").dt.date()).rows())
    last_uses = dict(
        base.frame.filter(pl.col("kind") != "recharge", direction="out")
        .select("subscriber_id", pl.col("time").dt.date())
        .rows()
    )
    for who, ladder in zip(gone["subscriber_id"], ladders, strict=True):  # the others topped up during their silence
        assert ladder[-2:] == ["retention_offer", "win_back"] or last_top_ups[who] > last_uses[who]
