"""The reader is held to fastavro, on whole records and on damaged ones."""

import io
import random
from datetime import UTC, date, datetime
from decimal import Decimal

import fastavro
import pytest
from fastavro.utils import generate_many

from ebbwatch.models.events.causes import Cause
from ebbwatch.models.events.text import Text
from ebbwatch.streams.codecs.avro_records import read_avro
from ebbwatch.streams.codecs.avro_schema import AvroSchema


def record(name, **fields):
    return {"type": "record", "name": name, "fields": [{"name": key, "type": kind} for key, kind in fields.items()]}


COLOUR = {"type": "enum", "name": "Colour", "symbols": ["RED", "A_RATHER_LONG_NAME_" * 9]}
SCHEMA = record(
    "org.example.Call",
    id="long",
    unread={"type": "array", "items": record("Cell", code={"type": "fixed", "name": "Code", "size": 3}, at="float")},
    who=["null", record("Party", number="string", ok="boolean", cell="Cell")],
    other=["null", "org.example.Party"],
    either=["null", "int", "string"],
    colour=COLOUR,
    tags={"type": "array", "items": "string"},
    colours={"type": "array", "items": "Colour"},
    notes={"type": "map", "values": "long"},
    next=["null", record("Link", size="double", next=["null", "Link"])],
)
KEYS = ["id", "who", "who.number", "other.ok", "either", "colour", "tags", "colours", "notes.a_long_key", "absent"]


def encoded(schema, value):
    fastavro.schemaless_writer(out := io.BytesIO(), schema, value)
    return out.getvalue()


def expected(value, key):
    for step in key.split("."):
        value = (value or {}).get(step)
    if isinstance(value, list | dict):
        return "|".join(value) if isinstance(value, list) else "{"
    return "" if value is None else str(value).lower() if isinstance(value, bool) else str(value)


def read(schema, values, keys):
    columns, causes = read_avro(AvroSchema(schema), Text.of(values), {key: key for key in keys})
    return [list(row) for row in zip(*(columns[key].to_list() for key in keys), strict=True)], causes


@pytest.fixture(scope="module")
def calls():
    random.seed(0)
    calls = list(generate_many(SCHEMA, 200))
    for number, call in enumerate(calls[::2]):
        call["notes"] |= {"a_long_key": -(2**63) + number, "a_long_keY": 1}
        call["tags"] = ["ç€😀", "", "x"][: number % 4]
    return calls


def test_wanted_fields_are_read_as_fastavro_reads_them(calls):
    rows, causes = read(SCHEMA, [encoded(SCHEMA, call) for call in calls], KEYS)
    assert not causes.any()
    assert rows == [[expected(call, key) for key in KEYS] for call in calls]


def test_a_damaged_record_is_rejected_alone_or_read_as_fastavro_reads_it(calls):
    chance, whole, values = random.Random(0), [encoded(SCHEMA, call) for call in calls], []
    for _ in range(4000):
        value = bytearray(chance.choice(whole))
        at = chance.randrange(len(value))
        value[at : at + chance.choice([0, 1, 1, 2, 5000])] = chance.randbytes(chance.choice([0, 1, 1]))
        values += [bytes(value), whole[0]]
    rows, causes = read(SCHEMA, values, KEYS)
    assert rows[1::2] == [[expected(calls[0], key) for key in KEYS]] * 4000
    assert set(causes[::2]) == {0, Cause.NOT_AVRO}
    parsed = fastavro.parse_schema(SCHEMA)
    for value, row, cause in list(zip(values, rows, causes, strict=True))[::2]:
        if not cause:
            call = fastavro.schemaless_reader(io.BytesIO(value), parsed, handle_unicode_errors="replace")
            assert row == [expected(call, key) for key in KEYS]


def test_logical_types_and_floats_are_spelled_as_in_a_file():
    instant = datetime(2024, 1, 31, 23, 30, tzinfo=UTC)
    cases = {
        "a": ({"type": "int", "logicalType": "date"}, date(2024, 1, 31), "2024-01-31"),
        "b": ({"type": "long", "logicalType": "timestamp-millis"}, instant, "1706743800000"),
        "c": (["null", {"type": "long", "logicalType": "timestamp-micros"}], instant, "1706743800000"),
        "d": ({"type": "long", "logicalType": "local-timestamp-millis"}, 1706743800000, "2024-01-31 23:30:00.000"),
        "e": ({"type": "bytes", "logicalType": "decimal", "precision": 9, "scale": 2}, Decimal("-2.99"), "-2.99"),
        "f": ({"type": "fixed", "name": "F", "size": 16, "logicalType": "decimal", "precision": 20}, Decimal(7), "7"),
        "g": ("float", 2.99, "2.99"),
        "h": ("double", 905550000001.0, "905550000001"),
        "i": ("bytes", b"\xff\x00", "/wA="),
        "j": ({"type": "int", "logicalType": "time-millis"}, 3_600_000, "01:00:00"),
    }
    schema = record("R", **{name: case[0] for name, case in cases.items()})
    rows, _ = read(schema, [encoded(schema, {name: case[1] for name, case in cases.items()})], list(cases))
    assert rows == [[case[2] for case in cases.values()]]


def test_limits_hold_where_a_record_is_small():
    nulls, chain = record("R", a={"type": "array", "items": "null"}), record("R", next=["null", "R"])
    assert read(nulls, [b"\xfe" + b"\xff" * 7 + b"\x01\x00"], ["a"])[1].tolist() == [Cause.NOT_AVRO]
    assert read(chain, [b"\x02" * 99 + b"\x00", b"\x02\x00"], ["next"])[1].tolist() == [Cause.TOO_DEEP, 0]
    assert read(record("R", a=COLOUR), [b"\x02"] * 50, ["a"])[0] == [COLOUR["symbols"][1:]] * 50


@pytest.mark.parametrize("schema", ["string", record("R", a="Unknown"), {"type": "record"}, 7])
def test_a_schema_that_is_not_of_a_record_is_refused(schema):
    with pytest.raises(ValueError, match="schema"):
        AvroSchema(schema)
