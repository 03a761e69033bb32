import pytest

from ebbwatch.models.errors import InputError
from ebbwatch.streams.inputs.forms import stored

HEADER = "subscriber_id,time,price\n"
A, B, C = "7,2024-01-05,2\n", "7,2024-01-06,2\n", "8,2024-01-05,2\n"


def test_equal_rows_in_one_file_are_different_events_in_any_order_and_chunking(read, monkeypatch):
    ids = read(HEADER + (A + B + C) * 40)["event_id"]
    monkeypatch.setattr(stored, "WINDOW_BYTES", 256)
    assert len(set(ids)) == 120
    assert set(read(HEADER + C * 40 + B * 40 + A * 40)["event_id"]) == set(ids)


def test_derived_ids_are_the_same_in_every_release_and_time_zone(read):
    for zone in ("UTC", "Asia/Tokyo"):
        assert read(HEADER + A + A, timezone=zone)["event_id"] == [
            "8804124336241166794",
            "6504178834801146485",
        ]


def test_rows_that_differ_only_in_content_are_not_equal(read):
    files = [f"subscriber_id,time,content_id\n7,2024-01-05,{film}\n" for film in "ab"]
    assert len(set(read(*files)["event_id"])) == 2


def test_equal_rows_in_two_files_need_the_files_option(read):
    files = HEADER + A + A + B, HEADER + C + A
    with pytest.raises(InputError, match=r"input2, line 3: an equal row is in .*input1.*--files parts"):
        read(*files)
    assert len(set(read(*files, files="parts")["event_id"])) == 5
    assert len(set(read(*files, files="overlapping")["event_id"])) == 4


def test_rows_with_their_own_ids_are_never_ambiguous(read):
    text = "subscriber_id,time,event_id\n7,2024-01-05,e1\n"
    assert read(text, text)["event_id"] == ["e1", "e1"]
