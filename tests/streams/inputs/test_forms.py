import csv
import gzip
import io
import json
import os
import sys
from datetime import UTC, date, datetime
from decimal import Decimal
from pathlib import Path

import polars as pl
import pytest
import xlsxwriter
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from ebbwatch.models.errors import InputError
from ebbwatch.streams.inputs.forms.opening import open_table
from ebbwatch.streams.settings.inputs import TableOptions

CLEAN = """subscriber_id,time,price,genres
007,2024-01-31 23:59:00,2.5,Drama|Comédie
7,2024-02-01 00:01:00,1.234,Action
7,2024-02-01 00:01:00,1.234,Action
NA,2024-03-05 10:00:00,4,Drama
"""
ROWS = list(csv.reader(CLEAN.splitlines()))
OBJECTS = [
    {**row, "price": float(row["price"]), "genres": row["genres"].split("|")}
    for row in csv.DictReader(CLEAN.splitlines())
]
FRAME = pl.DataFrame(OBJECTS).with_columns(pl.col("time").str.to_datetime())


def parquet(frame):
    frame.write_parquet(file := io.BytesIO())
    return file.getvalue()


def workbook(first_row=0, **sheets):
    with xlsxwriter.Workbook(file := io.BytesIO(), {"default_date_format": "dd/mm/yy hh:mm"}) as book:
        for name, rows in sheets.items():
            sheet = book.add_worksheet(name)
            for number, row in enumerate(rows, first_row):
                sheet.write_row(number, 1, row)
    return file.getvalue()


SHEET = [ROWS[0], *FRAME.with_columns(pl.col("genres").list.join("|")).rows()]
FORMS = {
    "semicolons": CLEAN.replace(",", ";"),
    "tabs": CLEAN.replace(",", "\t"),
    "pipes": "\n".join("|".join(f'"{cell}"' for cell in row) for row in ROWS),
    "aligned": "\n".join("".join(cell.ljust(24) for cell in row) for row in ROWS),
    "single spaces": CLEAN.replace(",", " "),
    "spaces after commas": CLEAN.replace(",", " , "),
    "mark and CRLF": "\ufeff" + CLEAN.replace("\n", "\r\n"),
    "CR": CLEAN.replace("\n", "\r"),
    "UTF-16": CLEAN.replace(",", "\t").encode("utf-16"),
    "title": "Customer rentals by date\nExported,2024-04-01\n\n" + CLEAN,
    "separator line": "sep=;\n" + CLEAN.replace(",", ";"),
    "empty rows": CLEAN.replace("\n7", "\n\n  \n,,,\n7"),
    "trailing commas": CLEAN.replace("\n", ",\n").replace("genres,", "genres"),
    "gzip": gzip.compress(CLEAN.encode()),
    "JSON Lines": "\n\n".join(map(json.dumps, OBJECTS)),
    "JSON array": json.dumps(OBJECTS),
    "indented JSON": json.dumps(OBJECTS, indent=2),
    "JSON with other keys": json.dumps(OBJECTS).replace("subscriber_id", "CustomerID"),
    "Parquet": parquet(FRAME),
    "gzipped Parquet": gzip.compress(parquet(FRAME)),
    "xlsx": workbook(notes=[["Read me"], ["first"]], data=[["Rentals"], [], *SHEET]),
}


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.usefixtures("small_chunks")
def test_every_form_gives_the_clean_files_events_and_ids(read, form):
    result = read(FORMS[form])
    assert result.records == read(CLEAN).records
    assert result["subscriber_id"] == ["007", "7", "7", "NA"] and not result.causes


def test_another_encoding_must_be_named(read):
    with pytest.raises(InputError, match=r"line 2: is not UTF-8.*--encoding"):
        read(CLEAN.encode("cp1252"))
    assert read(CLEAN.encode("cp1252"), encoding="cp1252").records == read(CLEAN).records


def test_a_bad_byte_far_down_is_found_with_its_line(read):
    with pytest.raises(InputError, match="line 2002: is not UTF-8"):
        read(b"subscriber_id,time\n" + b"1,2024-01-01\n" * 2000 + b"\xe9,2024-01-01\n")


def test_standard_input_and_pipes_can_be_read_twice(read, monkeypatch):
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(FORMS["gzip"])))
    assert read(Path("-")).records == read(CLEAN).records
    reading, writing = os.pipe()
    with open(reading), open(writing, "w", encoding="utf-8") as pipe:
        pipe.write(CLEAN)
        pipe.close()
        assert read(Path(f"/dev/fd/{reading}")).records == read(CLEAN).records


