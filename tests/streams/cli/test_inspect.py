import json

import pytest

from tests.support.live import ebbwatch
from tests.support.runs import results_of

CALLS = """A Party,Call Date,Call Time,type,duration,status,cell
905550000001,31.01.2024,10:00,MOC,60,OK,a
905550000001,10.04.2024,10:00,MTC,30,OK,a
905550000001,11.04.2024,10:00,MOC,30,FAILED,a
905550000002,30.04.2024,10:00,SMS,0,OK,b
,30.04.2024,10:00,MOC,5,OK,b
"""
TOP_UPS = json.dumps([{"who": {"msisdn": "905550000001"}, "date": "2024-02-01", "amount_cents": 250}])


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "exports").mkdir()
    (tmp_path / "exports" / "calls.csv").write_text(CALLS)


def test_it_shows_the_columns_counts_and_events_and_changes_nothing(tmp_path):
    report = " ".join(ebbwatch("inspect", "exports/calls.csv").split())
    assert "Read as usage" in report and "subscriber_id 'A Party'" in report and "not read 'cell'" in report
    assert "5 read, 1 skipped, 1 rejected 1 subscriber_id is missing (first on line 6)" in report
    assert "1 call, neither usage nor a purchase 1 call 1 sms" in report
    assert '"time":"2024-01-31T10:00:00"' in report and "--kind MOC=call" in report
    assert [path.name for path in tmp_path.rglob("*")] == ["exports", "calls.csv"]


def test_the_block_that_it_prints_reads_the_files_with_no_question(tmp_path):
    (tmp_path / "exports" / "topups.json").write_text(TOP_UPS)
    (tmp_path / "ebbwatch.toml").write_text(ebbwatch("inspect", "exports").split("ebbwatch.toml:")[1])
    profiles = results_of(tmp_path / "out", "run", "--no-risk").table("profiles.csv").sort("subscriber_id")
    assert profiles.select("monetary", "status").rows() == [("2.5", "churned"), (None, "active")]


def test_a_file_of_a_source_is_read_as_that_source(tmp_path):
    (tmp_path / "ebbwatch.toml").write_text(ebbwatch("inspect", "exports/calls.csv").split("ebbwatch.toml:")[1])
    report = ebbwatch("inspect", "exports/calls.csv")
    assert "as the source calls" in report and "Open questions" not in report
