import numpy as np
import pytest

from ebbwatch.models.calendar import MONTH_OF_DAY, last_day_of, month_name
from ebbwatch.models.events.kinds import Service
from ebbwatch.models.risk.examples import panel, scattered_looks
from ebbwatch.models.risk.features import in_play, observe
from ebbwatch.models.risk.periods import periods_of
from ebbwatch.models.risk.reasons import reasons_of
from ebbwatch.models.state.churn import standing, used_in
from tests.support.histories import CUT, END, RULES, calls, day, operator, operator_events, shard_of

MONTH = int(MONTH_OF_DAY[CUT])


def seen_on(history, as_of, rows=None):
    rows = np.arange(len(history)) if rows is None else rows
    (snapshot,) = observe(history, RULES, as_of, rows)
    return snapshot


def test_features_of_a_small_history_are_those_worked_out_by_hand():
    events = calls("a", "2023-01-10", "2023-01-10", "2023-01-20", "2023-02-19", "2023-03-01")
    events += [("a", day("2023-02-01"), "recharge", 20), ("a", day("2023-02-02"), "sms", 0.5)]
    seen = seen_on(shard_of(events).history(), day("2023-03-05"))
    expected = {
        "tenure_days": 54,
        "days_since_use": 4,
        "days_used": 5,
        "usual_gap": 12.5,
        "longest_gap": 17,
        "days_since_purchase": 32,
        "monetary": 20,
        "call_count_last_month": 1,
        "call_count_3_months": 4,
        "recharge_money_last_month": 20,
        "sms_share": pytest.approx(1 / 6),
        "months_to_threshold": 3,
    }
    assert {name: seen[name][0] for name in expected} == expected


def test_the_path_is_the_rest_of_this_month_and_then_whole_months_to_the_threshold():
    periods = periods_of(seen_on(shard_of(calls("a", "2022-12-05", "2023-02-10")).history(), day("2023-03-21")))
    assert list(map(month_name, periods.months)) == ["2023-03", "2023-04", "2023-05"]
    assert periods.values.tolist() == [[10, 30, 31], [0, 10, 40], [39, 49, 79]]


def test_training_sees_a_past_day_exactly_as_scoring_saw_it_then():
    looks = panel(operator(), RULES, MONTH - 1, MONTH)
    for past in np.unique(looks.days).tolist():
        then = operator().until(past)
        seen = seen_on(then, past, np.flatnonzero(in_play(standing(then.months, RULES, past)["status"])))
        assert np.array_equal(looks.subscribers[looks.days == past], seen.rows)
        assert np.array_equal(looks.values[:, looks.days == past], seen.values)


def test_a_look_is_labelled_as_churn_when_no_usage_follows_before_the_threshold():
    history = operator()
    looks = panel(history, RULES, MONTH - 1, MONTH + 2).decided(MONTH + 2)
    for subscriber, past, final, churned in zip(
        looks.subscribers, looks.days, looks.final_months, looks.churned(), strict=True
    ):
        own = history.entries[history.starts[subscriber] : history.starts[subscriber + 1]]
        assert churned == (not (own["used"] & (own["day"] > past) & (own["day"] <= last_day_of(final))).any())
    assert 0 < looks.churned().mean() < 1


def test_training_periods_stop_at_the_first_usage_and_at_the_last_closed_month():
    looks = scattered_looks(operator(), RULES, range(MONTH - 3, MONTH)).exposed(MONTH - 1)
    followed = looks.periods.owners[1:] == looks.periods.owners[:-1]
    assert looks.used.any() and followed.any() and not looks.used[:-1][followed].any()
    assert looks.periods.months.max() == MONTH - 1
    assert used_in(operator().months, MONTH).any()


def test_rolling_usage_up_into_monthly_totals_changes_no_feature_or_label():
    shard = shard_of(operator_events())
    shard.close(END)
    assert shard.seal(today=1_000) and len(shard.history().entries) < len(operator().entries)
    rolled, whole = (panel(history, RULES, MONTH - 1, MONTH + 1) for history in (shard.history(), operator()))
    assert np.array_equal(rolled.values, whole.values) and np.array_equal(rolled.used, whole.used)
    assert np.array_equal(seen_on(shard.history(), END).values, seen_on(operator(), END).values)


def test_events_after_the_as_of_day_count_and_are_no_days_old():
    events = [*calls("a", "2023-01-10", "2023-03-02"), ("a", day("2023-03-02"), "recharge", 5)]
    seen = seen_on(shard_of(events).history(), day("2023-02-27"))
    assert [seen[name][0] for name in ("days_since_use", "recency", "days_used", "frequency")] == [0, 0, 2, 1]
    assert month_name(periods_of(seen).months[0]) == "2023-03"


def test_the_largest_amounts_give_finite_features():
    history = shard_of([("a", day("2023-01-10"), kind, 1) for kind in ("call", "recharge")]).history()
    history.entries["money"] = 1e300
    assert np.isfinite(seen_on(history, CUT).values).all()


def test_reasons_set_a_subscriber_against_their_own_habit():
    events = [("gone", day("2022-10-01") + 12 * turn, "recharge", 10) for turn in range(11)]
    events += [("gone", when, "call", 1) for when in range(day("2022-10-01"), day("2023-02-16"))]
    events += [("steady", when, "call", 1) for when in range(day("2022-10-01"), CUT + 1)]
    events += [*calls("churned", "2022-12-31"), ("unused", CUT, "recharge", 5)]
    assert reasons_of(Service.PREPAID, [seen_on(shard_of(events).history(), CUT)]).to_list() == [
        [
            "no usage for 30 days; usually every day",
            "no recharge for 47 days; usually every 12",
            "active on 0 of the last 30 days; usually 30",
        ],
        [],
        ["no usage for 76 days", "active on only 1 day so far"],
        [],
    ]