def test_a_folder_gives_its_data_files_once_each(read, tmp_path):
    (folder := tmp_path / "exports" / "2024").mkdir(parents=True)
    (folder / "a.csv").write_text("subscriber_id,time\n1,2024-01-01\n")
    (folder / "b.jsonl").write_text('{"subscriber_id": 2, "time": "2024-01-02"}\n')
    (folder / "c.csv").write_text("subscriber_id,time\n")
    for name in ("README.txt", "_SUCCESS", ".DS_Store", "a.csv.md5"):
        (folder / name).write_text("not data")
    assert read(folder.parent, folder / "a.csv")["subscriber_id"] == ["1", "2"]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "is empty"),
        (b"\xef\xbb\xbf \n", "is empty"),
        ("subscriber_id,time\n", "no rows"),
        (",,,\n,,,\n", "no "),
        (bytes(range(256)) * 9, "is binary"),
        (FORMS["gzip"][:-12], "cut short"),
        (FORMS["Parquet"][:-12], "cut short"),
        (FORMS["xlsx"][:-200], "cut short"),
        (FORMS["UTF-16"][:-1], "cut short"),
        (FORMS["JSON array"][:-1], "cut short"),
        (FORMS["JSON array"][:-9], "cut short"),
        (Path("no such file"), "No such file"),
        ("subscriber_id,time\n1,2024-01-01\n" + "x" * (5 << 20), "more than 4 MiB"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_a_file_that_cannot_be_read_gets_one_line(read, content, message):
    with pytest.raises(InputError, match=message) as error:
        read(content)
    assert "\n" not in str(error.value)


def test_a_workbook_with_two_tables_needs_a_sheet(read):
    book = workbook(January=SHEET[:2], February=SHEET)
    with pytest.raises(InputError, match=r"January, February.*--sheet"):
        read(book)
    with pytest.raises(InputError, match="no sheet 'March'"):
        read(book, sheet="March")
    assert len(read(book, sheet="February").records) == 4


def test_a_workbooks_rejects_have_their_row_numbers(read):
    assert list(read(workbook(3, data=[*SHEET, ["8", "never"]])).causes) == [9]


def test_a_sheet_that_spans_too_many_cells_is_refused(read):
    with xlsxwriter.Workbook(file := io.BytesIO()) as book:
        sheet = book.add_worksheet()
        sheet.write("A1", "subscriber_id")
        sheet.write("XFD1048576", "x")
    with pytest.raises(InputError, match="spans over"):
        read(file.getvalue())


@pytest.mark.parametrize(
    ("time", "sent", "day"),
    [
        (date(2024, 1, 31), "2024-01-31", "2024-01-31"),
        (datetime(2024, 1, 31, 23, 59), "2024-01-31T23:59:00", "2024-01-31"),
        (datetime(2024, 1, 31, 23, 59, tzinfo=UTC), "2024-01-31T23:59:00Z", "2024-02-01"),
        (1706745540, "2024-01-31T23:59:00Z", "2024-02-01"),
        (20240131, "2024-01-31", "2024-01-31"),
    ],
)
def test_parquet_types_are_read_as_what_they_are(read, time, sent, day):
    frame = pl.DataFrame({"msisdn": [905320000001.0] * 2, "time": [time, None], "price": Decimal("2.50")})
    result = read(parquet(frame), timezone="Europe/Istanbul")
    assert (result["subscriber_id"], result["time"], result["price"]) == (["905320000001"], [sent], [2.5])
    assert result.days == [day] and result.causes == {2: "time is missing"}


CELLS = st.text('ab,"\n\ré ', max_size=8).map(str.strip)


@settings(derandomize=True, deadline=None, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.lists(st.tuples(CELLS, CELLS, CELLS).filter(any), max_size=40), st.sampled_from([0, csv.QUOTE_ALL]))
@pytest.mark.usefixtures("small_chunks")
def test_cells_and_lines_agree_with_the_standard_library(save, tmp_path, rows, quoting):
    csv.writer(text := io.StringIO(), quoting=quoting).writerows([("x", "y", "z"), *rows])
    path = save(text.getvalue())
    table = open_table(path, TableOptions(delimiter=","), lambda row: 3 * (row == list("xyz")), tmp_path)
    blocks = list(table.blocks({name: name for name in "xyz"}))
    cut = [row for block in blocks for row in zip(*(block.cells[n].to_list() for n in "xyz"), strict=True)]
    assert cut == rows
    reader = csv.reader(io.StringIO(text.getvalue(), newline=""))
    assert [line for block in blocks for line in block.lines] == [reader.line_num + 1 for _ in reader][:-1]


@pytest.mark.parametrize("kinds", [["sms", "call", "sms"], ["sms", None, "call"]])
@pytest.mark.parametrize("dtype", [pl.String, pl.Categorical])
def test_parquet_words_keep_their_rows(read, kinds, dtype):
    frame = pl.DataFrame({"msisdn": [1, 2, 3], "time": "2024-01-05", "kind": pl.Series(kinds, dtype=dtype)})
    assert read(parquet(frame), service="usage")["kind"] == kinds


def test_a_rejected_parquet_row_is_shown_whatever_it_holds(read):
    times = pl.Series([1_704_412_800_000, 1_704_412_800_000_000_000]).cast(pl.Datetime("ms"))
    frame = pl.DataFrame({"msisdn": [1, 2], "time": times, "raw": [b"\xff"] * 2, "raws": [[b"\xff"]] * 2})
    [row] = read(parquet(frame)).rejects["row"]
    assert json.loads(row).items() >= {"msisdn": 2, "time": 1_704_412_800_000_000_000, "raw": "ff"}.items()


@pytest.mark.parametrize("hole", [[], [None]])
@pytest.mark.parametrize("words", [3, 300])
def test_parquet_lists_of_genres_keep_their_rows(read, words, hole):
    genres = [[f"g{(row + step) % words}" for step in range(row % 4)] or None for row in range(900)]
    frame = pl.DataFrame({"msisdn": 7, "time": "2024-01-05", "genres": [names and names + hole for names in genres]})
    frame.write_parquet(file := io.BytesIO(), row_group_size=400)
    assert read(file.getvalue())["genres"] == genres
