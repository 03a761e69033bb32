"""What each format stored, as Kafka record batches. These files are never made again."""

import json
from pathlib import Path

import pytest

from ebbwatch.models.engine.checkpoint import Checkpoint
from ebbwatch.models.engine.journal import Journal
from ebbwatch.models.errors import EbbwatchError
from ebbwatch.models.events.text import Text
from ebbwatch.streams.kafka.batch_reader import read_batches
from ebbwatch.streams.kafka.client import Partition
from ebbwatch.streams.store.changelog import Changelog
from ebbwatch.streams.store.compacted_table import Entry
from ebbwatch.streams.store.records import Close
from ebbwatch.streams.store.routed import shard_of, unpacked, unseen_events
from tests.support.events import events_of, rows_of

FIXTURES = Path(__file__).parents[2] / "fixtures"


def records(name):
    return read_batches((FIXTURES / name).read_bytes(), 0)


@pytest.mark.parametrize("service", ["vod", "prepaid"])
def test_a_changelog_of_format_1_opens_whole_and_goes_on(service):
    journal = Changelog(Partition("changelog", 0)).read(records(f"changelog-{service}-1.bin"), None).resume()
    engine, expected = journal.engine, json.loads((FIXTURES / f"changelog-{service}-1.json").read_text())
    for profile in expected["profiles"]:  # the group of those who bought on one day had no name
        profile["segment_name"] = "one-time buyers" if profile["length"] == 0 else profile["segment_name"]
    assert engine.profiles().select(expected["profiles"][0].keys()).to_dicts() == expected["profiles"]
    assert journal.checkpoint == Checkpoint(offset=7)

    kept = engine.shard.kept_events
    engine.add(events_of(service, expected["repeated and erased"]), today=0)
    assert (engine.shard.kept_events, rows_of(engine.take_outputs().churn_alerts)) == (kept, [])
    engine.add(events_of(service, [{"subscriber_id": "late", "time": "2024-02-05"}]), today=0)
    assert f"{service}:late:at_risk:2024-08:1" in [alert["id"] for alert in rows_of(engine.take_outputs().churn_alerts)]


def test_sealed_months_repeats_and_monthly_totals_of_format_1_open_and_can_be_corrected():
    journal = Changelog(Partition("changelog", 0)).read(records("changelog-totals-1.bin"), None).resume()
    assert journal.needs_base
    engine = Journal.restore(b"".join(journal.base())).resume().engine
    assert engine.profiles().select("subscriber_id", "frequency", "monetary", "beta", "status").rows() == [
        ("sealed", 0, None, 0, "churned"),
        ("base", 3, 340, 0, "unused"),
        ("repeat", 0, None, 1, "active"),
        ("delta", 3, 340, 0, "unused"),
    ]
    total = {"event_id": "2024-03:recharge:1", "time": "2024-03-31", "kind": "recharge", "amount": 10, "load": 1}
    engine.add(events_of("prepaid", [total | {"subscriber_id": name} for name in ("base", "delta")]), today=50)
    assert engine.profiles()["spend"].to_list() == [0, 10, 0, 10]


def test_a_changelog_and_routed_events_of_format_2_open():
    engine = Changelog(Partition("changelog", 0)).read(records("changelog-accounts-2.bin"), None).resume().engine
    assert engine.profiles().select("frequency", "spend", "status", "region").rows() == [
        (199, 4926, "terminated", "north")
    ]
    assert engine.unload(2) and engine.profiles()["frequency"].to_list() == [200]
    assert unseen_events(unpacked(records("routed-2.bin")), {}).events.versions.tolist() == [
        (2**63 - 1, 2, True),
        (7, 0, False),
    ]


def test_routed_events_of_format_1_open_and_are_taken_once():
    seen = {"rentals[0]": 11}
    events = unseen_events(unpacked(records("routed-1.bin")), seen).events
    assert (events.subscribers.to_list(), seen) == (["007"], {"rentals[0]": 13})
    assert events.records[["money", "day", "used"]].tolist() == [(2.5, 19783, True)]
    assert events.genre_lists[events.records["genres"][0]] == b"Drama|Kids"


def test_board_values_of_format_1_open():
    assert Entry("orders/vod/closed", 0, 0.0, b'[1,{"day":19783,"after":[4],"at":1.5}]').value(Close) == Close(
        19783, [4], 1.5
    )


def test_hashes_and_shards_are_those_that_stored_state_was_made_with():
    ids = Text.of(["7", "007", "a subscriber with a longer id"])
    assert ids.hashes().tolist() == [14180207640020093695, 16984551694180109000, 1367085677973438352]
    assert shard_of(ids, 1000).tolist() == [971, 128, 332]


def test_a_newer_format_is_refused_plainly(monkeypatch):
    with pytest.raises(EbbwatchError, match=r"format version 2, and this release reads up to 1\. Upgrade"):
        assert Entry("orders/vod/closed", 0, 0.0, b"[2,{}]").value(Close)
    monkeypatch.setattr("ebbwatch.models.stored.FORMAT", 0)
    with pytest.raises(EbbwatchError, match="Stored state has format version 1"):
        Changelog(Partition("changelog", 0)).read(records("changelog-vod-1.bin"), None)
    with pytest.raises(EbbwatchError, match="Stored state has format version 1"):
        unseen_events(unpacked(records("routed-1.bin")), {})
