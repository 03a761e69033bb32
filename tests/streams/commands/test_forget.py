import time

import polars as pl
import pytest

from ebbwatch.models.errors import InputError
from tests.support.backfills import LAST_DAY, as_file, beside, calm, days_ago, rentals, replay
from tests.support.live import eventually

NAME, PRICE = "erase-me-4711", 31337.25


def holds(live, topic, text):
    return any(text in (message.key() or b"") + (message.value() or b"") for message in live.messages(topic))


def latest_samples(live):
    latest = {message.key(): message.value() for message in live.messages("progress")}
    return b"".join(value for key, value in latest.items() if key.startswith(b"samples/"))


def test_a_forgotten_subscriber_is_gone_and_no_route_brings_them_back(live, tmp_path):
    others = rentals()
    own = [{"subscriber_id": NAME, "time": day, "price": PRICE} for day in ("2023-02-01", "2023-09-01")]
    load = ("load", "--rentals", as_file(tmp_path / "all.csv", own + others), "--as-of", LAST_DAY)
    live.worker("--partitions", 1).ready()
    live.command(*load)
    live.send("rentals", [{"subscriber_id": NAME, "time": "never"}, b'{"subscriber_id": "%s"}' % NAME.encode()])
    live.caught_up()
    assert holds(live, "vod-changelog", NAME.encode()) and str(PRICE).encode() in latest_samples(live)
    expected = calm(tmp_path, others)

    def assert_gone_from(namespace):
        exported = namespace.export()
        assert (exported.alerts, exported.exact_profiles) == (expected.alerts, expected.exact_profiles)
        assert [path.name for path in exported.folder.iterdir() if NAME in path.read_text()] == []
        assert str(PRICE).encode() not in latest_samples(namespace)
        eventually(lambda: not holds(namespace, "vod-changelog", NAME.encode()))
        eventually(lambda: not holds(namespace, "vod-routed", NAME.encode()))

    with beside(live, "before") as earlier, beside(live, "after") as later:
        replay(live, earlier)
        for seconds in (4, 60):  # it waits all that time for the namespace that has no worker
            told = earlier.command("forget", NAME, "nobody", "--timeout", seconds).splitlines()
            if "not erased yet" not in told[1]:
                break
        assert told[0].startswith(f"{earlier.namespace}: recorded, but not erased yet: no worker")
        assert told[1] == f"{live.namespace}: erased."
        assert_gone_from(live)
        assert not holds(live, "control", NAME.encode())

        live.command(*load)
        replay(live, later)
        assert not holds(live, "vod-routed", NAME.encode())
        earlier.worker()
        for namespace in (live, later, earlier):
            assert_gone_from(namespace)

        live.send("rentals", [{"subscriber_id": NAME, "time": int(time.time()) + 1}])
        assert live.export().profiles.filter(subscriber_id=NAME)["frequency"].to_list() == ["1"]
        time.sleep(1)
        live.command("forget", NAME, "--timeout", 0)
        assert_gone_from(live)


def test_a_preview_leaves_out_those_whose_erasure_no_worker_has_followed(memory_live, tmp_path):
    rows = [{"subscriber_id": name, "time": days_ago(1)} for name in (NAME, "stays")]
    worker = memory_live.worker("--partitions", 1).ready()
    memory_live.command("load", "--rentals", as_file(tmp_path / "two.csv", rows), "--as-of", days_ago(1))
    memory_live.caught_up()
    worker.kill()
    memory_live.command("forget", NAME, "--timeout", 0)

    next_month_end = pl.Series([days_ago(1)]).str.to_date().dt.offset_by("1mo").dt.month_end().item()
    memory_live.command("triggers", "preview", "--as-of", next_month_end, "--out", tmp_path / "preview.jsonl")
    assert pl.read_ndjson(tmp_path / "preview.jsonl")["subscriber_id"].to_list() == ["stays"]


def test_an_erasure_can_come_before_any_worker(memory_live):
    memory_live.command("load", "--partitions", 1)
    assert "No worker has run yet" in memory_live.command("forget", "007")


@pytest.mark.parametrize("subscriber", ["", "x" * 257, "\udcff"])
def test_what_cannot_be_an_id_is_refused(memory_live, subscriber):
    with pytest.raises(InputError, match="is no subscriber id"):
        memory_live.command("forget", subscriber)
