"""Records a simulated namespace as a release stored it, and how that release went on, for `test_upgrade.py`.

python -m tests.support.record_release CHECKOUT_OF_THE_RELEASE tests/fixtures/namespace-1
"""

import json
import os
import subprocess
import sys
import tempfile
import time
from datetime import datetime
from pathlib import Path

import polars as pl
from confluent_kafka import Consumer, TopicPartition

from tests.support.live import Live, Results, eventually
from tests.support.servers import KafkaCluster
from tests.support.strict import administrator, configure

NAMESPACE = "recorded"
MADE, MONTH_END, RECORDED, GOES_ON = "2026-11-20T12:00Z", "2026-12-01T12:00Z", "2026-12-03T12:00Z", "2027-01-01T12:00Z"
WORKER = ["--no-retrain", "--web-port", "0"]


class Release:
    """Its commands, with the wall clock set."""

    def __init__(self, checkout, live):
        self._checkout, self._live, self._worker, self._shift = checkout, live, None, 0

    def at(self, moment):
        self.stop()
        self._shift = datetime.fromisoformat(moment).timestamp() - time.time()
        self._worker = self._start("worker", *self._live.place, *WORKER, "--partitions", 2, "--alpha", 2)

    def stop(self):
        if self._worker:
            self._worker.terminate()
            self._worker.wait()

    def _start(self, *words):
        command = [sys.executable, "-m", "tests.support.shifted", self._shift, *words]
        environment = os.environ | {"PYTHONPATH": str(self._checkout)}
        return subprocess.Popen(list(map(str, command)), cwd=self._checkout, env=environment)

    def run(self, *words, on_kafka=True):
        assert self._start(*words, *self._live.place * on_kafka).wait() == 0

    def load(self, events, after, through, *options):
        files = []
        for topic, frame in events.items():
            days = frame.filter(pl.col("time").str.slice(0, 10).is_between(pl.lit(after), pl.lit(through), "right"))
            days.write_csv(file := self._live.folder / f"{topic}-{through}.csv")
            files += [f"--{topic}", file]
        self.run("load", *files, *options)

    def export(self):
        self.run("export", "--out", self._live.folder / "export", "--timeout", 200)
        return Results(self._live.folder / "export")


def dump(live):
    """The committed records, as compaction would leave them, and a row without a time for each partition's end."""
    consumer, rows = Consumer({"bootstrap.servers": live.address, "group.id": "dump"}), []
    for topic, found in consumer.list_topics(timeout=60).topics.items():
        if (name := topic.removeprefix(f"{NAMESPACE}.")) != topic:
            is_input = name in ("rentals", "usage")  # all read, and left out as if expired
            messages = [] if is_input else live.messages(name)
            if name == "progress":
                messages = {message.key(): message for message in messages}.values()
            for each in messages:
                headers = [{"name": key, "value": value} for key, value in each.headers() or ()]
                rows.append(
                    (name, each.partition(), each.offset(), each.timestamp()[1], each.key(), each.value(), headers)
                )
            for number in found.partitions:
                start, end = consumer.get_watermark_offsets(TopicPartition(topic, number), timeout=60)
                rows.append((name, number, end, None, None, str(end if is_input else start).encode(), []))
    header = pl.List(pl.Struct({"name": pl.String, "value": pl.Binary}))
    types = [pl.String, pl.Int32, pl.Int64, pl.Int64, pl.Binary, pl.Binary, header]
    names = ["topic", "partition", "offset", "milliseconds", "key", "value", "headers"]
    return pl.DataFrame(rows, dict(zip(names, types, strict=True)), orient="row").sort(names[:3])


def record(release, live, out):
    history = live.folder / "history"
    release.run(
        "simulate",
        "--out",
        history,
        "--subscribers",
        250,
        "--months",
        12,
        "--events",
        9000,
        "--end",
        "2026-12-31",
        on_kafka=False,
    )
    events = {topic: pl.read_csv(history / f"{topic}.csv", infer_schema=False) for topic in ("rentals", "usage")}
    subscribers = sorted(events["usage"]["subscriber_id"].unique())
    erased, listed = events["usage"]["subscriber_id"].mode().min(), subscribers[::3]

    release.at(MADE)
    release.load(events, "", "2026-11-19", "--as-of", "2026-11-19")
    release.run("triggers", "do-not-contact", "add", *listed)
    release.run("train", "--out", live.folder / "model")
    release.at(MONTH_END)
    release.load(events, "2026-11-19", "2026-11-30", "--as-of", "2026-11-30")
    release.export()
    release.run("forget", erased, "--timeout", 60)
    release.at(RECORDED)
    release.export()

    # With their changelogs refused, the shards leave the next two days in the routed topics.
    admin, changelogs = administrator(live.address), [live.topic(f"{each}-changelog") for each in ("vod", "prepaid")]
    configure(admin, changelogs, {"max.message.bytes": 100})
    release.load(events, "2026-11-30", "2026-12-02")
    eventually(lambda: live.messages("vod-routed") and live.messages("prepaid-routed"))
    time.sleep(5)
    release.stop()
    configure(admin, changelogs, {"max.message.bytes": 1_048_588})
    for service in ("vod", "prepaid"):
        for number in range(2):  # abort what the shards have left open
            live.producer(
                **{"transactional.id": f"{NAMESPACE}/{NAMESPACE}.{service}-routed/{number}"}
            ).init_transactions(60)
    tables = {"topics": dump(live)}

    release.at(GOES_ON)
    release.load(events, "2026-12-02", "2026-12-31", "--as-of", "2026-12-31")
    results = release.export()
    tables["profiles"] = results.profiles
    tables["alerts"] = pl.DataFrame({"id": sorted(alert["id"] for alert in results.lines("churn-alerts"))})
    for topic in events:
        tables[f"later-{topic}"] = pl.read_csv(live.folder / f"{topic}-2026-12-31.csv", infer_schema=False)
    for name, table in tables.items():
        table.write_parquet(out / f"{name}.parquet", compression_level=22, statistics=False)
    (out / "subscribers.json").write_text(json.dumps({"erased": erased, "listed": listed}))


if __name__ == "__main__":
    checkout, out = map(Path, sys.argv[1:])
    out.mkdir(exist_ok=True)
    with (
        tempfile.TemporaryDirectory() as folder,
        KafkaCluster(folder) as kafka,
        Live(kafka.address, NAMESPACE, Path(folder)) as live,
    ):
        try:
            record(release := Release(checkout, live), live, out)
        finally:
            release.stop()
