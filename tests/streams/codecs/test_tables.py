import csv

import polars as pl

from ebbwatch.streams.codecs.tables import write_csv


def written(frame, tmp_path):
    write_csv(frame, tmp_path / "table.csv")
    with open(tmp_path / "table.csv", newline="", encoding="utf-8") as file:
        return list(csv.reader(file))


def test_text_that_starts_as_a_formula_gets_an_apostrophe(tmp_path):
    cells = ["=1+1", "+44", "-x", "@a", "\tb", "\rc"]
    frame = pl.DataFrame({"=text": cells, "*": pl.Series(cells, dtype=pl.Categorical)})
    assert written(frame, tmp_path) == [["'=text", "*"], *([f"'{cell}"] * 2 for cell in cells)]


def test_other_text_and_negative_numbers_are_written_as_they_are(tmp_path):
    frame = pl.DataFrame({"id": ["007", 'a,"b"=é', None], "lift": [-1.5, 2.0, None]})
    assert written(frame, tmp_path)[1:] == [["007", "-1.5"], ['a,"b"=é', "2.0"], ["", ""]]
