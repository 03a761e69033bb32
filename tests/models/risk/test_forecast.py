import json
from dataclasses import replace
from functools import cache
from pathlib import Path

import numpy as np
import pytest
from scipy.integrate import quad

from ebbwatch.models.risk.evaluation import auc_of, spend_quality
from ebbwatch.models.risk.features import recall
from ebbwatch.models.risk.fit import fit_risk_model
from ebbwatch.models.risk.flag_quality import Flagging
from ebbwatch.models.risk.flags import current_in
from ebbwatch.models.risk.forecast_fit import ForecastData, fit_forecast
from ebbwatch.models.risk.model import RiskModel
from ebbwatch.models.risk.pareto import Pareto, fit_pareto
from ebbwatch.models.risk.succession import judge_successor
from ebbwatch.models.state.churn import Status, standing
from tests.support.histories import CUT, RULES, START, calls, day, operator, operator_events, operator_model, shard_of

FIXTURES = Path(__file__).parents[2] / "fixtures"


@cache
def another_base():
    """Its scores on the cut, those who are current then, and the usage and spend that followed."""
    future = shard_of(operator_events(2_500, seed=1)).history()
    future = future.take(np.flatnonzero(future.until(CUT).months.any(axis=1)))
    seen = recall(future, RULES, CUT, np.arange(len(future)))
    entries, owners = future.entries, future.owners()
    soon = (entries["day"] > CUT) & (entries["day"] <= CUT + 90)
    used = np.bincount(owners, soon & entries["used"]) > 0
    spend = np.bincount(owners, soon * ~entries["used"] * entries["money"])
    return operator_model().score(future.until(CUT), RULES, CUT), seen, ~used, spend


def scores_of(events):
    return operator_model().score(shard_of(events).history(), RULES, CUT)


def habit(subscriber, first, last, every, amount=10):
    days = range(day(first), day(last) + 1, every)
    return [(subscriber, each, kind, amount) for each in days for kind in ("call", "recharge")]


@pytest.mark.parametrize("model", [Pareto(0.55, 74, 0.6, 82), Pareto(1.5, 7, 0.4, 240), Pareto(0.4, 60, 0.3, 8)])
@pytest.mark.parametrize("life", [(0, 0, 200), (3, 150, 270), (40, 300, 330), (900, 1000, 1004)])
def test_the_chance_of_silence_is_that_of_the_exact_integral(model, life):
    (r, alpha, s, beta), (repeats, last, age) = model, life

    def likelihood(end):
        def waiting(at):
            return ((alpha + last) / (alpha + at)) ** (r + repeats) * ((beta + last) / (beta + at)) ** s

        return waiting(end) + quad(lambda at: waiting(at) * s / (beta + at), last, end)[0]

    silent, _ = model.predict(np.array(life, float)[:, None], 90)
    assert silent[0] == pytest.approx(likelihood(age + 90) / likelihood(age), abs=0.01)


def test_a_fit_recovers_what_a_pareto_base_goes_on_to_do():
    random, count, age = np.random.RandomState(0), 5_000, 300
    rates, stops = random.gamma(0.8, 1 / 20, count), random.exponential(1 / random.gamma(0.6, 1 / 150, count))
    repeats = random.poisson(rates * np.minimum(stops, age))
    last = np.minimum(stops, age) * random.beta(np.maximum(repeats, 1), 1) * (repeats > 0)
    later = random.poisson(rates * np.clip(stops - age, 0, 365))
    lives = np.array([repeats, last, np.full(count, age)], float)
    silent, days = fit_pareto(lives).predict(lives, 365)
    assert silent.mean() == pytest.approx((later == 0).mean(), abs=0.02)
    assert days.sum() == pytest.approx(later.sum(), rel=0.06)


def test_the_forecast_beats_its_baselines_on_a_base_that_it_has_not_seen():
    scores, seen, silent, spend = another_base()
    assert auc_of(silent, scores["risk_90d"]) > auc_of(silent, seen["days_since_use"])
    assert scores["risk_90d"].mean() == pytest.approx(silent.mean(), abs=0.03)
    ours, theirs = (spend_quality(spend, each) for each in (scores["value_90d"], 3 * seen["monthly_spend"]))
    assert ours["gini"] > theirs["gini"] and abs(ours["bias"]) < 0.15 < theirs["bias"]


def test_expected_precision_and_recall_come_true_and_neither_nobody_nor_a_crowd_is_flagged():
    scores, seen, silent, _ = another_base()
    current = current_in(seen)
    flagged, risk = scores["high_risk"], scores["risk_90d"]
    flagging = Flagging(*(each[current] for each in (flagged, seen["days_since_use"], seen["recent_spend_90"], risk)))
    expected, happened = flagging.quality(risk[current]), flagging.quality(silent[current])
    assert not flagged[~current].any() and 0.05 < flagged[current].mean() < 0.15
    for figure in ("precision", "recall"):
        assert expected["model"][figure] == pytest.approx(happened["model"][figure], abs=0.1)
    assert happened["model"]["spend_reached"] > 1.5 * happened["baseline"]["spend_reached"]
    for name in ("model", "baseline"):
        assert {**happened[name], "cuts": None} in [{**cut, "cuts": None} for cut in happened[name]["cuts"]]


