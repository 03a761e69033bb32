"""The clock of a running system. A steady feed here is 240 events a day by 60 subscribers."""

import json
import random
import subprocess
from datetime import date, datetime, timedelta

import pytest

from tests.support import reference
from tests.support.live import EBBWATCH, alerts_that_hold, ebbwatch, eventually


def traffic(first, last, kind="call", **changes):
    start = datetime.fromisoformat(first)
    count = 240 * ((date.fromisoformat(last) - start.date()).days + 1)
    times = (str(start + timedelta(minutes=6 * step)) for step in range(count))
    return [
        {"subscriber_id": f"s{step % 60}", "time": time, "event_id": time, "kind": kind, **changes}
        for step, time in enumerate(times)
    ]


def clock(live):
    status = live.caught_up("prepaid")
    return status["as_of"], " ".join(status["held"])


def started(live, *history, partitions=1):
    live.command("load", "--partitions", partitions)
    for records in history:
        live.send("usage", records)
    return live.worker("--no-retrain")


SUMMER = traffic("2024-07-20", "2024-08-31")


def test_shuffled_history_at_first_start_raises_no_false_alert_and_days_then_close_by_themselves(live):
    quiet = [
        {"subscriber_id": f"q{number}", "time": f"2024-{month:02d}-15"}
        for number in range(2000)
        for month in range(1, 9)
        if (number + month) % 10 > 2
    ]
    history = quiet + SUMMER
    random.Random(0).shuffle(history)
    live.command("load", "--partitions", 3)
    live.send("usage", history, partition=1)  # the other partitions stay idle
    live.worker("--no-retrain")
    assert clock(live) == ("2024-08-30", "")  # and there a dead feed leaves it

    live.send("usage", [{"subscriber_id": "stray", "time": "2024-09-20"}], partition=0)
    assert clock(live) == ("2024-08-30", "")
    live.send("usage", september := traffic("2024-09-01", "2024-09-01"), partition=1)
    assert clock(live) == ("2024-08-31", "")
    alerts = live.read("churn-alerts")
    assert "retracted" not in {alert["type"] for alert in alerts}
    assert alerts_that_hold(alerts) == reference.answers("prepaid", history + september, date(2024, 8, 31))[1]


def test_traffic_that_resumes_before_an_outages_backlog_waits_for_it(memory_live):
    started(memory_live, SUMMER, traffic("2024-11-01", "2024-11-05"))
    as_of, held = clock(memory_live)
    assert as_of == "2024-08-31"
    assert "from 2024-09-01 to 2024-10-31" in held
    assert "held" in memory_live.command("status")

    memory_live.send("usage", traffic("2024-09-01", "2024-10-31"))
    assert clock(memory_live) == ("2024-11-04", "")
    assert memory_live.read("churn-alerts") == []


def test_history_through_august_and_a_feed_from_october_wait_for_release(memory_live):
    started(memory_live, SUMMER, traffic("2024-10-01", "2024-10-05"))
    assert clock(memory_live)[0] == "2024-08-31"
    assert "released: hole" in memory_live.command("release")
    assert clock(memory_live) == ("2024-10-04", "")
    assert {alert["type"] for alert in memory_live.read("churn-alerts")} == {"at_risk"}


def test_dead_calls_a_rejected_producer_and_a_lost_partition_each_hold_the_clock(memory_live):
    def send(first, last, kinds=("call", "recharge"), partitions=(0, 1)):
        for kind in kinds:
            for partition in partitions:
                memory_live.send("usage", traffic(first, last, kind), partition=partition)

    memory_live.command("load", "--partitions", 2)
    send("2024-08-15", "2024-08-31")
    send("2024-09-01", "2024-09-05", kinds=["recharge"])
    memory_live.worker("--no-retrain")
    as_of, held = clock(memory_live)
    assert (as_of, held[:14]) == ("2024-08-31", "hole: call had")

    nearly_all_rejected = traffic("2024-09-01", "2024-09-05", amount=1e13) + traffic("2024-09-01", "2024-09-05")[::50]
    memory_live.send("usage", nearly_all_rejected)
    assert clock(memory_live)[0] == "2024-08-31"
    assert memory_live.status("prepaid")["rejected"] == {"bad_money": 1200}

    send("2024-09-01", "2024-09-05", kinds=["call"])
    send("2024-09-06", "2024-09-09", partitions=[0])
    as_of, held = clock(memory_live)
    assert as_of == "2024-09-05"
    assert f"partition {memory_live.topic('usage')}[1] had under a tenth" in held

    memory_live.command("load", "--as-of", "2024-09-09")  # by hand, over the hole
    assert clock(memory_live)[0] == "2024-09-09"


def test_a_close_by_hand_never_goes_back_or_ahead_of_the_wall_and_a_long_leap_waits(memory_live):
    started(memory_live, traffic("2024-08-30", "2024-08-31"))
    memory_live.command("load", "--as-of", "2024-10-31")
    assert clock(memory_live) == (
        "2024-08-30",
        "the close by hand through 2024-10-31 is 61 days past the last event, 2024-08-31",
    )
    memory_live.command("release")
    assert clock(memory_live) == ("2024-10-31", "")
    assert "never goes back" in memory_live.command("load", "--as-of", "2024-09-30")
    assert clock(memory_live)[0] == "2024-10-31"
    assert memory_live.status("vod")["as_of"] is None  # it has no events
    with pytest.raises(Exception, match="in the future"):
        memory_live.command("load", "--as-of", date.today() + timedelta(2))


