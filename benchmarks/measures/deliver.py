"""How fast `deliver` posts a small and a large wave to an endpoint on loopback, with its rate limit lifted.

The triggers are made up, 1 kB each, and in the topic before it starts. The large wave has one for each subscriber.
The rate is taken from the first answer until the wave has gone, or for 5 seconds. The endpoint is on Kafka's core.
"""

import sys
import time
from collections.abc import Iterator
from contextlib import ExitStack
from http.client import HTTPConnection
from pathlib import Path
from tempfile import TemporaryDirectory

import orjson

from benchmarks.broker import shared_broker
from benchmarks.cores import BROKER_CORE
from benchmarks.feeds import send
from benchmarks.plan import Plan, Row
from benchmarks.processes import EBBWATCH, Process
from benchmarks.stopwatch import wait
from tests.support.endpoint import SECRET
from tests.support.live import ebbwatch
from tests.support.servers import HOST, free_port

SMALL = 2000  # triggers
_DELAYS = (0, 0.05)  # seconds
_MOST_SECONDS = 5
_WEBHOOK = str(Path(__file__).parents[1] / "webhook.py")
_FIELDS = {"hold_out": False, "expires_at": "2100-01-01T00:00:00Z", "reasons": ["x" * 900]}


def measure(plan: Plan) -> Iterator[Row]:
    broker = shared_broker()
    for size in SMALL, plan.scenario().subscribers:
        with broker.namespace() as namespace:
            place = ["--broker", broker.address, "--namespace", namespace]
            ebbwatch("load", "--partitions", 4, *place)
            keys = [f"s{number}" for number in range(size)]
            values = [orjson.dumps({"id": key, "subscriber_id": key, **_FIELDS}) for key in keys]
            send(broker, f"{namespace}.retention-triggers", [(keys, values)], {})
            for delay in _DELAYS:
                yield {"triggers": size, "endpoint, ms": round(1000 * delay)} | _delivery(place, size, delay)


def _delivery(place: list[str], size: int, delay: float) -> Row:
    port = free_port()
    options = ["--webhook-url", f"http://{HOST}:{port}/", "--webhook-rate", "100000", "--webhook-group", f"to-{port}"]
    with ExitStack() as stack:
        folders = [Path(stack.enter_context(TemporaryDirectory())) for _ in range(2)]
        webhook = Process([sys.executable, _WEBHOOK, str(port), str(delay)], folders[0], core=BROKER_CORE)
        stack.callback(webhook.kill)
        webhook.wait_to_hear("up")
        begun = time.monotonic()
        deliver = Process([EBBWATCH, "deliver", *place, *options], folders[1], {"EBBWATCH_WEBHOOK_SECRET": SECRET})
        stack.callback(deliver.kill)
        wait("for the first message", lambda: _arrived(port)["messages"], deliver)
        first = _arrived(port)["first"]
        wait(
            "for the rest",
            lambda: _arrived(port)["messages"] == size or time.monotonic() > first + _MOST_SECONDS,
            deliver,
        )
        rate = _arrived(port)["messages"] / (time.monotonic() - first)
        return {"first answer, s": first - begun, "posts a second": rate, "peak MB": deliver.peak_megabytes}


def _arrived(port: int) -> dict[str, float]:
    connection = HTTPConnection(HOST, port, timeout=60)
    connection.request("GET", "/", headers={"Connection": "close"})
    return orjson.loads(connection.getresponse().read())
