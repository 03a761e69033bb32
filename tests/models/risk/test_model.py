import json
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import lightgbm
import numpy as np
import pytest

from ebbwatch.models.calendar import LAST_DAY, last_day_of
from ebbwatch.models.errors import EbbwatchError, InputError, NotEnoughData
from ebbwatch.models.events.kinds import Service
from ebbwatch.models.risk.evaluation import auc_of
from ebbwatch.models.risk.features import in_play
from ebbwatch.models.risk.fit import fit_risk_model
from ebbwatch.models.risk.hazard import Hazard
from ebbwatch.models.risk.learners import forest_of
from ebbwatch.models.risk.model import RiskModel
from ebbwatch.models.risk.periods import Periods
from ebbwatch.models.risk.succession import judge_successor
from ebbwatch.models.rules import Rules
from ebbwatch.models.state.churn import NO_DAY, standing
from tests.support.histories import (
    CUT,
    END,
    RULES,
    START,
    calls,
    day,
    operator,
    operator_events,
    operator_model,
    shard_of,
)

ROOT = Path(__file__).parents[3]
FIXTURE = ROOT / "tests" / "fixtures" / "risk-model-1.json"


def same(ours, theirs):
    return all(np.array_equal(ours[name], theirs[name], equal_nan=True) for name in ours.dtype.names)


def risk_of(model, history, as_of):
    return model.score(history, RULES, as_of)["risk"]


def test_neither_later_events_nor_the_order_of_subscribers_change_the_model():
    known = [event for event in reversed(operator_events()) if event[1] <= CUT]
    assert fit_risk_model(shard_of(known).history(), RULES, CUT).version == operator_model().version


def test_only_those_who_are_active_idle_or_at_risk_have_a_risk():
    history = operator().until(CUT)
    risk, playing = (
        risk_of(operator_model(), history, CUT),
        in_play(standing(history.months, RULES, CUT)["status"]),
    )
    assert np.array_equal(~np.isnan(risk), playing)
    assert ((risk[playing] >= 0) & (risk[playing] <= 1)).all()


def test_a_score_does_not_depend_on_who_else_is_scored():
    model, history = operator_model(), operator().until(CUT)
    rows = np.arange(9_000) % len(history)
    alone = [model.score(history.take(np.array([row])), RULES, CUT)[0] for row in range(len(history))]
    assert same(model.score(history.take(rows), RULES, CUT), np.array(alone)[rows])


@pytest.mark.parametrize("when", ["2023-03-17", "2023-03-30", "2023-03-31", "2023-04-01"])
def test_risk_ranks_well_and_is_calibrated_on_any_day_of_the_month(when):
    future, as_of = shard_of(operator_events(2_500, seed=1)).history(), day(when)
    history = future.until(as_of)
    risk, states = risk_of(operator_model(), history, as_of), standing(history.months, RULES, as_of)
    deadlines = np.array([last_day_of(month) for month in states["last_month"] + RULES.alpha + states["beta"]])
    entries, owners = future.entries, future.owners()
    back = np.bincount(owners, entries["used"] & (entries["day"] > as_of) & (entries["day"] <= deadlines[owners]))
    risk, churned = risk[~np.isnan(risk)], back[~np.isnan(risk)] == 0
    assert auc_of(churned, risk) > 0.8
    assert abs(risk.mean() - churned.mean()) < 0.05


def test_risk_grows_with_silence_and_falls_with_usage_after_the_as_of_day():
    weekly = [("a", when, "call", 1) for when in range(day("2022-09-01"), day("2023-01-31"), 7)]
    model, silent = operator_model(), shard_of(weekly).history()
    risks = [risk_of(model, silent, day(when))[0] for when in ("2023-02-01", "2023-02-28", "2023-03-30")]
    assert risks == sorted(risks) and risks[-1] > 0.9
    for back in ("2023-03-31", "2023-04-01"):
        assert risk_of(model, shard_of(weekly + calls("a", back)).history(), day("2023-03-30"))[0] < 0.5


def test_nobody_to_score_and_no_closed_day_are_not_errors():
    model, nobody = operator_model(), operator().take(np.arange(0))
    assert len(model.score(nobody, RULES, CUT)) == len(model.explain(nobody, RULES, CUT)[1].to_list()) == 0
    assert np.isnan(risk_of(model, operator(), NO_DAY)).all()


def test_everyone_at_high_risk_has_between_one_and_three_reasons():
    model, history = operator_model(), operator().until(CUT)
    scores, reasons = model.explain(history, RULES, CUT)
    assert same(scores, model.score(history, RULES, CUT))
    assert reasons.to_list() == reasons.to_series().to_list()
    counts = reasons.to_series().filter(scores["high_risk"]).list.len()
    assert counts.len() > 10 and counts.is_between(1, 3).all()


