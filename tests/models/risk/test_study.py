import json
from dataclasses import replace
from functools import cache

import numpy as np
import pytest
from lifelines import CoxTimeVaryingFitter
from lifelines.exceptions import ConvergenceError
from sklearn.tree import DecisionTreeClassifier

from ebbwatch.models.risk.study import cox, tree
from ebbwatch.models.risk.study.person_months import PersonMonths, lifetimes_of, person_months
from ebbwatch.models.risk.study.study import Subject, run_study
from ebbwatch.models.risk.study.survival import overall_curve, segment_curve
from ebbwatch.models.segments.learner import learn
from ebbwatch.models.segments.options import SegmentOptions
from ebbwatch.models.state.lrfmp import lrfmp_of
from tests.support.histories import CUT, END, RULES, calls, day, operator, operator_events, shard_of


@cache
def operator_rows():
    return person_months(operator(), RULES, END, None)


def made_up_rows(values, churned):
    count, names = len(churned), (*map(str, range(len(values))), "months_to_threshold")
    values = np.vstack([values, np.ones(count)]).astype(np.float32)
    return PersonMonths(names, values, np.arange(count), 1 + np.arange(count) % 3, np.zeros(count, int), churned)


def test_rows_run_from_the_month_after_entry_to_the_first_churn_or_to_censoring():
    history = shard_of(
        calls("stops in the month of entry", "2023-01-31")
        + calls("comes back", "2023-01-05", "2023-03-05", "2023-08-05")
        + calls("censored", "2023-07-01", "2023-08-01")
        + calls("outlier", "2023-01-05", "2023-09-05")
        + calls("too new", "2023-09-09")
    ).history()
    rows = person_months(history, RULES, day("2023-09-30"), None)
    found = [rows.churned[rows.subscribers == each].tolist() for each in range(5)]
    assert found == [[False, True], [False] * 4 + [True], [False, False], [], []]
    assert rows.ages[rows.subscribers == 1].tolist() == [1, 2, 3, 4, 5]
    assert rows["days_used"][rows.subscribers == 1].tolist() == [1, 1, 2, 2, 2]  # March is unknown in March
    (first, _) = run_study(Subject(history, day("2023-09-30"), None), RULES)
    counts = [first[name] for name in ("churned", "censored", "outliers", "too_new", "person_months")]
    assert counts == [2, 1, 1, 1, 9]
    assert "20 and 1 are needed" in first["why_not"]


def test_each_survival_curve_is_the_product_of_its_monthly_hazards():
    rows, overall = operator_rows(), overall_curve(lifetimes_of(operator(), RULES, END))
    assert segment_curve(rows, rows.segments[0]) == overall
    sparse = replace(rows, segments=(rows.subscribers % 9 == 0) & np.isin(rows.ages, [2, 3, 7, 9]))
    for curve in (overall, segment_curve(sparse, True)):
        assert curve["survival"] == pytest.approx(np.cumprod(1 - np.array(curve["hazard"])), abs=1e-5)
        assert curve["survival"][-1] < 0.9


def test_both_models_are_judged_on_the_same_quarter_and_later_events_change_nothing():
    segments = learn(lrfmp_of(operator(), CUT), None, SegmentOptions(segments=3))
    results = run_study(Subject(operator(), CUT, segments), RULES, stratify=True)
    known = shard_of([event for event in reversed(operator_events()) if event[1] <= CUT]).history()
    assert results == run_study(Subject(known, CUT, segments), RULES, stratify=True)
    assert [result["alpha"] for result in results] == [2, 3]
    json.dumps(results, allow_nan=False)
    for result in results:
        held = result["held_out"]
        assert held["subscribers"] == result["subscribers"] // 4
        assert sum(sum(curve["churned"]) for curve in result["by_segment"]) == result["churned"]
        assert result["cox"]["strata"] >= 3 and len(result["cox"]["components"]) == 20
        for model in (result["cox"], result["tree"]):
            assert model["true_positives"] + model["false_negatives"] == held["churned"]
            assert model["true_negatives"] + model["false_positives"] == held["person_months"] - held["churned"]
            assert min(model["sensitivity"], model["specificity"]) > 0.8


