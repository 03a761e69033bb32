"""A shard's copy in real Redis, with no Kafka: the test plays the commits."""

import asyncio
import json

import pytest
import redis
import trustme

from ebbwatch.models.engine.engine import Engine
from ebbwatch.models.errors import InputError
from ebbwatch.models.events.kinds import Service
from ebbwatch.models.events.text import Text
from ebbwatch.streams.results.profiles import by_falling_risk, riskiest_profiles
from ebbwatch.streams.serving.lookups.shard_copy import ShardCopy
from ebbwatch.streams.serving.lookups.store import RedisDown, Store
from ebbwatch.streams.settings import load_settings
from tests.support import histories
from tests.support.events import accounts_of
from tests.support.servers import HOST, RedisServer, free_port

MANY = [f"s{number}" for number in range(10_000)]

pytestmark = pytest.mark.servers


class Bench:
    def __init__(self, runner, url, namespace):
        self.run, self.namespace, self.redis = runner.run, namespace, redis.Redis.from_url(url)
        self.store = Store(url, None, namespace)

    def copy(self, shard, made="1.0"):
        return ShardCopy(self.store, shard.engine, 0, made)

    def write(self, copy, version):
        batch = copy.take(version)
        return self.run(copy.send(batch, batch.parcels()))

    def settle(self, copy, version):
        while (verdict := self.write(copy, version)) == "lost" or len(copy.backlog):
            assert verdict in ("lost", "written")

    def profile(self, subscriber):
        return json.loads(self.redis.get(f"{self.namespace}:vod:profile:{subscriber}") or "null")

    def subscribers(self):
        prefix = f"{self.namespace}:vod:profile:"
        return {key.decode().removeprefix(prefix) for key in self.redis.keys(prefix + "*")}

    def is_current(self):
        return self.run(self.store.is_current(Service.VOD, [0], "1.0"))


@pytest.fixture
def server(tmp_path):
    with RedisServer(tmp_path) as started:
        yield started


@pytest.fixture
def bench(server, namespace):
    with asyncio.Runner() as runner:
        yield (made := Bench(runner, server.url, namespace))
        runner.run(made.store.close())


def forget(shard, *subscribers):
    shard.engine.forget(dict.fromkeys(Text.of(subscribers).hashes().tolist(), 1_710_000_000))


def test_a_line_that_is_excluded_loses_its_key(bench, operator):
    shard = operator().add(["7", "8"], "2024-01-09")
    bench.settle(copy := bench.copy(shard), 1)
    shard.engine.add(accounts_of("vod", [{"subscriber_id": "8", "time": "2024-01-10", "status": "excluded"}]), 0)
    bench.settle(copy, 2)
    assert bench.subscribers() == {"7"}


def test_any_id_stays_text_and_every_key_begins_with_the_namespace(bench, operator):
    ids = {"007", "7", "a b/c", 'q"\\', "<b>é😀</b>", "x:profile:*", "1e5"}
    bench.settle(bench.copy(operator().add(ids, "2024-01-09")), 1)

    assert bench.subscribers() == ids
    assert all(bench.profile(each)["subscriber_id"] == each for each in ids)
    assert all(key.decode().startswith(f"{bench.namespace}:") for key in bench.redis.scan_iter())


def test_a_frozen_worker_that_wakes_replaces_nothing(bench, operator):
    frozen = bench.copy(operator().add(["7"], "2024-01-09"))
    bench.settle(bench.copy(operator().add(["7"], "2024-01-09", "2024-02-09")), 10)

    assert bench.write(frozen, 9) == "older"
    assert bench.profile("7")["frequency"] == 2


def test_what_a_stale_worker_writes_to_an_emptied_redis_is_undone_by_the_owner(bench, operator):
    stale = bench.copy(operator().add(["7", "erased"], "2024-01-09"))
    shard = operator().add(["7", "erased"], "2024-01-09", "2024-02-09")
    forget(shard, "erased")
    bench.settle(owner := bench.copy(shard), 10)
    bench.redis.flushall()
    bench.settle(stale, 9)
    bench.settle(owner, 10)

    assert bench.subscribers() == {"7"}
    assert bench.profile("7")["frequency"] == 2
    assert bench.write(stale, 9) == "older"


