import numpy as np
import polars as pl
import pyarrow as pa
import pytest

from ebbwatch.models.calendar import LAST_DAY, SECONDS_A_DAY
from ebbwatch.models.engine.engine import Engine
from ebbwatch.models.events.check import check
from ebbwatch.models.events.kinds import Service
from ebbwatch.models.events.text import Text
from ebbwatch.models.state.rewinding import rewound
from tests.support.events import rows_of
from tests.support.histories import calls, day, operator_events, operator_model, shard_of

BEFORE_THE_GAP = ("2022-12-10", "2023-01-10", "2023-02-10")


def engine_of(events, as_of):
    engine = Engine(shard_of(events))
    engine.use_risk(operator_model())
    engine.close(day(as_of))
    return engine


def call(engine, subscriber, date):
    texts = {"subscriber_id": subscriber, "time": date, "kind": "call", "amount": "1"}
    columns = {name: Text.from_arrow(pa.array([text])) for name, text in texts.items()}
    engine.add(check(Service.PREPAID, columns, "UTC", LAST_DAY * SECONDS_A_DAY).events, 0)
    engine.rescore()


def alerts_of(engine):
    return {(alert["type"], alert["month"]): alert for alert in rows_of(engine.take_outputs().churn_alerts)}


def risk_on(events, as_of):
    return engine_of(events, as_of).profiles()["risk"][0]


def test_a_churned_alert_carries_the_last_risk_that_the_subscriber_had():
    engine = engine_of(calls("a", *BEFORE_THE_GAP), "2023-04-20")
    last = engine.profiles()["risk"][0]
    engine.close(day("2023-04-30"))

    alert = alerts_of(engine)["churned", "2023-04"]
    assert (alert["risk"], alert["model_version"]) == (last, operator_model().version)
    assert alert["reasons"][0] == "no usage for 79 days; usually every 31"
    assert engine.profiles()["risk"][0] is None


def test_a_return_just_before_the_close_does_not_lower_the_risk_of_the_month_before():
    events = calls("a", *BEFORE_THE_GAP)
    engine = engine_of(events, "2023-04-29")
    call(engine, "a", "2023-05-01")
    engine.close(day("2023-04-30"))

    assert alerts_of(engine)["churned", "2023-04"]["risk"] == risk_on(events, "2023-04-29")


def test_a_late_event_that_reveals_churn_gets_the_risk_of_that_month():
    engine = engine_of(calls("a", "2022-12-10", "2023-02-10"), "2023-05-20")
    call(engine, "a", "2023-01-10")

    expected = risk_on(calls("a", *BEFORE_THE_GAP), "2023-04-29")
    assert alerts_of(engine)["churned", "2023-04"]["risk"] == expected


@pytest.mark.parametrize(
    ("dates", "as_of", "month"),
    [
        (BEFORE_THE_GAP, "2023-05-31", "2023-04"),
        (("2022-11-10",), "2023-01-31", "2023-01"),
    ],
    ids=["an older month", "a model that has learned from later months"],
)
def test_no_alert_carries_a_score_made_with_later_knowledge(dates, as_of, month):
    alert = alerts_of(engine_of(calls("a", *dates), as_of))["churned", month]
    assert (alert["risk"], alert["model_version"], alert["reasons"]) == (None, None, [])


def test_nobody_crosses_again_until_their_risk_has_fallen_well_below_the_threshold():
    start, model = day("2023-04-01"), operator_model()
    engine = Engine(shard_of([event for event in operator_events() if event[1] <= start]))
    engine.use_risk(operator_model())
    armed, crossings = np.ones(len(engine.shard), bool), 0
    for as_of in range(start, start + 45):
        engine.close(as_of)
        now = model.score(engine.shard.history(), model.rules, as_of)
        crossed = [name for frame in engine.take_outputs().risk_alerts for name in frame["subscriber_id"]]
        assert crossed == engine.shard.ids(np.flatnonzero(armed & now["high_risk"])).to_list()
        assert engine.profiles()["high_risk"].to_list() == now["high_risk"].tolist()
        armed = ~np.where(armed, now["high_risk"], now["near_high_risk"])
        crossings += len(crossed)
    assert crossings > 40


def test_a_rewound_shard_is_the_shard_that_never_saw_the_later_events():
    cut, whole = day("2023-03-17"), shard_of(operator_events())
    whole.close(day("2023-12-31"))
    early = shard_of([event for event in operator_events() if event[1] <= cut])
    early.close(cut)

    found = rewound(whole, cut).profiles().filter(pl.col("subscriber_id").is_in(early.ids().implode()))
    assert found.sort("subscriber_id").equals(early.profiles().sort("subscriber_id"))
