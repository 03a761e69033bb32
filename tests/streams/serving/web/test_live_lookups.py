"""Real workers, Kafka and Redis."""

import json
import os
import signal
from urllib.parse import quote

import pytest
import redis

from ebbwatch.models.errors import EbbwatchError
from tests.support.live import eventually
from tests.support.servers import RedisServer
from tests.support.web import Site

TOKEN, PASSWORD = "t0ken-Hq2", "pa55-Wv8"
ODD_IDS = ["007", "a/b/../c", "..", "two words", "<b>é</b>", "50%+?#&", "[red]x"]
IDS = [*ODD_IDS, *(f"s{number}" for number in range(30))]


def rentals(subscribers, *days):
    return [{"subscriber_id": each, "time": day, "event_id": day, "price": 2} for each in subscribers for day in days]


def close_through(live, day):
    live.command("load", "--as-of", day)
    eventually(lambda: live.status("vod")["as_of"] == day)
    live.caught_up()


def test_any_worker_answers_for_everyone_and_the_command_needs_no_worker(live):
    workers = [live.worker(environment={"EBBWATCH_WEB_TOKEN": TOKEN}) for _ in range(2)]
    sites = [Site(worker.ready(), TOKEN) for worker in workers]
    eventually(lambda: [site.metric("shards", service="vod") for site in sites] == [2, 2])
    history = rentals(IDS, "2024-01-09", "2024-03-09")
    live.send("rentals", [*history, *rentals(["s0"], "2024-06-20"), history[0], b"not JSON"])
    close_through(live, "2024-06-30")

    exported = {row["subscriber_id"]: row["status"] for row in live.export().profiles.to_dicts()}
    for site in sites:
        for each in IDS:
            (found,) = site.json(f"/api/profile?id={quote(each, safe='')}")["profiles"]
            assert (found["subscriber_id"], found["status"]) == (each, exported[each])
            if each != "..":
                assert site.json(f"/api/profile/{quote(each, safe='')}")["profiles"] == [found]
        eventually(lambda site=site: len(site.json("/api/alerts?limit=100")["alerts"]) == 100)
        assert {alert["id"] for alert in site.json("/api/alerts?limit=100")["alerts"]} <= {
            alert["id"] for alert in live.read("churn-alerts")
        }

    site, anonymous = sites[0], Site(workers[0])
    for path in (
        "/api/profile/007",
        "/api/profile?id=007",
        "/api/riskiest",
        "/api/alerts",
        "/api/shards/vod/0",
    ):
        assert anonymous.fetch(path)[0] == 401
    for path in ("/", "/healthz", "/readyz", "/metrics", "/api/status", "/api/segments", "/api/rules"):
        assert anonymous.fetch(path)[0] == 200
        assert anonymous.fetch(path, Host="other.example")[0] == 403
    refused = {
        "/api/profile/7": 404,
        "/api/profile/007?service=prepaid": 404,
        "/api/profile/007?service=tv": 400,
        "/api/profile": 400,
        "/api/riskiest?limit=0": 400,
        "/api/riskiest?limit=1001": 400,
        "/api/shards/vod/0?id=007&made=1.0": 421,
        "/table": 404,
    }
    assert {path: site.fetch(path)[0] for path in refused} == refused

    eventually(
        lambda: [site.metric(name) for name in ("lag_records", "rejected_total", "duplicates_total")] == [0, 1, 1]
    )
    assert sum(each.metric("alerts_total") for each in sites) == len(live.read("churn-alerts"))
    assert site.metric("clock_age_seconds", service="vod") > 0
    assert site.metric("commit_seconds_count") > 0
    live.command("load", "--as-of", "2024-12-31")
    eventually(lambda: site.metric("clock_held", service="vod", reason="distant_close") == 1)

    served = site.json("/api/profile/007")
    assert [worker.stop() for worker in workers] == [0, 0]
    assert json.loads(live.command("profile", "007", "--json")) == served
    assert "[red]x (vod): churned, as of 2024-06-30" in live.command("profile", "[red]x")
    assert "months used  2024-01, 2024-03\n" in live.command("profile", "007", "--service", "vod")
    live.command("forget", "007", "--timeout", 0)
    with pytest.raises(EbbwatchError, match="has no subscriber '007'"):
        live.command("profile", "007")
    assert not any(TOKEN in worker.log for worker in workers)


