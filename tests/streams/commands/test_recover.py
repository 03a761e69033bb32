"""Each topic is lost in turn. The work must stop, and the way on that it names must end as if all had been well."""

import json

import pytest

from ebbwatch.models.errors import EbbwatchError
from ebbwatch.streams.worker import process
from tests.support.live import Results, ebbwatch

RULES = ["--alpha", 2, "--timezone", "Asia/Tokyo"]
OPTIONS = ["--no-retrain", "--partitions", 2]


def rentals(subscribers, months):
    """Without ids, so that an event that is read twice counts twice."""
    times = [f"2024-{month:02d}-{day:02d}T12:00:00Z" for month in months for day in (1, 15, 28)]
    return [{"subscriber_id": f"s{number}", "time": time, "price": 1} for time in times for number in subscribers]


BEFORE = rentals(range(3), [1]) + rentals(range(3, 9), [1, 2, 3])
AFTER = rentals(range(4, 30), [4, 5])


def close(live, day):
    live.command("load", "--as-of", day)
    live.caught_up()
    live.command("release")
    live.caught_up()


@pytest.fixture
def live(memory_live, monkeypatch):
    monkeypatch.setattr(process, "_VERIFY_SECONDS", 0.05)
    memory_live.worker(*RULES, *OPTIONS).ready()
    memory_live.send("rentals", [*BEFORE, *rentals([99], [1])])
    close(memory_live, "2024-03-31")
    memory_live.command("forget", "s99")
    return memory_live


def make_again(live, name):
    """With one partition and the broker's defaults, as a client's auto-creation does."""
    live.kafka.create_topic(live.topic(name))


def stop_and_recover(live, name):
    assert f"{live.topic(name)} has been deleted and made again" in live.workers[-1].failure()
    assert "run `ebbwatch recover`" in live.worker().failure()
    with pytest.raises(EbbwatchError, match=live.topic(name)):
        live.command("status")
    said = live.command("recover")
    assert live.command("recover") == "No topic has been lost.\n"
    return said


def assert_goes_on_exactly(live, *, is_sent=False):
    live.worker("--no-retrain").ready()
    if not is_sent:
        live.send("rentals", AFTER)
    live.send("rentals", rentals([99], [2]))  # still erased
    close(live, "2024-05-31")
    (file := live.folder / "all.jsonl").write_text("\n".join(map(json.dumps, BEFORE + AFTER)))
    ebbwatch("run", "--rentals", file, *RULES, "--as-of", "2024-05-31", "--no-risk", "--out", live.folder / "calm")
    found, calm = live.export(), Results(live.folder / "calm")
    assert found.exact_profiles == calm.exact_profiles
    assert found.alerts == calm.alerts != []


@pytest.mark.parametrize("name", ["control", "control-copy", "progress", "segment-changes"])
def test_work_goes_on_in_place(live, name):
    make_again(live, name)
    stop_and_recover(live, name)
    assert_goes_on_exactly(live)


def test_the_control_topic_can_be_lost_after_its_copy_and_then_again(live):
    live.command("triggers", "pause")
    live.workers[0].stop()
    for name in ["control-copy", "control", "control"]:
        live.kafka.delete_topic(live.topic(name))
        assert "Nothing is lost" in live.command("recover")
    assert live.status()["triggers"]["paused"]
    assert_goes_on_exactly(live)


def test_a_control_topic_whose_first_records_have_expired_is_lost(live):
    live.workers[0].stop()
    live.kafka.topics[live.topic("control")].logs[0].start = 3
    assert "control has lost its records" in live.worker().failure()
    live.command("recover")
    assert_goes_on_exactly(live)


def test_an_input_topic_that_is_made_again_is_read_from_its_start(live):
    make_again(live, "rentals")
    live.workers[0].failure()
    live.send("rentals", AFTER)  # more than the old topic held, so that the old offsets are in range
    assert "read it from its start" in stop_and_recover(live, "rentals")
    assert_goes_on_exactly(live, is_sent=True)
    with pytest.raises(EbbwatchError, match=r"was made again.*--from-state"):
        live.command("replay", "--into", "new")
    live.command("replay", "--into", "new", "--from-state")
    new = live.named("new")
    new.worker("--no-retrain").ready()
    live.send("rentals", rentals([0], [6]), partition=0)
    assert new.export().exact_profiles == live.export().exact_profiles


@pytest.mark.parametrize(("name", "options"), [("vod-changelog", []), ("vod-routed", ["--from-state"])])
def test_shards_that_have_lost_state_are_rebuilt_by_a_replay(live, name, options):
    make_again(live, name)
    assert "ebbwatch replay --into NEW" in stop_and_recover(live, name)
    assert "ebbwatch replay --into NEW" in live.worker().failure()
    assert "was lost" in live.status("vod")["waiting_for"]
    live.send("rentals", AFTER)
    live.command("replay", "--into", "new", *options)
    live.command("triggers", "pause")
    live.named("new").command("triggers", "resume")
    assert_goes_on_exactly(live.named("new"), is_sent=True)


def test_a_changelog_whose_records_have_expired_is_not_taken_for_an_empty_shard(live):
    live.workers[0].stop()
    for log in live.kafka.topics[live.topic("vod-changelog")].logs:
        log.start = log.end
    assert "is damaged" in live.worker().failure()
    assert "the shards' state is lost" in live.command("recover")
    with pytest.raises(EbbwatchError, match="vod-changelog was lost"):
        live.command("profile", "s1")
    with pytest.raises(EbbwatchError, match="vod-changelog was lost"):
        live.command("replay", "--into", "new", "--from-state")


@pytest.mark.parametrize("is_made_again", [True, False])
def test_a_lost_do_not_contact_list_pauses_triggers_until_it_is_given_again(live, is_made_again):
    live.command("triggers", "do-not-contact", "add", "s1")
    if is_made_again:
        make_again(live, "trigger-ledger")
    else:
        live.kafka.topics[live.topic("trigger-ledger")].logs[0].start = 1
    assert "trigger-ledger" in live.workers[0].failure()
    assert "triggers are paused" in live.command("recover")
    assert live.status()["triggers"]["paused"]
    live.command("triggers", "do-not-contact", "add", "s2")
    live.command("triggers", "resume")
    assert_goes_on_exactly(live)


def test_with_no_copy_of_the_control_topic_a_new_namespace_reads_the_same_input(live):
    live.workers[0].stop()
    for name in ("control", "control-copy"):
        live.kafka.delete_topic(live.topic(name))
    with pytest.raises(EbbwatchError, match="no copy") as refusal:
        live.command("recover")
    live.send("rentals", AFTER)
    new = live.named("new")
    new.worker(*RULES, *str(refusal.value).split("`")[1].split()).ready()
    new.command("forget", "s99")
    new.caught_up()
    assert new.export().profiles.height == 30
