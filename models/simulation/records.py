"""Simulated frames in the forms that files and topics carry."""

import functools

import numpy as np
import polars as pl

from ebbwatch.models.calendar import SECONDS_A_DAY
from ebbwatch.models.simulation.accounts import ATTRIBUTES


def with_iso_times(frame: pl.DataFrame) -> pl.DataFrame:
    """Times as `2024-05-01T20:15:00Z`. Looking up the date and the clock is far quicker than formatting."""
    days, seconds = np.divmod(frame["time"].dt.epoch("s").to_numpy(), SECONDS_A_DAY)
    distinct, index = np.unique(days, return_inverse=True)
    dates = pl.Series(distinct).cast(pl.Date).cast(pl.String)
    return frame.with_columns(time=dates.gather(index) + _clock_texts().gather(seconds))


def csv_rows(frame: pl.DataFrame) -> pl.DataFrame:
    return with_iso_times(frame).with_columns(pl.col(pl.List(pl.String)).list.join("|"))


def json_fields(frame: pl.DataFrame) -> pl.DataFrame:
    """As on a topic, where an account's attributes are one object."""
    if "status" in frame.columns:
        frame = frame.select(pl.exclude(*ATTRIBUTES), attributes=pl.struct(*ATTRIBUTES))
    return with_iso_times(frame)


def json_values(frame: pl.DataFrame) -> list[bytes]:
    """Each event or account record as the value of a Kafka record."""
    return json_fields(frame).write_ndjson().encode().splitlines()


@functools.cache
def _clock_texts() -> pl.Series:
    return pl.Series(np.arange(SECONDS_A_DAY) * 10**9).cast(pl.Time).dt.to_string("T%H:%M:%SZ")
