"""Every other command and each endpoint, on a small and a large namespace, with one worker and Redis.

The first of `--services` is simulated up to yesterday, and one record in a hundred is bad. Each command runs
once, start to finish. An endpoint gets 300 requests in turn. A wait begins where the step before it ends.
"""

from collections.abc import Callable, Iterator
from datetime import UTC, datetime, timedelta
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import orjson
import polars as pl
from redis import Redis

from benchmarks.broker import Broker, shared_broker
from benchmarks.feeds import BAD_ONE_IN, send
from benchmarks.plan import EVENTS_A_SUBSCRIBER, Plan, Row
from benchmarks.processes import EBBWATCH, Process
from benchmarks.stopwatch import REQUESTS, Timing, command, endpoint, wait
from ebbwatch.models.events.kinds import INPUT_NAMES, Service
from ebbwatch.streams.store.topics import DEFAULT_PARTITIONS
from tests.support.live import ebbwatch
from tests.support.servers import RedisServer, free_port

SMALL = 2000  # subscribers
ENDPOINTS = {
    "/": "<html",
    "/healthz": "alive",
    "/readyz": "ready",
    "/metrics": "ebbwatch_subscribers",
    "/api/status": "caught_up",
    "/api/segments": "model_version",
    "/api/rules": "rules",
    "/api/genres": "groups",
    "/api/triggers": "paused",
    "/api/triggers/results": "comparisons",
    "/api/alerts": "subscriber_id",
    "/api/riskiest": "subscriber_id",
}


def measure(plan: Plan) -> Iterator[Row]:
    return small_and_large(plan, _timings)


def small_and_large(plan: Plan, timings: Callable[[Service, int, int], Iterator[Timing]]) -> Iterator[Row]:
    """`timings` takes the numbers of subscribers and of events."""
    service, subscribers = plan.services[0], plan.scenario().subscribers
    small = dict(timings(service, SMALL, SMALL * EVENTS_A_SUBSCRIBER))
    for step, large in timings(service, subscribers, plan.events):
        yield {"step": step, f"small: {SMALL:,} subscribers": small[step], f"large: {subscribers:,}": large}


def _timings(service: Service, subscribers: int, events: int) -> Iterator[Timing]:
    broker = shared_broker()
    with broker.namespace() as namespace, TemporaryDirectory() as folder, RedisServer(folder) as redis:
        tour = Tour(broker, namespace, redis.url, Path(folder), service)
        yield from tour.filling(subscribers, events)
        worker = tour.worker()
        try:
            yield from tour.learning(worker)
            yield from tour.reading()
            yield from tour.changing(worker)
        finally:
            worker.kill()
        yield from tour.without_worker()