def test_redis_follows_the_workers_through_outages_and_erasures(live, tmp_path):
    with RedisServer(tmp_path / "redis", ["--requirepass", PASSWORD]) as server:
        url = server.url.replace("//", f"//:{PASSWORD}@")
        copy, prefix = redis.Redis.from_url(url), f"{live.namespace}:vod:profile:"

        def statuses():
            found = map(json.loads, filter(None, copy.mget([prefix + each for each in IDS])))
            return {profile["subscriber_id"]: profile["status"] for profile in found}

        worker = live.worker("--redis", url, environment={"EBBWATCH_WEB_TOKEN": TOKEN}).ready()
        site = Site(worker, TOKEN)
        live.send("rentals", [*rentals(IDS, "2024-01-09"), *rentals(["s0"], "2024-02-09", "2024-03-20")])
        close_through(live, "2024-03-31")
        eventually(lambda: statuses() == dict.fromkeys(IDS, "churned") | {"s0": "active"})

        def command_reads_a_changed_copy():
            copy.set(prefix + "s1", copy.get(prefix + "s1").replace(b'"frequency":1', b'"frequency":99'))
            return "frequency 99" in live.command("profile", "s1", "--redis", url)

        eventually(command_reads_a_changed_copy)  # without the token, the worker will not answer

        os.kill(server.pid, signal.SIGSTOP)
        live.send("rentals", rentals(["s2"], "2024-04-09"))
        eventually(lambda: "reactivated" in {alert["type"] for alert in live.read("churn-alerts")})
        worker.wait_for_log("cannot use Redis")
        assert (site.metric("redis_up"), site.fetch("/readyz")[0]) == (0, 200)
        live.command("forget", "s3")
        os.kill(server.pid, signal.SIGCONT)
        eventually(lambda: statuses()["s2"] == "active" and "s3" not in statuses())
        worker.wait_for_log("in use again")
        assert worker.log.count("cannot use Redis") == 1
        assert "s3" not in {alert["subscriber_id"] for alert in site.json("/api/alerts?limit=100")["alerts"]}

        before = statuses()
        copy.flushall()
        eventually(lambda: statuses() == before)

        worker.stop()
        live.command("forget", "s4", "--timeout", 0)
        live.worker("--redis", server.url, environment={"EBBWATCH_REDIS_PASSWORD": PASSWORD})
        eventually(lambda: statuses().keys() == before.keys() - {"s4"})
        assert not any(PASSWORD in each.log for each in live.workers)


def test_with_the_broker_down_a_worker_is_alive_and_not_ready_and_still_answers(live, kafka, redis_server):
    site = Site(live.worker("--redis", redis_server.url).ready())
    live.send("rentals", rentals(["7"], "2024-01-09"))
    eventually(lambda: redis.Redis.from_url(redis_server.url).exists(f"{live.namespace}:vod:profile:7"))
    eventually(lambda: site.fetch("/readyz")[0] == 200 and site.metric("events_total") == 1)
    kafka.kill()
    try:
        assert "7 (vod)" in live.command("profile", "7", "--redis", redis_server.url)
        eventually(lambda: site.fetch("/readyz")[0] == 503)
        assert (site.fetch("/healthz")[0], site.fetch("/api/status")[0]) == (200, 503)
        assert (site.metric("broker_up"), site.metric("events_total")) == (0, 1)
    finally:
        kafka.start()
    eventually(lambda: site.fetch("/readyz")[0] == 200)
