import asyncio

import pytest

from ebbwatch.models.engine.engine import Engine
from ebbwatch.models.engine.journal import Journal
from ebbwatch.models.events.kinds import Service
from ebbwatch.models.rules import Rules
from ebbwatch.models.state.shard import Shard
from ebbwatch.streams.kafka.admin import MOST_BATCH_BYTES
from ebbwatch.streams.kafka.batch_reader import read_batches
from ebbwatch.streams.kafka.client import Partition
from ebbwatch.streams.settings import Settings
from ebbwatch.streams.store.changelog import Changelog, read_engines
from ebbwatch.streams.store.namespace import existing_namespace
from tests.support.events import events_of
from tests.support.live import eventually


def rentals(subscribers):
    return [{"subscriber_id": n, "time": "2024-03-01", "event_id": "once"} for n in range(subscribers)]


def test_the_changelog_stays_within_three_times_the_state_and_its_records_fit_a_default_broker(live):
    async def state_bytes():
        async with existing_namespace(Settings(broker=live.address, namespace=live.namespace)) as namespace:
            return sum(engine.shard.nbytes for engine in await read_engines(namespace, Service.VOD))

    def record_sizes():
        return [len(message.value()) for message in live.messages("vod-changelog")]

    worker, largest = live.worker("--partitions", 1, "--no-retrain").ready(), 0
    for rounds in range(1, 9):
        live.send("rentals", rentals(8000) * 3)  # repeats grow the changelog and not the state
        eventually(lambda: live.status("vod")["duplicates"] == 8000 * (3 * rounds - 1))  # noqa: B023
        largest = max(largest, sum(record_sizes()))
    assert MOST_BATCH_BYTES < asyncio.run(state_bytes()) == pytest.approx(8000 * 192)
    assert largest <= 3 * 8000 * 192
    assert max(record_sizes()) <= MOST_BATCH_BYTES

    assert worker.stop() == 0
    live.send("vod-changelog", [b"not ours"])
    damaged = live.worker()
    assert damaged.process.wait(60) == 1
    assert "is damaged at offset" in damaged.log


def test_trimmed_records_that_a_crashed_broker_brings_back_are_passed_over():
    journal, written = Journal(Engine(Shard(Service.VOD, Rules()))), Changelog(Partition("changelog", 0))
    batches = []
    for subscribers in (10, 20, 30, 40):
        journal.engine.add(events_of("vod", rentals(subscribers)), today=0)
        if subscribers == 30:
            journal, last_base = Journal(journal.engine), len(batches)
        batches += written.next_entry(journal, limit=1000)[0]

    for start in range(last_base + 1):
        records = read_batches(b"".join(batch.sealed() for batch in batches[start:]), 0)
        restored = Changelog(Partition("changelog", 0)).read(records, None).resume()
        assert restored.engine.profiles().equals(journal.engine.profiles())
