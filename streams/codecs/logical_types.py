"""Dates, times and decimals that a schema stores as integers and bytes, spelled as a file would have them."""

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import polars as pl

from ebbwatch.models.sql.decimals import decimals
from ebbwatch.models.sql.values import as_series, as_spans
from ebbwatch.streams.codecs.json_records import Scanned

_DEBEZIUM, _CONNECT = "io.debezium.", "org.apache.kafka.connect.data."
_DATES = {"date", _CONNECT + "Date", _DEBEZIUM + "time.Date"}
_DECIMALS = {"decimal", _CONNECT + "Decimal"}
_SCALED_DECIMAL = _DEBEZIUM + "data.VariableScaleDecimal"  # an object of `scale` and `value`

# Each has its ticks in a millisecond. An instant in milliseconds needs no entry: it is read as it is.
_INSTANTS = {"timestamp-micros": 10**3, "timestamp-nanos": 10**6}
_LOCAL_TIMES = {
    "local-timestamp-millis": 1,
    "local-timestamp-micros": 10**3,
    "local-timestamp-nanos": 10**6,
    _DEBEZIUM + "time.Timestamp": 1,  # a database's timestamp without a time zone
    _DEBEZIUM + "time.MicroTimestamp": 10**3,
    _DEBEZIUM + "time.NanoTimestamp": 10**6,
}
_TIMES_OF_DAY = {
    "time-millis": 1,
    "time-micros": 10**3,
    _CONNECT + "Time": 1,
    _DEBEZIUM + "time.Time": 1,
    _DEBEZIUM + "time.MicroTime": 10**3,
    _DEBEZIUM + "time.NanoTime": 10**6,
}
_KNOWN = {*_DATES, *_DECIMALS, _SCALED_DECIMAL, *_INSTANTS, *_LOCAL_TIMES, *_TIMES_OF_DAY}
_LAST_MILLISECOND = 253_402_300_799_999  # of the year 9999


class LogicalType(NamedTuple):
    name: str
    scale: str


def logical_type(name: Any, scale: Any) -> LogicalType | None:
    """None where the value is read as it is stored."""
    return LogicalType(name, str(scale or 0)) if isinstance(name, str) and name in _KNOWN else None


def read_typed(
    read: Callable[[Mapping[str, str]], Scanned], keys: Mapping[str, str], types: Mapping[str, LogicalType]
) -> Scanned:
    """`read` gives the columns as they are stored, with bytes in Base64. `types` is by key."""
    typed = {name: types[key] for name, key in keys.items() if key in types}
    wanted = dict(keys)
    for name in (name for name, found in typed.items() if found.name == _SCALED_DECIMAL):
        wanted |= {name: f"{keys[name]}.value", f"{name} scale": f"{keys[name]}.scale"}
    columns, causes = read(wanted)
    for name, found in typed.items():
        stored = as_series(columns[name])
        scales = as_series(columns.pop(f"{name} scale")) if found.name == _SCALED_DECIMAL else pl.Series([found.scale])
        columns[name] = as_spans(_spelled(stored, found.name, scales).cast(pl.String).fill_null(stored))
    return Scanned(columns, causes)


def _spelled(stored: pl.Series, name: str, scales: pl.Series) -> pl.Series:
    """Null where the value is not of that type."""
    if name in _DECIMALS or name == _SCALED_DECIMAL:
        # Connect can be told to write a number instead. Base64 of digits alone would be a large negative one.
        return decimals(stored, scales).set(stored.str.contains(r"^\d+$").fill_null(False), None)
    ticks = stored.cast(pl.Int64, strict=False)
    if name in _INSTANTS:
        return ticks // _INSTANTS[name]
    if name in _DATES:
        return ticks.clip(0, _LAST_MILLISECOND // 86_400_000).cast(pl.Date)
    milliseconds = (ticks // (_LOCAL_TIMES | _TIMES_OF_DAY)[name]).clip(0, _LAST_MILLISECOND)
    times = milliseconds.cast(pl.Datetime("ms"))
    return times if name in _LOCAL_TIMES else times.dt.time()
