"""What an ordinary program has written reads back as itself."""

import io
import json
from datetime import UTC, datetime, timedelta
from decimal import Decimal
from email.utils import format_datetime

import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import xlsxwriter
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from ebbwatch.models.errors import InputError
from ebbwatch.streams.codecs.tables import write_csv
from ebbwatch.streams.inputs import Frame, read_table
from ebbwatch.streams.inputs.id_lists import read_ids
from ebbwatch.streams.settings.inputs import TableOptions

quick = settings(max_examples=4, derandomize=True, deadline=None, suppress_health_check=list(HealthCheck))
THOUSANDTHS = st.integers(0, 2000) | st.integers(0, 10**10)
NUMBERS = st.lists(THOUSANDTHS.map(lambda count: count / 1000), min_size=3, max_size=20).map(
    lambda rest: [0.99, 1.125, *rest]
)
TIMES = st.lists(st.datetimes(datetime(1991, 1, 1), datetime(2025, 1, 1)), min_size=3, max_size=20)


def frame(**columns):
    return pd.DataFrame({"subscriber_id": "a", "time": "2024-01-05", **columns})


def parquet(rows):
    pq.write_table(pa.table(rows), file := io.BytesIO())
    return file.getvalue()


def workbook(rows):
    with xlsxwriter.Workbook(file := io.BytesIO(), {"default_date_format": "dd/mm/yy hh:mm"}) as book:
        sheet = book.add_worksheet()
        for number, row in enumerate([rows.columns, *rows.itertuples(index=False)]):
            sheet.write_row(number, 0, row)
    return file.getvalue()


def spelled(rows, spell, **options):
    return rows.assign(price=rows["price"].map(spell)).to_csv(index=False, **options)


TYPED = {
    "json lines": lambda rows: "\n".join(map(json.dumps, rows.to_dict("records"))),
    "json array": lambda rows: rows.to_json(orient="records"),
    "parquet": parquet,
    "parquet decimals": lambda rows: parquet(rows.assign(price=[Decimal(f"{each:.3f}") for each in rows["price"]])),
    "workbook": workbook,
    "pandas": lambda rows: Frame("rows", rows),
    "polars": lambda rows: Frame("rows", pl.from_pandas(rows)),
}
POINTED = {
    "shortest": lambda rows: rows.to_csv(index=False),
    "three decimals": lambda rows: spelled(rows, "{:.3f}".format),
    "exponent": lambda rows: spelled(rows, "{:.12E}".format),
    "signed": lambda rows: spelled(rows, "{:+.3f}".format),
    "grouped": lambda rows: spelled(rows, "${:,.3f}".format),
    "tabs": lambda rows: spelled(rows, "{:.3f}".format, sep="\t"),
    "decimal comma": lambda rows: rows.to_csv(index=False, sep=";", decimal=",", float_format="%.3f"),
    "german": lambda rows: spelled(rows, lambda each: f"{each:,.3f} €".translate(str.maketrans(",.", ".,")), sep=";"),
}


@pytest.mark.parametrize("form", TYPED | POINTED)
@quick
@given(numbers=NUMBERS)
def test_a_number_reads_back_as_itself(read, save, form, numbers):
    written = (TYPED | POINTED)[form](frame(price=numbers))
    assert read(written)["price"] == pytest.approx(numbers, rel=1e-14)
    assert read_table(save(written), TableOptions())["price"].to_list() == pytest.approx(numbers, rel=1e-14)


@pytest.mark.parametrize("form", TYPED)
def test_a_stored_number_has_one_meaning_whatever_the_decimal_mark(read, form):
    assert read(TYPED[form](frame(price=[1.125, 2.0])), decimal="comma")["price"] == [1.125, 2]


def test_numbers_in_json_strings_follow_the_rest_of_the_file(read):
    assert read(TYPED["json lines"](frame(price=["1.234", "2,50"])))["price"] == [1234, 2.5]


def strftime(pattern):
    return lambda time: time.strftime(pattern)


SPELLINGS = {
    **{
        pattern: strftime(pattern)
        for pattern in (
            "%Y-%m-%d %H:%M:%S.%f",
            "%Y-%m-%dT%H:%M:%S+0000",
            "%Y%m%d%H%M%S",
            "%Y%m%dT%H%M%SZ",
            "%Y/%m/%d %H:%M:%S",
            "%d.%m.%Y %H:%M:%S",
            "%d/%m/%y %H:%M:%S",
            "%m/%d/%Y %I:%M:%S %p",
            "%d-%b-%y %I.%M.%S.%f %p",
            "%d/%b/%Y:%H:%M:%S +0000",
            "%d%b%Y:%H:%M:%S",
            "%A, %B %d, %Y %I:%M:%S %p",
            "%Y-%m-%d-%H.%M.%S.%f",
        )
    },
    "ctime": datetime.ctime,
    "mail": format_datetime,
    "unix": lambda time: time.replace(tzinfo=UTC).timestamp(),
    **{
        f"unix times {per_second}": lambda time, per=per_second: int(time.replace(tzinfo=UTC).timestamp()) * per
        for per_second in (10**3, 10**6, 10**9)
    },
    "spreadsheet": lambda time: (time - datetime(1899, 12, 30)) / timedelta(1),
}


@pytest.mark.parametrize("form", [*SPELLINGS, *sorted(TYPED.keys() - {"json lines", "parquet decimals"})])
@quick
@given(times=TIMES)
def test_a_time_reads_back_as_itself_or_its_order_is_asked_for(read, form, times):
    times = [time.replace(microsecond=0) for time in times]
    spell = SPELLINGS.get(form)
    written = frame(time=[*map(spell, times)]).to_csv(index=False) if spell else TYPED[form](frame(time=times))
    try:
        result = read(written)
    except InputError as question:
        order = "mdy" if form.startswith("%m") else "dmy"
        assert f"--date-order {order}" in str(question)
        result = read(written, date_order=order)
    assert [datetime.fromisoformat(sent).replace(tzinfo=None) for sent in result["time"]] == times


@settings(quick, max_examples=25)
@given(ids=st.lists(st.text("'+=@ \t\r\n\",;a9", max_size=5).filter(str.strip), max_size=8))
def test_an_id_that_we_write_reads_back_as_itself(read, tmp_path, ids):
    ids = ["+905550000001", "-1", *ids]
    write_csv(pl.DataFrame({"subscriber_id": ids, "time": "2024-01-05"}), path := tmp_path / "ours.csv")
    assert read(path)["subscriber_id"] == ids
    assert read_ids(path).to_list() == ids
    assert read_table(path, TableOptions())["subscriber_id"].to_list() == ids


def test_an_id_copied_from_our_csv_into_a_list_is_that_id(save):
    assert read_ids(save("'+905550000001\n+905550000002\n")).to_list() == ["+905550000001", "+905550000002"]
