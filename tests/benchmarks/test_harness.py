"""The parts of the benchmarks that decide whether a comparison is fair. The peers themselves are not run."""

from collections import defaultdict

import orjson
import polars as pl
import pytest

from benchmarks.broker import Broker
from benchmarks.feeds import TIDY, UNTIDY, Topic, send
from benchmarks.measures.files import compare_profiles
from benchmarks.peers.python.lighter_job import NEW, add
from benchmarks.race import Result, Run
from ebbwatch.models.events.kinds import Service
from ebbwatch.models.simulation.feed import Feed
from ebbwatch.models.simulation.scenario import Scenario


def fold(records, service=Service.VOD):
    states, alerts = defaultdict(lambda: NEW), []
    for key, value in records:
        states[key], alert = add(states[key], value, service == Service.VOD)
        alerts += [orjson.loads(alert)["month"]] if alert else []
    return states, alerts


def event(month, **fields):
    return "a", orjson.dumps({"subscriber_id": "a", "time": f"{month}-05", "event_id": month, **fields})


def test_the_peers_job_reactivates_by_the_personal_threshold():
    months = ["2020-01", "2020-03", "2020-08", "2021-01", "2021-08", "2023-01"]
    assert fold(map(event, months))[1] == ["2020-08", "2021-08"]


def test_the_peers_job_counts_an_id_once():
    assert fold([event("2020-01"), event("2020-02"), event("2020-01")]) == fold(map(event, ["2020-01", "2020-02"]))


@pytest.mark.parametrize("fields", [{"kind": "recharge"}, {"direction": "in"}, {"quantity": 0}])
def test_the_peers_job_takes_only_usage_for_a_return(fields):
    events = [event("2020-01"), event("2020-06", **fields), event("2020-07")]
    assert fold(events, Service.PREPAID)[1] == ["2020-07"]


@pytest.mark.parametrize("service", Service)
@pytest.mark.parametrize("style", UNTIDY, ids=lambda style: style.name)
def test_an_untidy_feed_holds_the_same_good_events(service, style):
    def records(of):
        chunks = of.arrange(Feed(service, Scenario(20_000, subscribers=100)).history())
        return [record for chunk in chunks for record in zip(*of.encode(chunk), strict=True)]

    tidy, untidy = records(TIDY), records(style)
    if style.in_time_order:
        assert fold(untidy, service) == fold(tidy, service)
        assert len(untidy) / len(tidy) == pytest.approx(1.01 if style.name == "bad-records" else 1, abs=0.001)
    else:
        assert untidy != tidy
        assert sorted(untidy) == sorted(tidy)


def test_alerts_are_compared_in_every_run_over_the_subscribers_that_both_engines_saw():
    def result(subscribers, *runs):
        topic = Topic("rentals", Service.VOD, 1, subscribers)
        return Result("engine", topic, [Run(1, alerts, None) for alerts in runs], comparable=True)

    first, later = ("v1000003", "2024-05"), ("v1000050", "2024-06")
    reference = result(100, {first, later})
    assert result(10, {first}).agreement(reference).differing == 0
    assert result(100, {first}).agreement(reference).differing == 1
    assert result(10, {first}, {("v1000003", "2024-04")}).agreement(reference).differing == 2


def test_a_retracted_reactivation_does_not_count(kafka, namespace):
    alerts = [
        {"id": "1", "type": "reactivated", "subscriber_id": "a", "month": "2024-05"},
        {"id": "2", "type": "reactivated", "subscriber_id": "b", "month": "2024-06"},
        {"id": "3", "type": "retracted", "subscriber_id": "a", "month": "2024-05", "retracts": "1"},
        {"id": "4", "type": "churned", "subscriber_id": "c", "month": "2024-05"},
    ]
    broker, topic = Broker(kafka.address), f"{namespace}.churn-alerts"
    broker.create(topic)
    send(broker, topic, [(list("abac"), list(map(orjson.dumps, alerts)))], {})
    assert broker.reactivations(namespace) == {("b", "2024-06")}


def test_a_changed_or_missing_profile_differs(tmp_path):
    numbers = dict.fromkeys(["length", "recency", "frequency", "monetary", "zero_months", "beta"], 1)
    ours = pl.DataFrame({"subscriber_id": list("abcd"), **numbers, "periodicity": None, "status": "idle"})
    ours.write_csv(tmp_path / "ours.csv")
    ours.head(3).with_columns(periodicity=pl.Series([None, 0.0, None])).write_csv(tmp_path / "theirs.csv")
    assert compare_profiles(tmp_path / "ours.csv", tmp_path / "ours.csv").differing == 0
    assert compare_profiles(tmp_path / "ours.csv", tmp_path / "theirs.csv").differing == 2