def test_a_namespace_made_again_clears_its_forerunner_and_nothing_else(bench, operator):
    bench.redis.set(other := f"{bench.namespace}-2:vod:profile:s1", "{}")
    bench.settle(old := bench.copy(operator().add(MANY, "2024-01-09")), 500)
    bench.settle(bench.copy(operator().add(["new"], "2024-01-09"), made="2.0"), 1)

    assert bench.write(old, 501) == "superseded"
    assert bench.subscribers() == {"new"}
    assert bench.redis.exists(other)


def test_an_emptied_redis_fills_again_without_any_event(bench, operator):
    bench.settle(copy := bench.copy(operator().add(MANY, "2024-01-09")), 1)
    bench.redis.flushall()
    assert not bench.is_current()
    bench.settle(copy, 1)

    assert bench.subscribers() == set(MANY)
    assert bench.is_current()


def test_a_redis_that_restarts_from_an_old_snapshot_gets_what_it_missed(bench, server, operator):
    shard = operator().add(["7", "erased"], "2024-01-09")
    bench.settle(copy := bench.copy(shard), 1)
    bench.redis.save()
    forget(shard.add(["7"], "2024-02-09"), "erased")
    bench.settle(copy, 2)
    server.stop()
    with pytest.raises(RedisDown):
        bench.write(copy, 2)
    server.start()
    assert bench.subscribers() == {"7", "erased"}
    bench.settle(copy, 2)

    assert bench.subscribers() == {"7"}
    assert bench.profile("7")["frequency"] == 2


def test_changes_that_redis_refused_are_written_once_it_takes_them(bench, operator):
    shard = operator().add(["7"], "2024-01-09")
    bench.settle(copy := bench.copy(shard), 1)
    bench.redis.config_set("maxmemory", 1)
    shard.add(["7"], "2024-02-09")
    with pytest.raises(RedisDown, match="maxmemory"):
        bench.write(copy, 2)
    bench.redis.config_set("maxmemory", 0)
    bench.settle(copy, 2)

    assert bench.profile("7")["frequency"] == 2


def test_own_events_go_before_the_refill_that_follows_a_close(bench, operator):
    shard = operator().add(MANY, "2024-01-09")
    bench.settle(copy := bench.copy(shard), 1)
    shard.add(["s9999"], "2024-03-09").close("2024-03-31")
    bench.write(copy, 2)
    assert bench.profile("s9999")["frequency"] == 2
    shard.add(["s9998"], "2024-03-09")
    bench.write(copy, 3)

    assert bench.profile("s9998")["frequency"] == 2
    assert bench.profile("s9997")["as_of"] is None
    assert not bench.is_current()


def test_refills_that_overlap_still_reach_the_last_subscriber(bench, operator):
    shard = operator().add(MANY, "2024-01-09")
    copy = bench.copy(shard)
    for day in range(1, 5):
        shard.close(f"2024-03-0{day}")
        bench.write(copy, day)

    assert bench.subscribers() == set(MANY)


def test_an_erasure_during_a_refill_skips_nobody_else(bench, operator):
    shard = operator().add(MANY, "2024-01-09")
    bench.write(copy := bench.copy(shard), 1)
    forget(shard, *MANY[:1500])
    bench.settle(copy, 2)

    assert bench.subscribers() == set(MANY[1500:])
    assert bench.redis.hlen(f"{bench.namespace}:vod:ids:0") == 8500


