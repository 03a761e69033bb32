"""Debezium's records must give the state of the table that they describe, on a topic and in a file."""

import json
import random

import pytest

import ebbwatch
from ebbwatch.models.engine.engine import Engine
from ebbwatch.models.events.kinds import Service
from ebbwatch.models.rules import Rules
from ebbwatch.models.state.shard import Shard
from tests.support import debezium
from tests.support.decoding import accepted, causes_of, decode, decoder_of

SETS = {"subscriber_id": "after.msisdn", "time": "after.instant", "kind": "'recharge'", "amount": "after.amount"}
SOURCE = {"where": "after.status = 'OK'", "set": SETS}
FINAL_TABLE = {"905550000001": (1, 10), "905550000003": (1, 30), "905550000004": (1, 0.05)}


def purchases(profiles):
    return {row["subscriber_id"]: (row["frequency"], row["monetary"]) for row in profiles}


def on_a_topic(values, source, _):
    decoder, engine = decoder_of(source), Engine(Shard(Service.PREPAID, Rules()))
    for at in range(0, len(values), 3):
        decoded = decode(decoder, values[at : at + 3], at)
        assert not decoded.causes.any(), causes_of(decoded)
        if decoded.found:
            engine.add(accepted(decoded), today=0)
    return purchases(engine.profiles().to_dicts())


def in_a_file(values, source, folder):
    (path := folder / "changes.jsonl").write_bytes(b"\n".join(filter(None, values)))
    source = {"name": "top-ups", "service": "prepaid", "files": path, **source}
    results = ebbwatch.run(source=[source], ignore=["test"], risk=False)
    assert results.rejected.empty
    return purchases(results.profiles.to_dict("records"))


@pytest.fixture(params=[on_a_topic, in_a_file])
def read(request, tmp_path):
    return lambda values, source=SOURCE: request.param(values, source, tmp_path)


def edited(edit):
    records = [json.loads(value) for value in debezium.WITH_SCHEMA]
    for record in records:
        edit(record["payload"])
    return [json.dumps(record).encode() for record in records]


def test_updates_and_deletes_give_the_final_table_in_any_order(read):
    values = [*debezium.WITH_SCHEMA, None]
    assert read(values) == FINAL_TABLE
    assert read(random.Random(0).sample(values * 2, 22)) == FINAL_TABLE


def test_columns_need_no_prefix_and_decimals_without_a_schema_can_be_told(read):
    sets = {
        "subscriber_id": "msisdn",
        "time": "local_time",
        "kind": "'recharge'",
        "amount": "CONNECT_DECIMAL(amount, 2)",
    }
    assert read(debezium.WITHOUT_SCHEMA, {"where": "status = 'OK' AND NOT test", "set": sets}) == FINAL_TABLE


def test_changes_within_a_millisecond_keep_their_order(read):
    assert read(edited(lambda change: change.update(ts_ns=None, ts_ms=1_800_000_000_000))[::-1]) == FINAL_TABLE


def test_a_revision_of_the_sources_own_serves_too(read):
    assert read(debezium.WITH_SCHEMA[::-1], SOURCE | {"set": SETS | {"revision": "source.lsn + 0"}}) == FINAL_TABLE


@pytest.mark.parametrize("where", ["status = 'OK' AND msisdn IS NOT NULL", "op <> 'x' AND after.status = 'OK'"])
def test_an_update_without_its_old_row_still_voids_what_fails_where(read, where):
    values = edited(lambda change: change["op"] == "u" and change.update(before=None))
    assert read(values, SOURCE | {"where": where}) == FINAL_TABLE | {"905550000002": (1, 0.05)}  # its move is unseen


@pytest.mark.parametrize("old_row", [{}, {"before": None}])
def test_a_where_on_op_leaves_changes_out_and_voids_nothing(read, old_row):
    found = read(
        edited(lambda change: change.update(old_row)), SOURCE | {"where": "op IN ('c', 'r') AND status = 'OK'"}
    )
    assert found == {"905550000001": (2, 505.25), "905550000002": (2, 10.025)}


def test_a_change_that_cannot_name_its_event_is_rejected():
    row = {"subscriber_id": "a", "time": "2024-01-05", "kind": "call"}
    values = [
        {"op": "d", "before": {"id": 1}, "after": None},
        {"op": "u", "before": row, "after": row},
        {"op": "u", "before": {"id": 1, "time": "never"}, "after": row | {"id": 1}},
        {"op": "t", "source": {"ts_ms": 1}},
        {"op": "d", **row},
    ]
    decoded = decode(decoder_of({}), values)
    assert (causes_of(decoded), decoded.is_skipped.sum()) == (["no_id", "void_without_id", None, None, None], 1)
    assert not accepted(decoded).versions["void"].any()
