"""Refunds, terminations, switches of id and recycled numbers, as the models see them."""

import numpy as np

from ebbwatch.models.calendar import MONTH_OF_DAY, month_name
from ebbwatch.models.engine.engine import Engine
from ebbwatch.models.risk.examples import panel
from ebbwatch.models.risk.features import recall
from ebbwatch.models.risk.fit import everyone_in
from ebbwatch.models.risk.forecast_fit import ForecastData
from ebbwatch.models.risk.study.person_months import lifetimes_of
from tests.support.events import accounts_of
from tests.support.histories import CUT, END, RULES, calls, day, operator_model, shard_of

NAMES = ["silent", "terminated", "switched"]


def three_who_stop():
    shard = shard_of([call for name in NAMES for call in calls(name, "2022-12-10", "2023-01-10", "2023-02-10")])
    records = [
        {"subscriber_id": "terminated", "time": "2023-03-05", "status": "terminated"},
        {"subscriber_id": "new sim", "time": "2023-03-05", "status": "activated", "previous_id": "switched"},
    ]
    shard.add(accounts_of("prepaid", records), 0)
    return shard


def test_a_switched_id_is_churn_in_no_label_and_an_ended_account_is_not_looked_at_again():
    history, closed = three_who_stop().history(np.arange(3)), int(MONTH_OF_DAY[END])
    looks = panel(history, RULES, int(MONTH_OF_DAY[day("2023-01-31")]), closed)
    tested, trained = looks.decided(closed), looks.exposed(closed)
    assert set(tested.subscribers[tested.churned()]) == {0, 1}
    assert looks.days[looks.subscribers > 0].max() < day("2023-03-05") < looks.days.max()
    assert month_name(trained.periods.months[trained.subscribers[trained.periods.owners] == 2].max()) == "2023-02"

    data = ForecastData(history, RULES, [])
    before, after = (data.follow(recall(history, RULES, when, np.arange(3)), END) for when in (day("2023-02-20"), CUT))
    assert (before.seen.rows.tolist(), before.used.tolist(), after.seen.rows.tolist()) == ([0, 1], [False] * 2, [0])


def test_in_the_study_a_termination_is_churn_in_its_month_and_a_switch_censors():
    lives = lifetimes_of(three_who_stop().history(np.arange(3)), RULES, END)
    assert (lives.lengths.tolist(), lives.churned.tolist()) == ([4, 3, 2], [True, True, False])


def test_the_terminated_and_the_switched_get_no_forecast():
    engine = Engine(three_who_stop())
    engine.use_risk(operator_model())
    engine.close(CUT)
    assert engine.profiles().head(3)["risk_90d"].is_null().to_list() == [False, True, True]
    scores = operator_model().score(engine.shard.history(np.arange(3)), RULES, CUT)
    assert np.isnan(scores["value_90d"]).tolist() == [False, True, True]


def test_each_owner_of_a_recycled_number_is_learned_from_apart():
    shard = three_who_stop()
    shard.add(accounts_of("prepaid", [{"subscriber_id": "terminated", "time": "2023-08-01", "status": "activated"}]), 0)
    everyone = everyone_in([shard])
    assert recall(everyone, RULES, END, np.arange(len(everyone)))["days_used"].tolist() == [3, 0, 3, 0, 3]


def test_a_refund_comes_off_the_spend_that_is_at_risk_and_is_no_purchase():
    history = shard_of([("a", CUT, "recharge", 30), ("a", CUT, "recharge", -10), ("a", CUT, "call", 1)]).history()
    seen = recall(history, RULES, CUT, np.arange(1))
    assert [seen[name][0] for name in ("spend_last_30", "recent_spend_90", "frequency")] == [20, 20, 1]
