import json
from datetime import date

import numpy as np
import orjson
import polars as pl
import pytest

from ebbwatch.models.engine.rows import OutputRows, Picked
from ebbwatch.models.events.text import Text

NAMES = ["7", 'a "b"', "back\\slash", "line\nbreak\x01", "é😀", "x" * 200, "", "plain"]
NUMBERS = np.array([0, 9, 10, 99, 100, 12345, 2**31, 2**63 - 1])


def columns_of(part):
    names, places = Text.of(NAMES).take(part), (np.arange(len(NAMES)) % 2)[part]
    return {
        "id": [Picked(('"',)), names, Picked(("", "\t"), places), NUMBERS[part]],
        "name": names,
        "risk": pl.Series([0.5, None] * 4)[part],
        "reasons": pl.Series([["a"], []] * 4)[part],
        "value": np.array([1e-6, np.nan, 2.5, 1e21] * 2)[part],
        "number": NUMBERS[part],
        "day": Picked((None, date(2024, 2, 29)), places, pl.Date()),
        "none": Picked(((),), dtype=pl.List(pl.String)),
    }


@pytest.mark.parametrize("most", [1, 3, 100])
def test_the_json_is_what_polars_writes_of_the_frame_however_the_rows_are_sliced(most):
    rows = OutputRows(range(len(NAMES)), columns_of)
    lines = b"".join(part.json(b"\n").data.tobytes() for part in rows.slices(most)).decode()
    assert lines == rows.frame().write_ndjson()
    assert [orjson.loads(orjson.dumps(row)) for row in rows.dicts()] == list(map(json.loads, lines.splitlines()))
    ids = [f'"{name}{chr(9) * (at % 2)}{NUMBERS[at]}' for at, name in enumerate(NAMES)]
    assert [json.loads(line)["id"] for line in lines.splitlines()] == rows.text("id").to_list() == ids


def test_a_frame_passes_through_unchanged():
    frame = pl.DataFrame({"type": ["a", "b"], "more": [{"x": 1}, None]})
    rows = OutputRows.of(frame)
    assert rows.frame().equals(frame) and rows.json().to_list() == frame.write_ndjson().splitlines()
    assert rows.text("type", "my.").to_list() == ["my.a", "my.b"]
