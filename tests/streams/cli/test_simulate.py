import subprocess
import sys
from datetime import UTC, datetime, timedelta

import polars as pl
import pytest
from polars.testing import assert_frame_equal

from ebbwatch.models.simulation.records import csv_rows


def simulate(out, *options):
    command = [sys.executable, "-m", "ebbwatch", "simulate", "--out", out, "--subscribers", "300", *options]
    return subprocess.run(command, capture_output=True, text=True)


def test_the_three_formats_hold_the_same_events(tmp_path):
    for file_format in ("csv", "jsonl", "parquet"):
        done = simulate(tmp_path, "--end", "2024-06-30", "--events", "150000", "--format", file_format)
        assert done.returncode == 0, done.stderr

    for name in ("rentals", "usage"):
        expected = csv_rows(pl.read_parquet(tmp_path / f"{name}.parquet"))
        lines = pl.read_ndjson(tmp_path / f"{name}.jsonl")
        assert_frame_equal(pl.read_csv(tmp_path / f"{name}.csv", schema=expected.schema), expected)
        assert_frame_equal(lines.with_columns(pl.col(pl.List(pl.String)).list.join("|")), expected)
        assert (expected["time"][0][:10], expected["time"][-1][:10]) == ("2022-07-01", "2024-06-30")
    assert len(list(tmp_path.iterdir())) == 6


@pytest.mark.parametrize("options", [[], ["--end", str(datetime.now(UTC).date())]], ids=["default", "today"])
def test_no_event_is_in_the_future(tmp_path, options):
    simulate(tmp_path, "--service", "prepaid", "--format", "parquet", *options)
    assert [path.name for path in tmp_path.iterdir()] == ["usage.parquet"]
    last = pl.read_parquet(tmp_path / "usage.parquet")["time"].max()
    assert timedelta(0) < datetime.now(UTC) - last < timedelta(days=2)


@pytest.mark.parametrize(
    "options", [["--end", "2999-01-01"], ["--end", "1960-01-01"], ["--drift", "nan"], ["--events", "299"]]
)
def test_an_impossible_option_is_named_in_one_line(tmp_path, options):
    done = simulate(tmp_path / "out", *options)
    assert done.returncode == 2
    assert options[0] in done.stderr
    assert len(done.stderr.splitlines()) == 1
    assert not (tmp_path / "out").exists()
