import json
import shlex
from dataclasses import dataclass
from datetime import UTC, datetime
from itertools import count

import numpy as np
import polars as pl
import pytest

from ebbwatch.streams.inputs import EventReader, open_inputs
from ebbwatch.streams.inputs.forms import stored
from ebbwatch.streams.inputs.questions.question import Question
from ebbwatch.streams.settings.inputs import InputOptions

NOW = datetime(2025, 6, 15, 12, tzinfo=UTC).timestamp()


@dataclass
class Result:
    records: list[dict]  # as `load` would send them
    days: list[str]
    rejects: pl.DataFrame
    reader: EventReader
    pasted: str = ""  # the options that questions printed

    def __getitem__(self, field):
        return [record.get(field) for record in self.records]

    @property
    def causes(self):
        return dict(self.rejects.select("line", "cause").rows())


@pytest.fixture
def save(tmp_path):
    numbers = count(1)

    def save(content):
        if not isinstance(content, str | bytes):
            return content
        path = tmp_path / f"input{next(numbers)}"
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    return save


@pytest.fixture
def read(save, tmp_path):
    """Read texts, bytes or paths as one service's files, and check that every row is accounted for."""

    def read(*contents, service="rentals", timezone="UTC", now=NOW, **options):
        settings = InputOptions(**{service: [*map(save, contents)]} | options)
        with open_inputs(settings, timezone, tmp_path / "rejected.csv", now) as readers:
            [reader] = [readers.accounts] if readers.accounts else readers.values()
            chunks = list(reader.chunks())
            values = [value for records in reader.records() for value in records.values.to_list()]
        days = np.concatenate([chunk.events.records["day"] for chunk in chunks]).astype("M8[D]")
        rejects = pl.read_csv(tmp_path / "rejected.csv", schema_overrides={"row": pl.String})
        assert (readers.accounts or len(values) == len(days)) and len(rejects) == reader.rejected.total()
        assert reader.monthly or len(values) + len(rejects) + reader.skipped == reader.rows
        records = [{key: value for key, value in json.loads(v).items() if value is not None} for v in values]
        return Result(records, days.astype(str).tolist(), rejects, reader)

    return read


@pytest.fixture
def answered(read, save):
    """Read as `read` does. Each question gets one of the options that it prints, split as a shell would."""

    def answered(*contents, choice=0, **options):
        paths, pasted = [*map(save, contents)], []
        for _ in range(4):
            try:
                result = read(*paths, **options)
            except Question as question:
                printed = str(question.answers[choice]._replace(meaning=""))
                assert printed in str(question)
                pasted.append(printed)
                _paste(shlex.split(printed), options)
            else:
                result.pasted = " ".join(pasted)
                return result
        raise AssertionError(f"still asking after {pasted}")

    return answered


def _paste(words, options):
    while words:
        name = words.pop(0).removeprefix("--").replace("-", "_")
        if name == "no_header":
            options["header"] = False
        elif InputOptions.model_fields[name].default_factory:
            options[name] = [*options.get(name, []), words.pop(0)]
        else:
            options[name] = words.pop(0)


@pytest.fixture
def small_chunks(monkeypatch):
    monkeypatch.setattr(stored, "WINDOW_BYTES", 256)
