import json
import shutil

import polars as pl
import pytest
from confluent_kafka import TopicPartition
from confluent_kafka.admin import AdminClient

from ebbwatch.models.errors import EbbwatchError, InputError
from tests.support.backfills import LAST_DAY, as_file, beside, calm, rentals, replay, start
from tests.support.live import CHECKOUT, eventually

ONE_SHARD = ("--partitions", 1)


def test_a_replay_shows_what_another_alpha_does_and_workers_carry_on_from_it(live, tmp_path):
    rows, mapping = rentals(), ("--field", "subscriber_id=account")
    source_worker = live.worker("--partitions", 2, "--max-beta", 4, "--segments", 3, *mapping).ready()
    live.command("load", "--rentals", as_file(tmp_path / "old.csv", rows[5:]), "--as-of", LAST_DAY)
    live.caught_up()
    live.send("rentals", [{"account": row["subscriber_id"], **row, "subscriber_id": ""} for row in rows[:5]])
    before = live.export()
    alerts, model = before.alerts, json.loads((before.folder / "segments.json").read_text())
    sent = len(live.messages("churn-alerts"))

    with beside(live, "three") as target:
        killed = start(live, "replay", "--into", target.namespace, "--alpha", 3)
        eventually(lambda: has_read_something(target))
        killed.kill()
        killed.communicate()
        printed = replay(live, target, "--alpha", 3, "--out", tmp_path / "differences")

        replayed, expected = target.export(), calm(tmp_path, rows, "--alpha", 3, "--max-beta", 4)
        assert (replayed.alerts, replayed.exact_profiles) == (expected.alerts, expected.exact_profiles)
        assert json.loads((replayed.folder / "segments.json").read_text())["vod"]["scale"] == model["vod"]["scale"]
        assert (target.status("vod")["as_of"], target.status("vod")["held"]) == (LAST_DAY, [])
        assert len(live.messages("churn-alerts")) == sent

        old, new = ({alert[:4] for alert in each} for each in (alerts, expected.alerts))
        changes = {(*alert, "gone") for alert in old - new} | {(*alert, "new") for alert in new - old}
        assert set(pl.read_csv(tmp_path / "differences" / "alert-differences.csv").rows()) == changes
        assert ("vod", "bo", "2023-04", "churned", "new") in changes
        assert f"{len(changes)} alerts differ" in printed and "No segments differ" in printed

        with pytest.raises(InputError, match="was replayed with alpha 3, not 4"):
            live.command("replay", "--into", target.namespace, "--alpha", 4)
        with pytest.raises(InputError, match="exists, and is no replay of"):
            target.command("replay", "--into", live.namespace)

        assert source_worker.stop() == 0
        target.worker()
        live.send("rentals", [{"account": "bo", "time": "2024-01-02"}])
        assert ("vod", "bo", "2024-01", "reactivated") in [alert[:4] for alert in target.export().alerts]


def has_read_something(target):
    try:
        return target.status("vod")["accepted"]
    except EbbwatchError:
        return False


def test_an_earlier_day_closes_no_later_one_and_later_events_still_count(live, tmp_path):
    live.command("load", *ONE_SHARD, "--rentals", as_file(tmp_path / "all.csv", rentals()), "--as-of", LAST_DAY)
    with beside(live, "may") as target:
        printed = replay(live, target, "--as-of", "2023-05-31")
        assert target.status("vod")["as_of"] == "2023-05-31"
        assert "later events count too" in printed
        exported = target.export()
        assert [alert[2:4] for alert in exported.alerts if alert[1] == "ana"] == [
            ("2023-02", "at_risk"),
            ("2023-05", "at_risk"),
        ]
        assert exported.profiles.filter(subscriber_id="ana").select("frequency", "recency").row(0) == (
            "3",
            "0",
        )


def test_expired_input_is_named_and_stored_state_stands_in_for_it(live, tmp_path):
    rows = rentals()
    worker = live.worker(*ONE_SHARD).ready()
    live.command("load", "--rentals", as_file(tmp_path / "old.csv", rows[3:]), "--as-of", LAST_DAY)
    live.caught_up()
    assert worker.stop() == 0
    live.send("rentals", rows[:3])
    with AdminClient({"bootstrap.servers": live.address}) as admin:
        for deletion in admin.delete_records([TopicPartition(live.topic("rentals"), 0, 100)]).values():
            deletion.result()

    with beside(live, "state") as target:
        into = ("replay", "--into", target.namespace)
        with pytest.raises(EbbwatchError, match=r"deleted the first 100 records .* --from-state"):
            live.command(*into, "--alpha", 3)
        with pytest.raises(InputError, match="cannot change window_days"):
            live.command(*into, "--from-state", "--window-days", 90)
        with pytest.raises(InputError, match="cannot go back"):
            live.command(*into, "--from-state", "--as-of", "2023-06-30")

        assert "3 input records apart" in replay(live, target, "--from-state", "--alpha", 3, "--max-beta", 2)
        replayed, expected = target.export(), calm(tmp_path, rows, "--alpha", 3, "--max-beta", 2)
        assert (replayed.alerts, replayed.exact_profiles) == (expected.alerts, expected.exact_profiles)
        with pytest.raises(EbbwatchError, match="input has expired"):
            target.command("replay", "--into", f"{target.namespace}-again")


def test_a_replay_keeps_the_risk_model_and_is_not_held_by_a_hole_that_was_released(live, tmp_path):
    days = [*range(1, 8), *range(12, 17)]
    live.command("load", *ONE_SHARD)
    live.send("usage", [{"subscriber_id": n, "time": f"2024-03-{day:02}T12:00"} for day in days for n in range(120)])
    live.worker("--no-retrain").ready()
    assert live.caught_up("prepaid")["as_of"] == "2024-03-07"
    live.command("release")
    (tmp_path / "model").mkdir()
    shutil.copy(CHECKOUT / "tests/fixtures/risk-model-1.json", tmp_path / "model" / "risk-model-prepaid.json")
    live.command("model", "publish", tmp_path / "model")
    source = live.caught_up("prepaid")
    assert source["as_of"] == "2024-03-15" and source["risk_model"]

    with beside(live, "same") as target:
        assert "is as of 2024-03-15, so the day differs" in replay(live, target, "--as-of", "2024-03-05")
        assert target.status("prepaid")["risk_model"] == source["risk_model"]
        target.worker("--no-retrain")
        eventually(lambda: target.status("prepaid")["as_of"] == "2024-03-15")
