"""The delivery guarantee, with a fault at each exact step of a commit."""

import asyncio

import pytest

from tests.support.live import alerts_that_hold, eventually
from tests.support.memory_kafka import HANG_UP, LOSE_ANSWER

SUBSCRIBERS = [f"s{number}" for number in range(5)]
OLD_EPOCH, INVALID_RECORD = 47, 87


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


def come_back(live, who):
    """Returns once their alert is committed, which a small live commit does."""
    live.send("rentals", [{"subscriber_id": who, "time": "2024-05-02"}])
    eventually(
        lambda: any((each["subscriber_id"], each["type"]) == (who, "reactivated") for each in live.read("churn-alerts"))
    )


def assert_each_came_back_once(live, subscribers):
    live.caught_up()
    found = [alert[1] for alert in alerts_that_hold(live.read("churn-alerts")) if alert[3] == "reactivated"]
    assert found == subscribers


@pytest.mark.parametrize(
    ("api", "outcome", "restores"),
    [("produce", OLD_EPOCH, 0), ("end_transaction", OLD_EPOCH, 0), ("end_transaction", LOSE_ANSWER, 1)],
)
def test_a_shared_transaction_that_fails_is_written_again_only_if_it_surely_did_not_commit(
    live, api, outcome, restores
):
    close_april(live)
    live.caught_up()
    come_back(live, "s0")  # its commit names the shared id
    live.caught_up()
    before = live.workers[0].app.context.tables["vod"].shards[0]
    fault = live.kafka.fail(api, outcome, live.topic("churn-alerts"), times=1)
    come_back(live, "s1")
    come_back(live, "s2")
    assert_each_came_back_once(live, ["s0", "s1", "s2"])
    assert (fault.strikes, live.workers[0].app.context.tables["vod"].shards[0] is not before) == (1, restores)


def test_a_dropped_worker_cannot_commit_under_the_id_that_its_shards_shared(live):
    close_april(live)
    live.caught_up()
    come_back(live, "s0")
    context = live.workers[0].app.context
    shared = context.group_commit._transactions
    live.groups[live.namespace].clear()
    live.worker().ready()
    assert live.kafka._fencing(shared.name, *shared._producer) == OLD_EPOCH
    come_back(live, "s1")
    live.workers[0].kill()
    assert_each_came_back_once(live, ["s0", "s1"])


def test_a_worker_stands_in_for_input_partitions_that_the_group_has_yet_to_give_it(live):
    close_april(live)
    live.caught_up()
    app = live.workers[0].app
    live.groups[live.namespace].clear()
    others = {each for each in app.context.assigned if each.topic != live.topic("rentals")}
    asyncio.run_coroutine_threadsafe(app._assign(others), app.loop).result()
    come_back(live, "s0")
    live.worker().ready()
    come_back(live, "s1")
    live.workers[0].kill()
    assert_each_came_back_once(live, ["s0", "s1"])


def test_a_restored_shard_repeats_no_alert_and_retracts_by_the_ids_that_it_sent(live):
    close_april(live)
    assert_each_alert_came_once(live)
    live.workers[0].kill()
    live.worker().ready()
    live.send("rentals", rentals("2024-03-10") + rentals("2024-02-10") + rentals("2024-04-10"))
    live.caught_up()
    assert alerts_that_hold(live.read("churn-alerts")) == []
