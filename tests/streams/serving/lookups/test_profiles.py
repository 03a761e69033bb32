import json
from pathlib import Path

import numpy as np
import pytest

from ebbwatch.models.engine.engine import Engine
from ebbwatch.models.errors import EbbwatchError
from ebbwatch.streams.results.profiles import (
    by_falling_risk,
    profile_frame,
    profiles_with_id,
    riskiest_profiles,
)
from ebbwatch.streams.serving.lookups.explanation import explained
from tests.support import histories
from tests.support.events import accounts_of

FIXTURE = Path(__file__).parents[3] / "fixtures" / "profile-1.json"


def looked_up(operator, subscriber="7"):
    (profile,) = profiles_with_id(operator.engine, subscriber)
    return explained(profile)


def test_a_profile_gives_the_months_beta_threshold_and_alerts_of_the_definition(operator):
    found = looked_up(operator().add(["7"], "2024-01-09", "2024-03-09", "2024-08-09").close("2024-08-31"))

    assert found["months_used"] == ["2024-01", "2024-03", "2024-08"]
    assert (found["status"], found["beta"], found["threshold"], found["usage"]) == (
        "active",
        4,
        6,
        "10100001",
    )
    assert [(alert["month"], alert["type"]) for alert in found["alerts"]] == [
        ("2024-02", "at_risk"),
        ("2024-05", "at_risk"),
        ("2024-06", "churned"),
        ("2024-08", "reactivated"),
    ]


@pytest.mark.parametrize(
    ("days", "as_of", "status", "words"),
    [
        (["2024-01-09"], "2024-02-29", "at_risk", "1 closed month. One more reaches their threshold of 2"),
        (["2024-01-09"], "2024-04-30", "churned", "3 closed months, and their threshold is 2"),
        (["2024-01-09", "2024-03-09"], "2024-04-30", "idle", "still short of their threshold of 3"),
        (["2023-01-09", "2024-01-09"], "2024-01-31", "outlier", "after 11 months without usage"),
        (["2024-06-09"], "2024-01-31", "unused", "first usage is in 2024-06"),
        (["2024-01-09", "2024-06-09"], "2024-03-31", "churned", "usage in 2024-06 counts once"),
        (["2024-01-09"], None, "unused", "No day has closed yet"),
    ],
)
def test_each_status_is_explained_in_words(operator, days, as_of, status, words):
    shard = operator().add(["7"], *days)
    found = looked_up(shard.close(as_of) if as_of else shard)

    assert found["status"] == status
    assert words in found["explanation"]


def test_a_subscriber_who_has_only_recharged_has_used_no_month(operator):
    shard = operator("prepaid").add(["7"], "2024-01-09", kind="recharge", amount=5).close("2024-03-31")
    found = looked_up(shard)

    assert (found["first_month"], found["months_used"], found["alerts"]) == (None, [], [])
    assert found["explanation"] == "They have not used the service yet."


def test_histories_of_very_different_ages_keep_their_own_months_in_one_frame(operator):
    shard = operator("prepaid").add(["old"], "1990-01-01", "1995-05-01").add(["new"], "2024-02-01")
    shard.add(["none"], "2024-02-01", kind="recharge")
    frame = profile_frame(shard.engine, np.arange(3), np.zeros(3, bool))

    assert frame.select("first_month", "usage").rows() == [
        ("1990-01", "1" + "0" * 63 + "1"),
        ("2024-02", "1"),
        (None, ""),
    ]


def test_an_id_is_text_so_7_does_not_find_007(operator):
    assert profiles_with_id(operator().add(["007"], "2024-01-09").engine, "7") == []


def test_the_riskiest_are_the_top_of_all_profiles_and_have_reasons():
    engine = Engine(histories.shard_of(histories.operator_events()))
    engine.close(histories.CUT)
    engine.use_risk(histories.operator_model())
    everyone = by_falling_risk(engine.profiles().drop_nulls("risk").to_dicts())
    top = by_falling_risk(riskiest_profiles(engine, 25))

    assert [each["subscriber_id"] for each in top] == [each["subscriber_id"] for each in everyone[:25]]
    assert all(each["reasons"] for each in top)
    assert len(riskiest_profiles(engine, 10**6)) == len(everyone)


def test_a_profile_stored_by_the_first_release_opens_and_a_later_format_is_refused():
    stored = json.loads(FIXTURE.read_text())

    assert explained(stored)["months_used"][:3] == ["2025-07", "2025-08", "2025-10"]
    with pytest.raises(EbbwatchError, match="Upgrade"):
        explained(stored | {"format": 99})


def test_a_look_up_follows_the_account_and_any_name_of_an_attribute_is_safe(operator):
    own = operator().add(["7", "8"], "2024-01-09").close("2024-06-30")
    attributes = {"usage": "heavy", "alpha": "yes", "region": "north"}
    records = [
        {"subscriber_id": "7", "time": "2024-03-02", "status": "terminated", "attributes": attributes},
        {"subscriber_id": "8", "time": "2024-03-02", "status": "excluded"},
    ]
    own.engine.add(accounts_of(own.engine.shard.service, records), 0)
    found = looked_up(own)
    assert "ended on 2024-03-02" in found["explanation"]
    assert [alert["type"] for alert in found["alerts"]] == ["at_risk"]
    assert [found[name] for name in found["attribute_names"]] == ["yes", "north", "heavy"]
    assert profiles_with_id(own.engine, "8") == []
