import json

import pytest

from ebbwatch.models.events.text import Text
from ebbwatch.streams.codecs.avro_records import read_avro
from ebbwatch.streams.codecs.avro_schema import AvroSchema
from ebbwatch.streams.codecs.connect import json_paths, read_json
from tests.support import debezium

FIRST_ROW = {
    "id": "1",
    "msisdn": "905550000001",
    "amount": "10.50",
    "loose": "10.5",
    "status": "OK",
    "test": "false",
    "day": "2024-01-31",
    "local_time": "2024-01-31 23:30:00.000",
    "millis": "2024-01-31 23:30:00.000",
    "instant": "2024-01-31T20:30:00.000000Z",
}


def rows_of(scanned):
    assert not scanned.causes.any()
    columns = {name: column.to_list() for name, column in scanned.columns.items()}
    return [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]


@pytest.mark.parametrize("prefix", ["after.", "payload.after."])
def test_debeziums_dates_times_and_decimals_are_read_by_their_schema(prefix):
    rows = rows_of(read_json(Text.of(debezium.WITH_SCHEMA), {name: prefix + name for name in FIRST_ROW}))
    assert rows[0] == FIRST_ROW
    assert [row["amount"] for row in rows[1:6]] == ["1000.00", "20.00", "0.05", "30.00", "10.00"]
    assert set(rows[-1].values()) == {""}


def test_avro_gives_what_json_gives():
    keys = {key: key for key in json_paths(debezium.WITH_SCHEMA[5])}
    schema = AvroSchema(debezium.AVRO_SCHEMA)
    assert set(keys) <= set(schema.paths())
    from_avro = rows_of(read_avro(schema, Text.of(debezium.AVRO), keys))
    assert from_avro == rows_of(read_json(Text.of(debezium.WITH_SCHEMA), keys))


def test_forms_and_schemas_may_mix_in_one_batch():
    changed = debezium.FIRST_ROW_WITH_SCHEMA.replace(b'"scale":"2"', b'"scale":"3"')
    as_number = debezium.FIRST_ROW_WITH_SCHEMA.replace(b'"BBo="', b"1234")
    own = json.dumps({"schema": {"version": 2}, "payload": {"amount": 1}, "amount": 7})
    values = Text.of([debezium.FIRST_ROW_WITH_SCHEMA, '{"amount": 5}', changed, as_number, own])
    assert read_json(values, {"amount": "amount"}).columns["amount"].to_list() == ["10.50", "5", "1.050", "1234", "7"]
    assert json_paths(debezium.FIRST_ROW_WITH_SCHEMA) == list(FIRST_ROW)
