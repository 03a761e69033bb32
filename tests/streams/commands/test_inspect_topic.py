from tests.streams.worker.test_sources import fill


def test_inspect_shows_no_id_that_a_worker_would_not_have(memory_live):
    live = memory_live
    fill(live, "calls", ['{"subscriber_id": "a", "time": "2024-01-05", "kind": "call", "ref": "c-1"}'])
    inspected = ["inspect", "--topic", live.topic("calls")]
    without, with_id = live.command(*inspected), live.command(*inspected, "--column", "event_id=ref")
    assert "counts twice" in without and '"event_id"' not in without
    assert "counts twice" not in with_id and '"event_id":"c-1"' in with_id