def test_the_kernel_gives_what_lightgbm_predicts_for_trees_of_any_size():
    random = np.random.RandomState(0)
    columns = random.rand(6, 2_500).astype(np.float32)
    labels = columns[0] * columns[5] > random.rand(2_500) / 2
    settings = {
        "objective": "binary",
        "num_leaves": 8,
        "min_gain_to_split": 4,
        "num_threads": 1,
        "verbose": -1,
    }
    booster = lightgbm.train(settings, lightgbm.Dataset(columns.T, labels), 60)
    assert len({tree["num_leaves"] for tree in booster.dump_model()["tree_info"]}) > 2
    found = forest_of(booster).log_odds(columns[:3], Periods(np.arange(2_500), np.zeros(2_500), columns[3:]))
    assert found == pytest.approx(booster.predict(columns.T, raw_score=True), abs=1e-4)


def test_a_model_survives_json_with_its_version_and_scores():
    model, text = operator_model(), json.dumps(operator_model().to_dict(), allow_nan=False, sort_keys=True)
    back = RiskModel.from_dict(json.loads(text))
    assert back.version == model.version and len(text) < 300_000
    assert same(*(each.score(operator(), RULES, END) for each in (back, model)))


def test_a_model_of_the_first_format_gives_its_scores_without_the_fitting_libraries():
    script = f"""
import json, sys
from tests.support.histories import *
from ebbwatch.models.risk.model import RiskModel
history = shard_of(calls("a", "2023-01-10", "2023-02-20") + calls("b", "2023-03-16")).history()
model = RiskModel.from_dict(json.load(open({str(FIXTURE)!r})))
model.explain(history, RULES, CUT)
print(json.dumps([model.score(history, RULES, CUT)["risk"].tolist(), list(sys.modules)]))
"""
    risks, loaded = json.loads(subprocess.check_output([sys.executable, "-c", script], cwd=ROOT))
    assert risks == pytest.approx([0.2472, 0.0875], abs=1e-4)
    assert not {"sklearn", "lightgbm", "lifelines"} & set(loaded)


@pytest.mark.parametrize("damage", [{"hazard": {}}, {"high_risk": 0.123}, {"rules": 3}, {"service": "gas"}])
def test_a_damaged_model_is_refused(damage):
    with pytest.raises(InputError, match="not a risk model, or it has been changed"):
        RiskModel.from_dict(operator_model().to_dict() | damage)


def test_a_later_format_another_service_and_other_rules_are_refused():
    model = operator_model()
    with pytest.raises(EbbwatchError, match="Upgrade"):
        RiskModel.from_dict(model.to_dict() | {"format": 99})
    with pytest.raises(InputError, match="is for prepaid, not vod"):
        model.score(replace(operator(), service=Service.VOD), RULES, CUT)
    with pytest.raises(InputError, match="alpha = 2, and the rules now say 3"):
        model.score(operator(), Rules(alpha=3), CUT)


def weekly(subscribers, first, last):
    return [(each, when, "call", 1) for each in range(subscribers) for when in range(first + each % 7, last, 7)]


@pytest.mark.parametrize(
    ("events", "as_of", "reason"),
    [
        (weekly(20, START, END), END, "needs 100 subscribers"),
        (weekly(300, END - 80, END), END, "needs 4 closed months .* has 3"),
        (weekly(300, END - 80, END) + calls("early", "2001-01-01"), END, "needs 4 closed months"),
        (weekly(120, END - 300, END), END, "no subscribers churned"),
        (weekly(120, START, START + 200), END, "no subscribers churned"),
        (weekly(120, START, START + 200), LAST_DAY, "no subscribers churned"),
        (weekly(120, START, END), NO_DAY, "no day has closed"),
    ],
)
def test_data_that_cannot_support_a_model_gets_a_plain_reason(events, as_of, reason):
    with pytest.raises(NotEnoughData, match=reason):
        fit_risk_model(shard_of(events).history(), RULES, as_of)


def test_subscribers_who_are_all_alike_until_they_stop_get_a_model():
    stops = [START + 40 + 2 * each for each in range(200)]
    events = [(each, when, "call", 0) for each, stop in enumerate(stops) for when in range(START, stop, 10)]
    history, as_of = shard_of(events).history(), START + 330
    model = fit_risk_model(history, RULES, as_of)
    risk = risk_of(model, history.until(as_of), as_of)
    assert risk[135] > 0.9 and risk[199] < 0.4
    json.dumps(model.to_dict(), allow_nan=False)


def test_a_successor_is_accepted_only_if_it_tests_no_worse():
    good = operator_model()
    network = good.trial.parts.get("neural") or good.hazard.parts["neural"]
    blind = Hazard({"neural": replace(network, output_weights=0 * network.output_weights)})
    bad = replace(good, trial=blind, hazard=blind, trial_through=good.trial_through - 1)
    assert judge_successor(good, bad, operator(), RULES, CUT)
    assert judge_successor(good, good, operator(), RULES, CUT)
    verdict = judge_successor(bad, good, operator(), RULES, CUT)
    assert not verdict and " to ".join(good.evaluation["test_months"]) in verdict.reason


def test_a_successor_is_not_accepted_before_any_outcome_is_known():
    model = operator_model()
    assert not judge_successor(model, model, operator(), RULES, last_day_of(model.trial_through))