def test_a_history_shorter_than_a_month_gets_a_reason():
    results = run_study(Subject(shard_of(calls("a", "2023-03-02")).history(), CUT, None), RULES)
    assert "whole closed month" in results[0]["why_not"] and results[0]["overall"]["survival"] == []


def test_constant_and_collinear_columns_add_no_component_and_the_true_effect_is_found():
    random = np.random.RandomState(0)
    logs = random.uniform(0, 2, 6_000)
    column = np.expm1(logs)
    rows = made_up_rows([column, column, np.full(6_000, 7)], random.rand(6_000) < 0.03 * np.exp(logs))
    (component,) = cox.cox_study(rows, rows)["components"]
    assert abs(np.log(component["hazard_ratio"])) == pytest.approx(logs.std(), rel=0.15)


def test_churners_who_can_be_told_apart_exactly_still_get_a_cox_model():
    churned = np.arange(900) % 10 == 0
    rows = made_up_rows([churned], churned)
    found = cox.cox_study(rows, rows)
    assert (found["sensitivity"], found["specificity"]) == (1, 1)


def test_a_cox_model_that_does_not_converge_is_reported_and_the_tree_goes_on(monkeypatch):
    def diverge(*_, **__):
        raise ConvergenceError("delta contains nan")

    monkeypatch.setattr(CoxTimeVaryingFitter, "fit", diverge)
    result = run_study(Subject(operator(), CUT, None), RULES)[0]
    assert "did not converge" in result["cox"]["why_not"] and result["tree"]["leaves"] > 1


def test_folds_split_by_subscriber_and_oversampling_stays_inside_the_training_side():
    rows = operator_rows()
    folds = tree.folds_of(rows)
    assert len(set(zip(rows.subscribers, folds, strict=True))) == len(set(rows.subscribers))
    assert set(folds) == set(range(10))
    drawn = tree.oversampled(rows.churned, folds != 4)
    assert rows.churned[drawn].mean() == pytest.approx(1 / 3, abs=1e-3) and (folds[drawn] != 4).all()


def test_the_trees_chances_are_corrected_for_the_oversampling():
    rows = operator_rows()
    grown = tree.Tree.grow(rows, np.ones(len(rows), bool))
    chances = grown.corrected(grown.votes)[grown.grown_leaves(rows)]
    assert rows.churned.mean() < 0.2 and chances.mean() == pytest.approx(rows.churned.mean(), rel=0.03)


@pytest.mark.parametrize("price", [1e-2, 1e-3, 2e-4])
def test_pruning_gives_the_tree_that_scikit_learn_gives(price):
    rows = operator_rows()
    everyone = np.ones(len(rows), bool)
    grown, drawn = tree.Tree.grow(rows, everyone), tree.oversampled(rows.churned, everyone)
    reference = DecisionTreeClassifier(max_depth=6, min_samples_leaf=20, ccp_alpha=price, random_state=0)
    expected = reference.fit(rows.values.T[drawn], rows.churned[drawn]).predict_proba(rows.values.T)[:, 1]
    assert grown.votes[grown.pruned(price)][grown.grown_leaves(rows)] == pytest.approx(expected)


def test_noise_is_pruned_to_a_single_leaf():
    rows = operator_rows()
    noise = replace(rows, churned=np.random.RandomState(0).permutation(rows.churned))
    assert tree.tree_study(noise, noise)["leaves"] == 1


def test_a_base_in_which_nobody_outlasts_a_month_gets_curves_and_no_models():
    history = shard_of([call for each in range(100) for call in calls(str(each), "2023-01-05")]).history()
    result, *_ = run_study(Subject(history, day("2023-02-28"), None), RULES.model_copy(update={"alpha": 1}))
    assert result["overall"]["survival"] == [0] and "nearly everyone churns" in result["why_not"]


def test_a_stratum_of_one_row_does_not_stop_the_cox_model():
    random = np.random.RandomState(0)
    values = random.uniform(0, 6, (2, 600))
    rows = made_up_rows(values, values[0] + random.normal(size=600) > 4)
    rows.segments[:3] = 1, 2, 2
    result = cox.cox_study(rows, rows)
    assert result["strata"] == 3 and result["auc"] > 0.8
