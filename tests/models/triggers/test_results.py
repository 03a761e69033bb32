import numpy as np
import pytest

from ebbwatch.models.events.kinds import Service
from ebbwatch.models.triggers.options import NO_ACTION
from ebbwatch.models.triggers.report import ArmTally
from ebbwatch.models.triggers.results import GroupTotals, compared, results_of
from tests.support.campaign import Campaign, triggered
from tests.support.events import events_of
from tests.support.simulated_base import Operator


def comparison(campaign, rule="retention_offer", window=30):
    return next(each for each in results_of([campaign.engine], window).comparisons if each.rule == rule)


def test_only_finished_windows_count():
    campaign = triggered().add("a", "2024-05-02", kind="recharge", amount=5).close("2024-05-30")
    assert (comparison(campaign).unfinished, comparison(campaign).contacted) == (1, GroupTotals(0, 0, 0))
    assert comparison(campaign).summary == "No window has finished yet."
    assert (
        comparison(campaign, window=7).contacted
        == comparison(campaign.close("2024-05-31")).contacted
        == GroupTotals(1, 1, 5)
    )
    assert "Nobody was held out" in comparison(campaign).summary


@pytest.mark.parametrize(
    ("when", "returned"), [("2024-04-30", 0), ("2024-05-01", 1), ("2024-05-31", 1), ("2024-06-01", 0)]
)
@pytest.mark.parametrize("kind", ["call", "recharge"])
def test_a_window_runs_from_the_day_of_sending_also_once_its_months_are_sealed(when, returned, kind):
    campaign = triggered().add("a", when, kind=kind, amount=5).close("2024-09-10")
    campaign.engine.seal(campaign.now // 86_400)
    assert comparison(campaign.commit().crash()).contacted == GroupTotals(
        1, returned, 5 * returned * (kind == "recharge")
    )


def test_the_event_that_caused_a_trigger_is_no_result_of_it():
    campaign = Campaign().add("a", "2023-12-10").close("2024-04-10").add("a", "2024-04-11T05:00:00Z")
    campaign.send()
    assert comparison(campaign.close("2024-05-20"), "welcome_back").contacted == GroupTotals(1, 0, 0)


def test_earlier_triggers_stay_in_the_results_until_their_subscriber_is_erased():
    campaign = Campaign().add("a", "2024-03-10").add("b", "2024-03-10")
    assert len(list(campaign.live_through("2024-04-30", "2024-06-02"))) == 4
    assert comparison(campaign.crash()).contacted.triggers == 2
    assert comparison(campaign.forget("a").crash()).contacted.triggers == 1
    assert [each["rule"] for each in campaign.book.sent.described(np.array([0]))[0]] == ["retention_offer", "win_back"]


def of_arms(**arms):
    """Each arm is rows of triggers, returns and spend: one for each subscriber."""
    vectors = {action: np.insert(np.array(rows, float), 0, 1, axis=1) for action, rows in arms.items()}
    tallies = [ArmTally("rule", action, 0, (own.T @ own).tolist()) for action, own in vectors.items()]
    return compared({Service.VOD: tallies}, 30).comparisons


def shares(returned, count):
    return [(1, 1, 10)] * returned + [(1, 0, 0)] * (count - returned)


def test_an_interval_is_the_textbook_one_in_shares_people_and_money():
    (found,) = of_arms(offer=shares(300, 1000), none=shares(200, 1000))
    half = 1.96 * (0.3 * 0.7 / 1000 + 0.2 * 0.8 / 1000) ** 0.5
    for interval, scale in ((found.returned.each, 1), (found.returned.total, 1000), (found.spend.total, 10_000)):
        expected = np.array([0.1, 0.1 - half, 0.1 + half]) * scale
        assert [interval.estimate, interval.low, interval.high] == pytest.approx(expected, rel=0.002)
    assert (found.finding, found.returned.more_needed) == ("better", None)
    assert of_arms(offer=shares(200, 1000), none=shares(300, 1000))[0].finding == "worse"


def test_an_interval_that_holds_zero_says_how_many_more_would_tell():
    (found,) = of_arms(offer=shares(25, 100), none=shares(20, 100))
    assert found.finding == "unclear" and "holds zero" in found.summary
    assert found.returned.more_needed == pytest.approx(2 * 1091 - 200, rel=0.05)  # for 80% power at 25% against 20%


@pytest.mark.parametrize(
    "variants",
    [["offer"], ["sms", "call", "gift"]],
)
@pytest.mark.parametrize("repeats", [1, 6])
def test_at_most_8_in_100_campaigns_without_an_effect_claim_one(variants, repeats):
    """Subscribers differ in how often they return, and a few spend most of the money."""
    claims = 0
    for seed in range(200):
        random = np.random.default_rng(seed)
        count = random.integers(100, 3000)
        triggers = random.integers(1, repeats + 1, count)
        returns = random.binomial(triggers, random.beta(0.5, 2, count))
        rows = np.column_stack([triggers, returns, returns * random.lognormal(2, 1.2, count)])
        arms = np.where(random.random(count) < 0.1, NO_ACTION, random.choice(variants, count))
        found = of_arms(**{str(arm): rows[arms == arm] for arm in set(arms)})
        claims += any(each.finding in ("better", "worse") for each in found)
    assert claims <= 16


def test_a_planted_response_to_one_variant_is_recovered():
    """Four in ten of those who get the gift top up by 20 that day. The other variant does nothing."""
    rule = {"name": "offer", "type": "at_risk", "variants": {"gift": 1, "plain": 1}}
    base, random = Operator(4000, triggers=[rule], hold_out=0.3), np.random.default_rng(0)
    for trigger in base.live():
        if trigger["action"] == "gift" and random.random() < 0.4:
            top_up = {
                "subscriber_id": trigger["subscriber_id"],
                "time": trigger["sent_at"],
                "kind": "recharge",
                "amount": 20,
            }
            base.engine.add(events_of("prepaid", [top_up]), base.now // 86_400)

    gift, plain = results_of([base.engine]).comparisons
    would_stay_away = 1 - gift.hold_out.returned / gift.hold_out.triggers
    assert (gift.finding, plain.finding) == ("better", "unclear")
    assert 0 < gift.returned.each.low < 0.4 * would_stay_away < gift.returned.each.high
    assert 0 < gift.spend.each.low < 0.4 * 20 < gift.spend.each.high
