import bz2
import json
import lzma

import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

from ebbwatch.models.errors import InputError
from ebbwatch.streams.inputs import Frame

NESTED = [
    {"op": "c", "who": {"number": "007"}, "bill": {"at": "2024-01-05", "cents": 250, "state": {"ok": True}}},
    {"op": "c", "who": {"number": "008"}, "bill": {"at": "2024-01-06", "cents": 999, "state": {"ok": False}}},
]
FIELDS = {"subscriber_id": "who.number", "time": "bill.at", "price": "bill.cents / 100.0"}
PLAIN = "msisdn,date,price\n7,2024-01-05,3\n"


def source(path, **keys):
    return {"name": keys.pop("name", "sales"), "service": "vod", "files": path, **keys}


@pytest.mark.parametrize("form", ["json", "parquet", "frame"])
def test_expressions_reach_nested_fields(read, tmp_path, form):
    pl.DataFrame(NESTED).write_parquet(tmp_path / "rows")
    rows = {"json": json.dumps(NESTED), "parquet": tmp_path / "rows", "frame": Frame("rows", pl.DataFrame(NESTED))}
    result = read(rows[form], where="bill.state.ok", set=[f"{field}={sql}" for field, sql in FIELDS.items()])
    assert (result["subscriber_id"], result.days, result["price"]) == (["007"], ["2024-01-05"], [2.5])
    assert result.reader.skipped == 1 and not result.causes


def test_each_source_has_its_own_mapping_and_spelling(read, save):
    nested = source(save(json.dumps(NESTED)), where="bill.cents < 500", set=FIELDS)
    fields = {"subscriber_id": "column_2", "time": "column_1", "price": "column_3 * 2"}
    bare = source(
        save("01/02/2024;9;1.234\n"), name="bare", set=fields, header=False, date_order="dmy", decimal="comma"
    )
    result = read(PLAIN, source=[nested, bare])
    assert result["price"] == [2.5, 2468, 3] and result.days[1] == "2024-02-01"


def test_an_option_reaches_the_files_that_have_its_columns(read):
    result = read(PLAIN, "msisdn,date,price,shop\n8,2024-01-05,4,a\n9,2024-01-05,5,b\n", where=["SHOP = 'b'"])
    assert result["subscriber_id"] == ["7", "9"]


def test_rows_that_where_leaves_out_settle_nothing(read):
    text = "msisdn,date,price,ok\n7,01/13/2024,1.5,no\n1E+19,soon,x,no\n8,13/01/2024,3,yes\n"
    assert read(text, where=["ok"]).days == ["2024-01-13"]


def test_an_expression_that_fails_rejects_that_row_alone(read):
    result = read("msisdn,date,cents\n7,2024-01-05,250\n8,2024-01-05,lots\n", set=["price=cents / 100.0"])
    assert result["price"] == [2.5] and "expression" in result.causes[3]


def test_a_key_that_first_appears_late_can_be_named(read):
    line = '{"msisdn": 7, "date": "2024-01-05"%s}\n'
    assert read(line % "" * 1500 + line % ', "gone": true', where=["gone IS NULL"]).reader.skipped == 1


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"where": ["prise > 1"]}, "no column 'prise'. Did you mean 'price'"),
        ({"where": ["price >"]}, "not a SQL expression"),
        ({"set": ["prize=price"]}, "no field prize"),
        ({"set": ["kind='call'"]}, "a field of prepaid"),
        ({"ignore": ["status"]}, "--ignore status names no column"),
        ({"date_language": "xx", "set": ["time='5 foo 2024'"]}, "no such language"),
    ],
)
def test_a_slip_is_refused_by_name(read, options, message):
    with pytest.raises(InputError, match=message):
        read(PLAIN, **options)


def test_a_source_must_fit_every_one_of_its_files(read, save):
    with pytest.raises(InputError, match="source sales: there is no column 'ok'"):
        read(source=[source([save(PLAIN), save("msisdn,date,ok\n7,2024-01-05,1\n")], where="ok")])


