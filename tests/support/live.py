"""Drives a namespace as its users do: the real command, and a stock Kafka client."""

import json
import logging
import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import polars as pl
from confluent_kafka import OFFSET_BEGINNING, Consumer, KafkaError, Producer, TopicPartition
from typer.testing import CliRunner

from ebbwatch.streams.cli.main import app

EBBWATCH = [sys.executable, "-m", "ebbwatch"]
CHECKOUT = Path(__file__).resolve().parents[2]
PATIENCE = 300  # seconds. Only a failing test waits so long, so it allows for a slow machine that is still compiling.


def ebbwatch(*words):
    """Run a command in this process, which saves an interpreter's start. Its errors are raised."""
    handlers = logging.root.handlers[:]
    try:
        done = CliRunner().invoke(app, [str(word) for word in words], catch_exceptions=False)
    finally:
        logging.root.handlers = handlers  # the command's own would write to a stream that is now closed
    assert done.exit_code == 0, done.output
    return done.stdout


def eventually(check, seconds=PATIENCE):
    """The first true value that `check` returns."""
    deadline = time.monotonic() + seconds
    while not (value := check()):
        assert time.monotonic() < deadline, f"still not true after {seconds} s"
        time.sleep(0.1)
    return value


class Results:
    """A folder that `run` or `export` wrote."""

    def __init__(self, folder):
        self.folder = folder

    def lines(self, name):
        return [json.loads(line) for line in (self.folder / f"{name}.jsonl").read_text().splitlines()]

    @property
    def profiles(self):
        return pl.read_csv(self.folder / "profiles.csv", infer_schema=False).sort("service", "subscriber_id")

    @property
    def exact_profiles(self):
        """The columns that depend on no model."""
        exact = "service subscriber_id length recency frequency monetary periodicity zero_months beta status"
        return self.profiles.select(exact.split()).rows()

    @property
    def alerts(self):
        return alerts_that_hold(self.lines("churn-alerts"))


def alerts_that_hold(alerts):
    """Alerts minus retractions. Fails on a repeated id, or on a retraction of what does not hold."""
    assert len({alert["id"] for alert in alerts}) == len(alerts), "an id was sent twice"
    holding = {}
    for alert in alerts:
        if alert["type"] == "retracted":
            del holding[alert["retracts"]]
        else:
            holding[alert["id"]] = alert
    fields = ("service", "subscriber_id", "month", "type", "zero_months", "alpha", "beta")
    return sorted(tuple(alert[field] for field in fields) for alert in holding.values())


class Worker:
    def __init__(self, command, log, environment):
        self._log = log
        with log.open("wb") as output:
            self.process = subprocess.Popen(
                command, cwd=CHECKOUT, stdout=output, stderr=output, env=os.environ | environment
            )

    @property
    def log(self):
        return self._log.read_text()

    def wait_for_log(self, text, seconds=PATIENCE):
        eventually(lambda: text in self.log or self.process.poll() is not None, seconds)
        assert text in self.log, self.log
        return self

    def ready(self):
        return self.wait_for_log("working on")

    def stop(self):
        """SIGTERM. Returns the exit status."""
        self.process.send_signal(signal.SIGTERM)
        return self.process.wait(60)

    def kill(self):
        self.process.kill()
        self.process.wait()


class Live:
    def __init__(self, address, namespace, folder):
        self.address, self.namespace, self.folder = address, namespace, folder
        self.place = ["--broker", address, "--namespace", namespace]
        self.workers = []

    def __enter__(self):
        return self

    def __exit__(self, *_):
        for worker in self.workers:
            worker.kill()
            print(worker.log)

    def command(self, *words):
        return ebbwatch(*words, *self.place)

    def worker(self, *options, program=EBBWATCH, environment=None):
        log = self.folder / f"{self.namespace}-worker-{len(self.workers)}.log"
        self.workers.append(Worker([*program, "worker", *self.place, *map(str, options)], log, environment or {}))
        return self.workers[-1]

    def status(self, service=None):
        found = json.loads(self.command("status", "--json"))
        return found["services"][service] if service else found

    def caught_up(self, service=None):
        """Waits, and then returns the status."""
        try:
            eventually(lambda: self.status()["caught_up"])
        except AssertionError:
            raise AssertionError(f"the workers never caught up: {self.status()}") from None
        return self.status(service)

    def export(self):
        self.command("export", "--out", self.folder / "export", "--timeout", PATIENCE)
        return Results(self.folder / "export")

    def topic(self, name):
        return f"{self.namespace}.{name}"

    def producer(self, **config):
        return Producer({"bootstrap.servers": self.address, "enable.idempotence": True, **config})

    def send(self, name, records, producer=None, **placement):
        """Dictionaries go as JSON, keyed by subscriber; anything else goes as it is, with no key."""
        producer = self.producer() if producer is None else producer
        for record in records:
            keyed = isinstance(record, dict)
            key = str(record.get("subscriber_id")) if keyed else None
            producer.produce(self.topic(name), json.dumps(record) if keyed else record, key, **placement)
        assert producer.flush(60) == 0

    def messages(self, name):
        """Every committed record of a topic."""
        config = {"bootstrap.servers": self.address, "group.id": "reader", "enable.auto.commit": False}
        consumer = Consumer(config | {"enable.partition.eof": True, "fetch.wait.max.ms": 20, "check.crcs": True})
        topic, found = self.topic(name), []
        waiting = set(consumer.list_topics(topic, timeout=30).topics[topic].partitions)
        consumer.assign([TopicPartition(topic, number, OFFSET_BEGINNING) for number in waiting])
        while waiting:
            message = consumer.poll(30)
            assert message is not None, f"{topic} cannot be read"
            if not message.error():
                found.append(message)
            elif message.error().code() == KafkaError._PARTITION_EOF:
                waiting.discard(message.partition())
        consumer.close()
        return found

    def read(self, name):
        return [json.loads(message.value()) for message in self.messages(name)]