def test_a_new_owner_erases_what_the_last_one_left_and_keeps_whoever_began_anew(bench, operator):
    shard = operator().add(["gone", "back"], "2024-01-09", "2024-02-09")
    bench.settle(bench.copy(shard), 1)
    forget(shard, "gone", "back")
    bench.settle(bench.copy(shard.add(["back"], "2024-06-09")), 2)

    assert bench.subscribers() == {"back"}
    assert bench.profile("back")["first_month"] == "2024-06"


def test_the_ranking_is_the_shards_and_drops_whoever_has_no_risk(bench):
    engine = Engine(histories.shard_of(histories.operator_events()))
    engine.close(histories.CUT)
    engine.use_risk(histories.operator_model())
    bench.settle(copy := ShardCopy(bench.store, engine, 0, "1.0"), 1)

    top = bench.run(bench.store.riskiest(Service.PREPAID, 10))
    assert [each | {"reasons": []} for each in top] == [
        each | {"reasons": []} for each in by_falling_risk(riskiest_profiles(engine, 10))
    ]  # Redis has reasons only for the flagged
    to_call = bench.run(bench.store.riskiest(Service.PREPAID, 1_000, "value_at_risk"))
    assert to_call == by_falling_risk(riskiest_profiles(engine, 1_000, "value_at_risk"), "value_at_risk")
    assert len(to_call) == engine.profiles()["high_risk"].sum() > 10
    assert [each["value_at_risk"] for each in to_call] == sorted(
        (each["value_at_risk"] for each in to_call), reverse=True
    )
    engine.use_risk(None)
    bench.settle(copy, 2)
    assert bench.run(bench.store.riskiest(Service.PREPAID, 10)) == []


def ping(url, password=None):
    async def once():
        store = Store(url, password, "test")
        try:
            await store.ping()
        finally:
            await store.close()

    asyncio.run(once())


def test_tls_checks_the_certificate_and_a_wrong_password_is_not_shown(tmp_path):
    authority, port = trustme.CA(), free_port()
    authority.cert_pem.write_to_path(trusted := tmp_path / "ca.pem")
    authority.issue_cert(HOST).private_key_and_cert_chain_pem.write_to_path(own := tmp_path / "redis.pem")
    tls = ["--tls-port", port, "--tls-cert-file", own, "--tls-key-file", own, "--tls-auth-clients", "no"]
    place = f"{HOST}:{port}/0?ssl_ca_certs={trusted}"
    with RedisServer(tmp_path, [*tls, "--requirepass", "s3cr/et"]):
        ping(f"rediss://{place}", "s3cr/et")
        ping(f"rediss://:s3cr%2Fet@{place}")
        for url, cause in [
            (f"rediss://:wr0ng@{place}", "invalid username-password"),
            (f"rediss://:wr0ng@{HOST}:{port}", "certificate verify failed"),
            (f"rediss://:wr0ng@{place.replace(HOST, 'localhost')}", "mismatch"),
        ]:
            with pytest.raises(RedisDown, match=cause) as failure:
                ping(url)
            assert "wr0ng" not in str(failure.value)


def test_a_server_that_quotes_the_password_does_not_get_it_into_the_error(tmp_path):
    with (
        RedisServer(tmp_path, ["--rename-command", "AUTH", ""]) as server,
        pytest.raises(RedisDown) as failure,
    ):
        ping(server.url, "s3cret")

    assert "unknown command" in str(failure.value)
    assert "s3cret" not in str(failure.value)


@pytest.mark.parametrize(
    "url",
    [
        "localhost:6379",
        "http://:s3cret@localhost",
        "redis://:s3cret",
        "redis://me:s3cret/x@localhost",
        "redis://me:123/s3cret@localhost",
        "redis://me:123#s3cret@localhost",
        "redis://:s3cret@localhost/zero",
        "redis://:s3cret@localhost?pasword=s3cret",
    ],
)
def test_a_bad_url_is_refused_without_being_quoted(url):
    with pytest.raises(InputError, match="--redis") as refusal:
        Store(load_settings(None, {"redis": url}).redis.get_secret_value(), None, "test")

    assert "s3cret" not in str(refusal.value)
