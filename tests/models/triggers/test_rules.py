from collections import Counter

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pydantic import ValidationError

from ebbwatch.models.events.text import Text
from ebbwatch.models.triggers import quotas
from ebbwatch.models.triggers.arms import is_held_out, variants_of
from ebbwatch.models.triggers.options import TriggerOptions, TriggerRule
from ebbwatch.models.triggers.quotas import Bids, shared
from tests.support.campaign import Campaign, leaver
from tests.support.events import events_of


def inactive(*lengths, **options):
    rules = [{"type": "inactive", "days": days, "action": f"after {days}"} for days in lengths]
    return Campaign(triggers=rules, **options).add("a", "2024-03-01", "2024-03-10").close("2024-03-11")


def test_each_length_of_inactivity_triggers_when_its_last_day_closes():
    sent = list(inactive(10, 60).live_through("2024-03-12", "2024-05-20"))
    assert [(each["action"], each["occurred_at"], each["rests_on"]) for each in sent] == [
        ("after 10", "2024-03-21T00:00:00Z", None),
        ("after 60", "2024-05-10T00:00:00Z", None),
    ]


def test_a_recharge_starts_the_count_again_and_a_return_cancels():
    campaign = inactive(10).close("2024-03-15").add("a", "2024-03-16", kind="recharge")
    assert [each["sent_at"][:10] for each in campaign.live_through("2024-03-16", "2024-03-28")] == ["2024-03-27"]
    assert campaign.crash().add("a", "2024-03-29").causes == ["returned"]


def test_a_close_of_several_days_misses_nobody_and_a_long_silence_is_no_news():
    assert len(inactive(10).close("2024-03-25").send()) == 1
    assert inactive(10).close("2024-04-25").send() == []
    assert inactive(10, made="2024-03-22").close("2024-03-25").send() == []


def newcomer():
    return Campaign(triggers=[{"type": "new", "action": "hello"}]).close("2024-03-09")


def test_a_first_use_triggers_once_at_its_own_time():
    campaign = newcomer().add("a", "2024-03-09T01:00:00Z", kind="sms", direction="in").crash()
    assert campaign.send() == []
    (trigger,) = campaign.add("a", "2024-03-10T05:00:00Z", "2024-03-10T04:00:00Z").crash().send()
    assert (trigger["type"], trigger["occurred_at"]) == ("new", "2024-03-10T04:00:00Z")
    assert campaign.at("2024-08-01").add("a", "2024-08-01").send() == []


def test_someone_with_earlier_usage_is_not_new_whichever_comes_first():
    assert newcomer().add("a", "2024-01-10").add("a", "2024-03-10").send() == []
    assert newcomer().add("a", "2024-03-10").add("a", "2024-01-10").send() == []


@pytest.mark.parametrize(
    ("conditions", "action"),
    [
        ({"min_value": 30}, "first"),
        ({"min_value": 30.01}, "second"),
        ({"max_value": 30, "service": "prepaid"}, "first"),
        ({"service": "vod"}, "second"),
        ({"min_risk": 0}, "second"),
        ({"segment": "disloyal"}, "second"),
        ({"where": "frequency = 2 AND monetary > 10 AND status = 'at_risk'"}, "first"),
        ({"where": "value > 30"}, "second"),
        ({"where": "risk > 0"}, "second"),
        ({"where": "consent = 'yes'"}, "second"),
        ({"where": "consent IS NULL"}, "first"),
    ],
)
def test_the_first_rule_whose_conditions_all_hold_names_the_action(conditions, action):
    rules = [{"type": "at_risk", "action": "first", **conditions}, {"type": "at_risk", "action": "second"}]
    campaign = leaver(triggers=rules).add("a", "2024-01-05", "2024-02-05", kind="recharge", amount=15)
    assert [trigger["action"] for trigger in campaign.close("2024-04-30").send()] == [action]


@pytest.mark.parametrize("variants", [{"sms": 3, "call": 1}, [{"action": "sms", "weight": 3}, {"action": "call"}]])
def test_variants_split_those_contacted_by_weight(variants):
    campaign = Campaign(triggers=[{"name": "offer", "type": "at_risk", "variants": variants}], hold_out=0.2)
    campaign.take(events_of("prepaid", [{"subscriber_id": n, "time": "2024-03-10"} for n in range(4000)]))
    sent = campaign.close("2024-04-30").send()
    assert {each["rule"] for each in sent} == {"offer"}
    assert Counter(each["action"] for each in sent) == pytest.approx({"sms": 2400, "call": 800, "none": 800}, abs=90)


def test_a_subscribers_variant_is_fixed_and_tells_nothing_of_their_other_lots():
    hashes = Text.of(map(str, range(20_000))).hashes()
    first, second = (
        variants_of(hashes, TriggerRule(name=name, type="new", variants={"x": 1, "y": 1})) for name in "ab"
    )
    assert "".join(map(str, first[:12])) == "100111010110"  # an upgrade must not move anyone
    for others in (second == 1, is_held_out(hashes, 0.3)):
        assert first[others].mean() == pytest.approx(0.5, abs=0.02)


@settings(derandomize=True, deadline=None)
@given(
    st.lists(st.tuples(st.sampled_from("abc"), st.integers(0, 999)), unique_by=lambda bid: bid[1]), st.integers(1, 20)
)
def test_a_daily_limit_goes_to_the_highest_values_of_all_shards_however_few_each_may_bid(values, limit):
    waiting = {shard: sorted((value for own, value in values if own == shard), reverse=True) for shard in "abc"}
    granted = {}
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(quotas, "MOST_BIDS", 3)
        for _ in range(limit):
            bids = {shard: Bids(sent := granted.get(shard, 0), own[sent:][:3]) for shard, own in waiting.items()}
            granted = shared(limit, granted, bids)
            assert sum(shared(limit, granted, bids).values()) <= limit  # the same bids, heard twice
    sent = [value for shard, quota in granted.items() for value in waiting[shard][:quota]]
    assert sorted(sent) == np.sort([value for _, value in values])[-limit:].tolist()


@pytest.mark.parametrize(
    ("rule", "message"),
    [
        ({"type": "at-risk"}, "'at_risk', 'churned'"),
        ({"type": []}, "at least 1"),
        ({"min_risk": 80}, "less than or equal to 1"),
        ({"min_value": 5, "max_value": 1}, "never match"),
        ({"from_segment": 1}, "segment_move"),
        ({"action": "cancel"}, "another word"),
        ({"action": None}, "either action or variants"),
        ({"action": None, "variants": {"a": 0}}, "greater than 0"),
        ({"action": None, "variants": [{"action": "a"}] * 2}, "same action"),
        ({"type": "inactive"}, "days"),
        ({"days": 5}, "inactive"),
        ({"where": "spend >"}, "spend >"),
        ({"min_rsk": 0.5}, "min_rsk"),
    ],
)
def test_a_bad_rule_is_refused(rule, message):
    with pytest.raises(ValidationError, match=message):
        TriggerOptions(triggers=[{"type": "at_risk", "action": "offer", **rule}])
