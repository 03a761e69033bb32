"""The usage feed as two kinds of source: nested JSON that needs a mapping, and Avro."""

import polars as pl

from benchmarks.feeds import Records, Style
from ebbwatch.models.simulation.records import with_iso_times
from tests.support.registry import avro_values

FAILED_ONE_IN = 20

NESTED_SOURCE = """
where = "result.code = 0"

[source.set]
subscriber_id = "served.msisdn"
event_id = "header.id"
time = "header.at"
kind = "CASE service.type WHEN 'VOICE' THEN 'call' WHEN 'TOPUP' THEN 'recharge' ELSE LOWER(service.type) END"
direction = "CASE WHEN service.leg = 'MT' THEN 'in' ELSE 'out' END"
quantity = "service.units"
amount = "charge.cents / 100.0"
"""

_FIELDS = {
    "subscriber_id": "string",
    "time": {"type": "long", "logicalType": "timestamp-millis"},
    "event_id": "string",
    "kind": {"type": "enum", "name": "Kind", "symbols": ["call", "sms", "data", "recharge"]},
    "direction": {"type": "enum", "name": "Direction", "symbols": ["out", "in"]},
    "quantity": "long",
    "amount": ["null", "double"],
}
AVRO_SCHEMA = {"type": "record", "name": "Usage", "fields": [{"name": n, "type": t} for n, t in _FIELDS.items()]}
"""The JVM peer has these fields in its code."""


def _nested(chunk: pl.DataFrame) -> Records:
    """Every twentieth record gets a copy that failed. That is an outgoing call, so counting it would change alerts."""
    chunk = with_iso_times(chunk).with_row_index().with_columns(code=0)
    failed = chunk.gather_every(FAILED_ONE_IN).with_columns(
        code=16, event_id="f" + pl.col("event_id"), kind=pl.lit("call"), direction=pl.lit("out")
    )
    chunk = pl.concat([chunk, failed]).sort("index", maintain_order=True)
    records = chunk.select(
        header=pl.struct(id="event_id", at="time", node=pl.lit("msc-4")),
        served=pl.struct(msisdn="subscriber_id"),
        service=pl.struct(
            type=pl.col("kind").replace({"call": "voice", "recharge": "topup"}).str.to_uppercase(),
            leg=pl.col("direction").replace({"out": "MO", "in": "MT"}),
            units="quantity",
        ),
        charge=pl.struct(cents=(pl.col("amount") * 100).round().cast(pl.Int64), currency=pl.lit("EUR")),
        result=pl.struct("code"),
    )
    return chunk["subscriber_id"].to_list(), records.write_ndjson().encode().splitlines()


def _avro(chunk: pl.DataFrame) -> Records:
    records = chunk.with_columns(pl.col("time").dt.epoch("ms")).iter_rows(named=True)
    return chunk["subscriber_id"].to_list(), avro_values(1, AVRO_SCHEMA, records)


SOURCES = (Style("nested", encode=_nested, source=NESTED_SOURCE), Style("avro", encode=_avro))