def test_no_day_closes_during_a_load_while_workers_run(live, tmp_path):
    by_subscriber = [
        {"subscriber_id": f"s{number}", "time": f"2024-{month:02d}-{1 + number % 28:02d}"}
        for month in (12, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11)  # the newest first: half of it looks like churn
        for number in range(2500)
    ]
    for part in range(12):
        (tmp_path / f"{part:02d}.jsonl").write_text("\n".join(map(json.dumps, by_subscriber[part * 2500 :][:2500])))
    worker = started(live, partitions=2).ready()
    inputs = [word for file in sorted(tmp_path.glob("*.jsonl")) for word in ("--rentals", str(file))]
    subprocess.run([*EBBWATCH, "load", *inputs, *live.place], check=True)
    eventually(lambda: live.status("vod")["as_of"])
    assert live.caught_up("vod")["as_of"] == "2024-12-26"
    assert live.read("churn-alerts") == []
    assert "has not finished" not in worker.log


def test_an_open_upstream_transaction_holds_the_clock_and_an_aborted_one_counts_for_nothing(live):
    live.command("load", "--partitions", 1)
    aborted, slow = (live.producer(**{"transactional.id": live.topic(name)}) for name in ("a", "b"))
    for producer, records in (
        (aborted, traffic("2024-08-01", "2024-08-09", subscriber_id="ghost")),
        (slow, SUMMER),
    ):
        producer.init_transactions()
        producer.begin_transaction()
        live.send("usage", records, producer)
    aborted.abort_transaction()
    live.send("usage", traffic("2024-09-01", "2024-09-03"))
    live.worker("--no-retrain")
    as_of, held = clock(live)
    assert (as_of, held) == (None, f"a producer's transaction is open on {live.topic('usage')}[0]")

    slow.commit_transaction()
    eventually(lambda: clock(live) == ("2024-09-02", ""))
    assert live.status("prepaid")["subscribers"] == 60


def monthly_file(path, months, subscribers=range(80)):
    rows = (f"s{n},2024-{month:02d}-{day}" for month in months for n in subscribers for day in (10, 28))
    path.write_text("\n".join(["subscriber_id,time", *rows]))
    return path


def test_a_month_that_lacks_half_the_base_waits_for_the_rest_or_for_release_even_if_closed_by_hand(
    memory_live, tmp_path
):

    def load(months, subscribers=range(80), as_of=()):
        return memory_live.command("load", "--usage", monthly_file(tmp_path / "usage.csv", months, subscribers), *as_of)

    started(memory_live, partitions=2)
    memory_live.command(
        "load", "--rentals", monthly_file(tmp_path / "rentals.csv", range(5, 10)), "--as-of", "2024-09-30"
    )
    load(range(5, 10))
    said = load([10], range(40), ("--as-of", "2024-10-31"))
    outage = "outage: 50% of regular subscribers were silent in 2024-10, against the usual 0%"
    assert f"close prepaid through 2024-10-31.\nprepaid is held: {outage}" in said
    assert clock(memory_live) == ("2024-10-26", outage)
    assert memory_live.caught_up("vod")["as_of"] == "2024-09-30"
    load([10], range(40, 80))
    assert clock(memory_live) == ("2024-10-31", "")

    load([12])  # November is lost, and the feed moves the clock by itself
    assert clock(memory_live)[0] == "2024-10-31"
    assert memory_live.read("churn-alerts") == []
    assert "released: outage: 100% of" in memory_live.command("release")
    assert clock(memory_live) == ("2024-12-26", "")


def test_a_pending_close_is_replaced_or_withdrawn_and_never_made_by_a_feed_that_only_comes_near(memory_live):
    started(memory_live, traffic("2024-08-30", "2024-08-31"))
    memory_live.command("load", "--as-of", "2024-12-31")
    assert "replaces the close of prepaid through 2024-12-31" in memory_live.command("load", "--as-of", "2024-10-03")
    assert "2024-12-31" not in clock(memory_live)[1]
    memory_live.send("usage", traffic("2024-09-01", "2024-09-05"))
    assert clock(memory_live)[0] == "2024-09-04"
    assert memory_live.command("release", "--withdraw") == "prepaid: withdrew the close through 2024-10-03\n"
    eventually(lambda: clock(memory_live) == ("2024-09-04", ""))


def test_history_that_is_loaded_eleven_times_and_then_a_live_topic_hold_nothing(memory_live, tmp_path):
    (history := tmp_path / "history.jsonl").write_text("\n".join(map(json.dumps, traffic("2024-08-20", "2024-08-31"))))
    place = ("--partitions", 1, "--usage-topic", memory_live.topic("billing"))
    for _ in range(11):
        memory_live.command("load", "--usage", history, *place)
    memory_live.send("billing", traffic("2024-09-01", "2024-09-05"))
    memory_live.worker("--no-retrain", *place)
    assert clock(memory_live) == ("2024-09-04", "")


def test_a_run_on_files_says_that_a_month_lacks_half_the_base(tmp_path):
    whole, half = monthly_file(tmp_path / "a.csv", range(5, 10)), monthly_file(tmp_path / "b.csv", [10], range(40))
    run = ("run", "--usage", whole, "--usage", half, "--as-of", "2024-10-31", "--no-risk", "--out", tmp_path / "out")
    assert "Outage: 50% of regular subscribers were silent in 2024-10" in ebbwatch(*run)
