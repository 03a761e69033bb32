"""Runs `ebbwatch run` in this process, and reads its results back."""

import json
from dataclasses import dataclass
from pathlib import Path

import polars as pl
from typer.testing import CliRunner

from ebbwatch.streams.cli.main import app


@dataclass
class Results:
    folder: Path
    summary: str

    def table(self, name):
        return pl.read_csv(self.folder / name, infer_schema=False)

    def lines(self, name):
        return [json.loads(line) for line in (self.folder / name).read_bytes().splitlines()]

    @property
    def segments(self):
        return json.loads((self.folder / "segments.json").read_bytes())


def results_of(out, *arguments):
    done = CliRunner().invoke(app, [*map(str, arguments), "--out", str(out)], catch_exceptions=False)
    assert done.exit_code == 0, done.output
    return Results(out, done.stdout)