def test_a_catalogue_gives_genres_and_changes_no_derived_id(read, save):
    text, catalogue = "msisdn,date,sku\n7,2024-01-05,m1\n", save("id,genres\nm1,Drama|War\n")
    result = read(text, catalogue=catalogue)
    assert result["genres"] == [["Drama", "War"]] and result["event_id"] == read(text)["event_id"]


@pytest.mark.parametrize(
    ("folder", "text"),
    [
        ("dt=2024-01-05/kind=sms", "msisdn\n7\n"),
        ("year=2024/month=1/day=5/type=sms", "msisdn\n7\n"),
        ("date=2024-01-05/kind=sms", "msisdn,time\n7,10:30\n"),
        ("month=2024-02/day=9/kind=sms", "msisdn,timestamp\n7,2024-01-05\n"),
    ],
)
def test_a_partitions_folder_is_a_column(read, tmp_path, folder, text):
    (tmp_path / "lake" / folder).mkdir(parents=True)
    (tmp_path / "lake" / folder / "part-0.csv").write_text("")
    (tmp_path / "lake" / folder / "part-1.csv").write_text(text)
    result = read(tmp_path / "lake", service="usage")
    assert (result.days, result["kind"]) == (["2024-01-05"], ["sms"])


@pytest.mark.parametrize(
    ("mark", "name"), [("_delta_log/0.json", "Delta"), (".hoodie/x", "Hudi"), ("metadata/v1.metadata.json", "Iceberg")]
)
def test_a_table_format_that_keeps_removed_rows_is_refused(read, tmp_path, mark, name):
    (tmp_path / "lake" / "sales" / mark).parent.mkdir(parents=True)
    (tmp_path / "lake" / "sales" / mark).write_text("{}")
    (tmp_path / "lake" / "sales" / "part.csv").write_text(PLAIN)
    with pytest.raises(InputError, match=name):
        read(tmp_path / "lake")


def test_a_folder_of_empty_files_is_refused(read, tmp_path):
    (tmp_path / "lake").mkdir()
    (tmp_path / "lake" / "part.csv").write_text("")
    with pytest.raises(InputError, match="is empty"):
        read(tmp_path / "lake")


COMPRESSORS = {
    "bzip2": bz2.compress,
    "xz": lzma.compress,
    "zstd": lambda data: pa.compress(data, "zstd", asbytes=True),
    "lz4": lambda data: pa.compress(data, "lz4", asbytes=True),
}


@pytest.mark.parametrize("name", COMPRESSORS)
def test_a_compressed_file_is_read_whole_or_refused(read, name):
    packed = COMPRESSORS[name](PLAIN.encode()) + COMPRESSORS[name](b"8,2024-01-06,4\n")
    assert read(packed)["price"] == [3, 4]
    with pytest.raises(InputError, match="cut short"):
        read(packed[:-6])


def test_a_pandas_frame_is_read_as_its_file_is(read):
    rows = pd.DataFrame(
        {
            "customer": [17850.0, None, 3.0],
            "date": pd.to_datetime(["2024-01-31 23:30"] * 3, utc=True),
            "price": [1.125, 2, "3,50"],
            "genres": [["War", "Drama"], [], None],
        }
    ).set_index("customer")
    result = read(Frame("rentals", rows), timezone="Europe/Istanbul", decimal="point")
    assert (result["subscriber_id"], result["price"]) == (["17850", "3"], [1.125, 3.5])
    assert result.days == ["2024-02-01"] * 2 and result.causes == {2: "subscriber_id is missing"}


def test_revisions_and_voids_are_sent_as_the_file_has_them(read):
    result = read("msisdn,date,event_id,Revision,Void\n7,2024-01-05,a,2,\n7,2024-01-05,b,,Y\n7,2024-01-05,c,0,true\n")
    assert (result["revision"], result["void"]) == ([2, None, 0], [None, True, True])