def test_everyone_has_a_forecast_whatever_their_status():
    events = habit("active", "2022-06-01", "2023-03-16", 4) + habit("churned", "2022-06-01", "2022-09-01", 4)
    events += [*calls("outlier", "2022-01-05", "2023-03-01"), *calls("once", "2023-02-01")]
    events += [("unused", day("2022-03-01"), "recharge", 5)]
    scores = scores_of(events)
    assert np.isnan(scores["risk"]).tolist() == [False, True, True, False, True]
    assert ((scores["risk_90d"] > 0) & (scores["risk_90d"] <= 1)).all()
    assert (scores["value_365d"] > scores["value_90d"]).all() and (scores["value_90d"] >= 0).all()
    assert scores["risk_90d"][0] < 0.1 and min(scores["risk_90d"][[1, 4]]) > 0.8


def test_the_flag_reaches_the_valuable_who_fade_while_active_and_outliers_but_nobody_else():
    base = {
        "fading": habit("a", "2022-06-01", "2023-02-20", 3),
        "outlier": calls("b", "2022-01-05") + habit("b", "2022-10-01", "2023-02-05", 3),
        "little to lose": habit("c", "2022-06-01", "2023-02-20", 3, amount=0.01),
        "steady": habit("d", "2022-06-01", "2023-03-16", 3),
        "has just bought": habit("e", "2023-03-17", "2023-03-17", 1, amount=5_000),
        "churned": habit("f", "2022-06-01", "2022-12-30", 3),
    }
    events = [event for own in base.values() for event in own]
    statuses = standing(shard_of(events).history().months, RULES, CUT)["status"]
    assert statuses[[0, 1, 5]].tolist() == [Status.ACTIVE, Status.OUTLIER, Status.CHURNED]
    assert [name for name, flag in zip(base, scores_of(events)["high_risk"], strict=True) if flag] == [*base][:2]


def test_revenue_at_risk_rests_on_the_last_30_days():
    scores = scores_of(habit("a", "2022-01-01", "2023-01-31", 1) + habit("b", "2023-02-15", "2023-03-17", 10))
    assert scores["revenue_30d"].tolist() == [0, 30]


def test_without_prices_nothing_is_worth_anything_and_usage_decides_who_is_flagged():
    history = shard_of([event for event in operator_events() if event[2] != "recharge"]).history().until(CUT)
    data = ForecastData.of(history, RULES, START, CUT)
    fitted = fit_forecast(data, CUT)
    assert not fitted.forecaster.forecast(fitted.everyone).value_365d.any()
    assert fitted.thresholds.stake == "recent_days_used_90" and fitted.thresholds.loss > 0


def test_a_history_without_outcomes_gets_the_simple_model():
    fitted = fit_forecast(ForecastData.of(operator(), RULES, START, CUT), START + 40)
    risk, value, _ = fitted.forecaster.forecast(fitted.everyone)
    assert fitted.forecaster.usage_trees is None and 0 < risk.mean() < 0.6 and value.sum() > 0


def test_one_wrong_amount_does_not_move_the_others_forecasts():
    history = shard_of([*operator_events(), (3, day("2022-12-01"), "recharge", 1e9)]).history().until(CUT)
    spoilt, clean = (
        each.score(history, RULES, CUT) for each in (fit_risk_model(history, RULES, CUT), operator_model())
    )
    others = clean["value_90d"] < 1e4
    assert spoilt["value_90d"][others].sum() == pytest.approx(clean["value_90d"][others].sum(), rel=0.2)


def test_a_model_of_the_first_format_flags_by_risk_and_gives_way_to_one_with_a_forecast():
    stored = json.loads((FIXTURES / "risk-model-1.json").read_text())
    old = RiskModel.from_dict(stored)
    scores = old.score(operator().until(CUT), RULES, CUT)
    assert old.to_dict() == stored and np.isnan(scores["risk_90d"]).all()
    assert np.array_equal(scores["high_risk"], scores["risk"] >= old.high_risk) and scores["high_risk"].any()
    verdict = judge_successor(operator_model(), old, operator(), RULES, CUT)
    assert verdict and "no forecast" in verdict.reason


def test_a_model_of_the_second_format_gives_its_scores():
    model = RiskModel.from_dict(json.loads((FIXTURES / "risk-model-2.json").read_text()))
    (scores,) = model.score(shard_of(habit("a", "2022-06-01", "2023-02-20", 3)).history(), RULES, CUT)
    assert [scores[name] for name in ("risk", "risk_90d", "value_90d", "value_365d")] == pytest.approx(
        [0.5057, 0.74549, 22.409, 65.009], rel=1e-3
    )


def test_a_model_whose_thresholds_have_gone_stale_gives_way():
    fresh = operator_model()
    stale = replace(fresh, thresholds=replace(fresh.thresholds, loss=1e9))
    assert "flagged 0" in judge_successor(fresh, stale, operator(), RULES, CUT).reason
