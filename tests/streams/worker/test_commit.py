"""The delivery guarantee, with a fault at each exact step of a commit."""

import pytest

from tests.support.live import alerts_that_hold, eventually
from tests.support.memory_kafka import HANG_UP, LOSE_ANSWER

SUBSCRIBERS = [f"s{number}" for number in range(5)]
INVALID_RECORD = 87


def rentals(day):
    return [{"subscriber_id": name, "time": day, "price": 1} for name in SUBSCRIBERS]


@pytest.fixture
def live(memory_live):
    """A worker that holds January's rentals. Closing April makes everyone at risk, and then churned."""
    memory_live.worker("--partitions", 1, "--alpha", 2, "--no-retrain").ready()
    memory_live.send("rentals", rentals("2024-01-10"))
    memory_live.caught_up()
    return memory_live


def close_april(live):
    live.command("load", "--as-of", "2024-04-30")
    live.command("release")  # the day is far past the last event


def assert_each_alert_came_once(live):
    live.caught_up()
    found = [(alert[1], alert[3]) for alert in alerts_that_hold(live.read("churn-alerts"))]
    assert sorted(found) == [(name, kind) for name in SUBSCRIBERS for kind in ("at_risk", "churned")]


@pytest.mark.parametrize("topic", ["churn-alerts", "vod-changelog"])
def test_no_alert_shows_while_any_part_of_its_transaction_is_refused(live, topic):
    fault = live.kafka.fail("produce", INVALID_RECORD, live.topic(topic))
    close_april(live)
    eventually(lambda: fault.strikes >= 2)
    assert live.read("churn-alerts") == []
    fault.end()
    assert_each_alert_came_once(live)


@pytest.mark.parametrize("outcome", [HANG_UP, LOSE_ANSWER])
def test_a_commit_that_may_or_may_not_have_happened_counts_once(live, outcome):
    fault = live.kafka.fail("end_transaction", outcome, live.topic("churn-alerts"), times=1)
    close_april(live)
    assert_each_alert_came_once(live)
    assert fault.strikes == 1


def test_a_worker_that_the_group_has_dropped_is_fenced_by_the_next(live):
    live.groups[live.namespace].clear()
    dropped = live.workers[0]
    live.worker().ready()
    close_april(live)
    eventually(lambda: live.read("churn-alerts"))
    dropped.kill()
    assert_each_alert_came_once(live)


def test_events_that_an_intake_routed_before_it_died_count_once_without_ids(live):
    fault = live.kafka.fail("commit_offsets", INVALID_RECORD, live.topic("rentals"))
    live.send("rentals", rentals("2024-01-20"))
    eventually(lambda: fault.strikes >= 2)
    live.workers[0].kill()
    fault.end()
    live.worker().ready()
    close_april(live)
    assert_each_alert_came_once(live)
    assert live.export().profiles["frequency"].to_list() == ["2"] * len(SUBSCRIBERS)


def test_events_handed_to_a_shard_that_cannot_commit_them_count_once_without_ids(live):
    fault = live.kafka.fail("produce", INVALID_RECORD, live.topic("vod-changelog"))
    for day in range(11, 16):
        strikes = fault.strikes
        live.send("rentals", rentals(f"2024-01-{day}"))
        eventually(lambda strikes=strikes: fault.strikes > strikes)
    live.workers[0].kill()
    fault.end()
    live.worker().ready()
    close_april(live)
    assert_each_alert_came_once(live)
    assert live.export().profiles["frequency"].to_list() == ["6"] * len(SUBSCRIBERS)


def test_a_restored_shard_repeats_no_alert_and_retracts_by_the_ids_that_it_sent(live):
    close_april(live)
    assert_each_alert_came_once(live)
    live.workers[0].kill()
    live.worker().ready()
    live.send("rentals", rentals("2024-03-10") + rentals("2024-02-10") + rentals("2024-04-10"))
    live.caught_up()
    assert alerts_that_hold(live.read("churn-alerts")) == []
