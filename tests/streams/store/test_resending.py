import asyncio
import base64
import json

import pytest

from ebbwatch.models.errors import InputError
from ebbwatch.streams.store import resending
from ebbwatch.streams.store.dead_letters import DeadLetter
from ebbwatch.streams.store.resending import ResentOffsets, State
from tests.support.backfills import as_file, beside, replay

TOP_UP = b'{ "subscriber_id": "007",\n  "time": "2024-03-01", "kind": "topup", "amount": 5 }'
NOISE = b"\x1b[2J\xff[bold]"


def test_dead_letters_are_listed_and_sent_again_once_however_often_it_is_asked(live, tmp_path):
    worker = live.worker("--partitions", 1).ready()
    live.send("usage", [TOP_UP, TOP_UP, NOISE])
    rows = [{"subscriber_id": "8", "time": "2024-03-01", "kind": kind} for kind in ("call", "sms", "fax")]
    live.command("load", "--usage", as_file(tmp_path / "usage.csv", rows))
    live.caught_up()

    listed = live.command("dead-letters", "list")
    assert "3  bad_kind" in listed and "1  not_json" in listed
    assert r"\x1b[2J\xff[bold]" in listed and "\x1b" not in listed
    found = json.loads(live.command("dead-letters", "list", "--json", "--cause", "not_json"))
    assert found["counts"] == {"not_json": 1}
    assert [base64.b64decode(record["value_base64"]) for record in found["records"]] == [NOISE]

    assert worker.stop() == 0
    live.worker("--kind", "topup=recharge").ready()
    resend = ("dead-letters", "resend", "--cause", "bad_kind")
    first, second = live.command(*resend), live.command(*resend)
    assert "Sent 2 records" in first and "Skipped 1 that came from files" in first
    assert "Sent 0 records" in second and "Skipped 2 that were sent again before" in second
    assert [message.value() for message in live.messages("usage")].count(TOP_UP) == 4

    with beside(live, "replayed") as target:
        replay(live, target)
        for namespace in (live, target):
            assert namespace.export().profiles.filter(subscriber_id="007")["frequency"].item() == "2"
        assert "Sent 1 record " in target.command("dead-letters", "resend", "--all")
        assert "Skipped 3 that were sent again before" in live.command("dead-letters", "resend", "--all")


def test_resend_leaves_alone_what_is_rejected_while_it_runs(memory_live, monkeypatch):
    def reject_one_in_each_partition():
        for partition in (0, 1):
            memory_live.send("usage", [NOISE], partition=partition)
        memory_live.caught_up()

    memory_live.worker("--partitions", 2).ready()
    reject_one_in_each_partition()
    commit = resending._commit

    async def commit_and_reject_more(*arguments):
        await commit(*arguments)
        await asyncio.to_thread(reject_one_in_each_partition)

    monkeypatch.setattr(resending, "_MOST_LETTERS", 1)
    monkeypatch.setattr(resending, "_commit", commit_and_reject_more)
    assert memory_live.command("dead-letters", "resend", "--all") == "Sent 2 records again.\n"


def test_a_record_that_was_cut_to_fit_cannot_be_sent_again():
    ledger = ResentOffsets({"n.usage[0]": set()})
    origin = {"origin_topic": "n.usage", "origin_partition": "0", "origin_offset": "7"}
    states = [ledger.state_of(DeadLetter(None, b"{}", origin | {"size": size})) for size in "23"]
    assert states == [State.WAITING, State.CUT]


@pytest.mark.parametrize("options", [(), ("--all", "--cause", "bad_kind"), ("--cause", "gremlins")])
def test_resend_must_be_told_which_causes(memory_live, options):
    with pytest.raises(InputError, match="--cause"):
        memory_live.command("dead-letters", "resend", *options)
