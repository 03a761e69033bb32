"""`loads`, `unload` and the dashboard's routes, on a small and a large namespace with one worker.

The first of `--services` is simulated and loaded. The load that is taken back holds a tenth of its rows, under new ids.
Each command runs once, start to finish. A route gets 30 requests in turn, or 3 if it copies the shards.
"""

from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

import orjson
import polars as pl

from benchmarks.broker import shared_broker
from benchmarks.measures.commands import small_and_large
from benchmarks.plan import AS_OF, Plan, Row
from benchmarks.processes import EBBWATCH, Process
from benchmarks.stopwatch import Timing, command, endpoint, wait
from ebbwatch.models.events.kinds import INPUT_NAMES, Service
from tests.support.live import ebbwatch
from tests.support.servers import free_port

_ROUTES = {
    "/api/status": ("caught_up", 30),
    "/api/genres": ("groups", 30),
    "/api/triggers": ("paused", 30),
    "/api/triggers/results": ("comparisons", 30),
    "/api/triggers/results?window=7": ("comparisons", 3),
}


def measure(plan: Plan) -> Iterator[Row]:
    return small_and_large(plan, _timings)


def _timings(service: Service, subscribers: int, events: int) -> Iterator[Timing]:
    broker, name, port = shared_broker(), INPUT_NAMES[service], free_port()
    with broker.namespace() as namespace, TemporaryDirectory() as scratch:
        folder, place = Path(scratch), ["--broker", broker.address, "--namespace", namespace]
        size = ["--service", service, "--subscribers", subscribers, "--events", events, "--end", AS_OF]
        ebbwatch("simulate", "--out", folder, *size)
        history, bad = folder / f"{name}.csv", folder / "bad.csv"
        tenth = pl.read_csv(history, infer_schema=False).gather_every(10)
        tenth.with_columns(event_id="bad-" + pl.col("event_id")).write_csv(bad)
        ebbwatch("load", f"--{name}", history, "--as-of", AS_OF, *place)
        worker = Process([EBBWATCH, "worker", *place, "--web-port", str(port), "--no-retrain"], folder)

        def is_caught_up() -> bool:
            return orjson.loads(ebbwatch("status", "--json", *place))["caught_up"]

        try:
            wait("for the history", is_caught_up, worker)
            yield command("load --dry-run", f"--{name}", bad, *place, says="[1-9][0-9,]* added")
            yield command("load", f"--{name}", bad, *place, says="[1-9][0-9,]* added")
            wait("for the bad load", is_caught_up, worker)
            yield command("loads", *place, says="bad.csv")
            yield command("unload --last", *place, "--timeout", 600, says=": unloaded")
            wait("for the worker to rest", is_caught_up, worker)
            for path, (says, requests) in _ROUTES.items():
                yield next(endpoint(port, path, says, requests=requests))
        finally:
            worker.kill()