class Tour:
    """One namespace, from its first file to its replay."""

    def __init__(self, broker: Broker, namespace: str, redis_url: str, folder: Path, service: Service) -> None:
        self._broker, self._namespace, self._folder, self._service = broker, namespace, folder, service
        self._place = ["--broker", broker.address, "--namespace", namespace]
        self._redis_url, self._redis, self._port = redis_url, Redis.from_url(redis_url), free_port()
        self._day = datetime.now(UTC).date() - timedelta(days=1)
        self._ids: list[str] = []
        self._bad = 0

    def filling(self, subscribers: int, events: int) -> Iterator[Timing]:
        name, folder, self._bad = INPUT_NAMES[self._service], self._folder, events // BAD_ONE_IN
        size = ["--service", self._service, "--subscribers", subscribers, "--events", events, "--end", self._day]
        yield command("simulate --out", folder, *size, says="simulated events")
        apart = ["--namespace", f"{self._namespace}-simulated", "--seconds", 0]
        yield command("simulate --broker", self._broker.address, *apart, *size, says="events")
        inputs = [f"--{name}", folder / f"{name}.csv", "--as-of", self._day]
        yield command("run", *inputs, "--out", folder / "run", says="report.html")
        profiles = pl.read_csv(folder / "run" / "profiles.csv", infer_schema=False)
        if not (scored := profiles.drop_nulls("risk")["subscriber_id"]).len():
            raise RuntimeError("`ebbwatch run` gave nobody a risk")
        self._ids = scored.shuffle(seed=0).head(REQUESTS).to_list()
        profiles.select("subscriber_id").gather_every(10).write_csv(folder / "tenth.csv")
        keys = [f"bad-{number}" for number in range(self._bad)]
        values = [orjson.dumps({"subscriber_id": key, "time": "some day"}) for key in keys]
        self._broker.create(topic := f"{self._namespace}.{name}")
        send(self._broker, topic, [(keys, values)], {})
        yield self._command("load", *inputs, says=str(self._day))

    def worker(self) -> Process:
        options = ["--redis", self._redis_url, "--web-port", str(self._port), "--no-retrain"]
        return Process([EBBWATCH, "worker", *self._place, *options], self._folder)

    def learning(self, worker: Process) -> Iterator[Timing]:
        yield wait("until the worker has caught up", self._is_caught_up, worker)
        yield wait("until Redis holds every profile", self._redis_is_whole, worker)
        yield self._command("train", "--out", self._folder / "model", says="Published")
        yield wait("until everyone is scored", self._is_caught_up, worker)
        yield wait("until Redis holds every risk", self._redis_is_whole, worker)

    def reading(self) -> Iterator[Timing]:
        for path, says in ENDPOINTS.items():
            yield from endpoint(self._port, path, says)
        yield from endpoint(self._port, "/api/profile/", "explanation", self._ids)
        yield self._command("status", says="subscribers  [1-9]")
        yield self._command("profile", self._ids[0], says="months used")
        yield self._command("tail --no-follow", says="subscriber_id")
        yield self._command("tail --no-follow --from-start", says="subscriber_id")
        yield self._command("export", "--out", self._folder / "export", says="Results are in")
        yield self._command("model show", says="trained through")
        yield self._command("triggers status", says=self._service)
        yield self._command("triggers results", says="No trigger has been sent|95% intervals")
        yield self._command("triggers preview --as-of", self._day + timedelta(days=31), says=self._service)
        yield self._command("dead-letters list", says=f"{self._bad:,}  bad_time")

    def changing(self, worker: Process) -> Iterator[Timing]:
        yield self._command("forget", self._ids[1], "--timeout", 120, says=": erased")
        yield self._command("release", says="No clock is held")
        yield self._command("triggers pause", says="are paused")
        yield self._command("triggers resume", says="are on")
        yield self._command("triggers approve", says="approved|No wave waits")
        yield self._command("triggers discard", says="discarded|No wave waits")
        yield self._command("triggers do-not-contact add --file", self._folder / "tenth.csv", says="Added [1-9]")
        yield self._command("triggers do-not-contact remove --file", self._folder / "tenth.csv", says="Removed [1-9]")
        yield self._command("dead-letters resend --all", says=f"Sent {self._bad:,} records")
        yield self._command("model rollback", says=f"{self._service}: ")
        yield self._command("model publish", self._folder / "model", says="published")
        yield wait("until the worker is at rest", self._is_caught_up, worker)

    def without_worker(self) -> Iterator[Timing]:
        yield "`profile` with no worker, s", self._command("profile", self._ids[0], says="months used")[1]
        into = f"{self._namespace}-replayed"
        yield self._command("replay", "--into", into, says="No alerts differ")
        yield self._command("replay --from-state --alpha 3", "--into", f"{into}-again", says=r"\d alerts differ")

    def _command(self, words: str, *arguments: object, says: str) -> Timing:
        return command(words, *arguments, *self._place, says=says)

    def _status(self) -> dict[str, Any]:
        return orjson.loads(ebbwatch("status", "--json", *self._place))

    def _is_caught_up(self) -> bool:
        return self._status()["caught_up"]

    def _redis_is_whole(self) -> bool:
        """Every shard says that its copy is current, and the counts agree with `status`."""
        prefix, shards = f"{self._namespace}:{self._service}:", range(DEFAULT_PARTITIONS)
        if self._redis.exists(*(f"{prefix}current:{shard}" for shard in shards)) < len(shards):
            return False
        own = self._status()["services"][self._service]
        scored = sum(own["statuses"][name] for name in ("active", "idle", "at_risk")) if own["risk_model"] else 0
        held = sum(self._redis.hlen(f"{prefix}ids:{shard}") for shard in shards)
        return (held, self._redis.zcard(f"{prefix}risk")) == (own["subscribers"], scored)
