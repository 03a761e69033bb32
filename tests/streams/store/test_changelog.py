from ebbwatch.models.engine.engine import Engine
from ebbwatch.models.engine.journal import Journal
from ebbwatch.models.events.kinds import Service
from ebbwatch.models.rules import Rules
from ebbwatch.models.state.shard import Shard
from ebbwatch.streams.kafka.admin import MOST_BATCH_BYTES
from ebbwatch.streams.kafka.batch_reader import read_batches
from ebbwatch.streams.kafka.client import Partition
from ebbwatch.streams.store.changelog import Changelog
from tests.support.events import events_of
from tests.support.live import PATIENCE, eventually


def rentals(subscribers):
    return [{"subscriber_id": n, "time": "2024-03-01", "event_id": "once"} for n in range(subscribers)]


def test_the_changelog_stays_within_twice_the_state_however_small_its_steps():
    journal, changelog = Journal(Engine(Shard(Service.VOD, Rules()))), Changelog(Partition("changelog", 0))
    journal.engine.add(events_of("vod", rentals(8000)), today=0)
    size = largest = 0
    for step in range(1000):
        journal.engine.add(events_of("vod", [{"subscriber_id": step, "time": "2024-03-02"}]), today=0)
        batches, is_base = changelog.next_entry(journal, MOST_BATCH_BYTES)
        size = sum(len(batch.body) for batch in batches) + (0 if is_base else size)
        largest = max(largest, size)
    snapshot = sum(map(len, journal.base()))
    assert 1.5 * snapshot < largest <= 2 * snapshot + (32 << 10)


def test_a_changelogs_records_fit_a_default_broker_and_a_foreign_one_stops_the_worker(live):
    worker = live.worker("--partitions", 1, "--no-retrain").ready()
    live.send("rentals", [event | {"subscriber_id": f"{event['subscriber_id']:0200}"} for event in rentals(8000)])
    eventually(lambda: live.status("vod")["subscribers"] == 8000)
    live.command("forget", "0" * 200, "--timeout", PATIENCE)  # which writes a whole snapshot
    sizes = [len(message.value()) for message in live.messages("vod-changelog")]
    assert MOST_BATCH_BYTES / 2 < max(sizes) <= MOST_BATCH_BYTES < sum(sizes)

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
