"""The steps of "Moving over" in docs/backfills.md."""

import time

import pytest

from ebbwatch.models.errors import EbbwatchError
from tests.support.backfills import beside, days_ago, replay
from tests.support.live import alerts_that_hold, eventually

CHURNED = ("first", "second", "third")


def contacted(namespace):
    triggers = namespace.read("retention-triggers")
    return [each["subscriber_id"] for each in triggers if each["type"] == "reactivated"]


def test_workers_and_consumers_move_to_a_replay_and_nobody_is_contacted_twice(live):
    def come_back(subscriber):
        live.send("rentals", [{"subscriber_id": subscriber, "time": time.time()}])

    old_worker = live.worker("--partitions", 1).ready()
    history = [(name, days_ago(155)) for name in CHURNED] + [("steady", days_ago(1))]
    live.send("rentals", [{"subscriber_id": name, "time": day} for name, day in history])
    live.command("load", "--as-of", days_ago(1))
    live.caught_up()
    come_back("first")
    eventually(lambda: contacted(live) == ["first"])

    with beside(live, "new") as new:
        assert "Its triggers are paused." in replay(live, new, "--alpha", 3)
        new.worker().ready()
        come_back("second")
        eventually(lambda: contacted(live) == ["first", "second"])
        new.caught_up()
        assert contacted(new) == []

        with pytest.raises(EbbwatchError, match="still sends triggers"):
            new.command("triggers", "resume")
        live.command("triggers", "pause")
        new.command("triggers", "resume")
        assert old_worker.stop() == 0
        come_back("third")
        eventually(lambda: "third" in contacted(new))
        new.caught_up()

        assert (contacted(live), contacted(new)) == (["first", "second"], ["third"])
        rebuilt = alerts_that_hold(new.read("churn-alerts"))
        assert sorted((alert[1], alert[3], alert[5]) for alert in rebuilt) == [
            (name, kind, 3) for name in CHURNED for kind in ("at_risk", "churned", "reactivated")
        ]
