"""Decimals as Kafka Connect and Avro store them: a big-endian integer, here in Base64, beside a scale."""

from base64 import b64decode
from decimal import Decimal

import polars as pl

from ebbwatch.models.sql.values import side_by_side

_MOST_CHARACTERS, _MOST_SCALE = 64, 100


def decimals(encoded: pl.Series, scales: pl.Series) -> pl.Series:
    """In plain digits; null where there is no such decimal. Each distinct one is worked out once.

    >>> decimals(pl.Series(["BBo=", "/w==", "?"]), pl.Series([2])).to_list()
    ['10.50', '-0.01', None]
    """
    pairs = side_by_side([encoded.cast(pl.String).alias("value"), scales.cast(pl.Int64, strict=False).alias("scale")])
    distinct = pairs.unique()
    spelled = distinct.with_columns(digits=pl.Series([_digits(*pair) for pair in distinct.rows()], dtype=pl.String))
    return pairs.join(spelled, on=["value", "scale"], how="left", maintain_order="left")["digits"]


def _digits(encoded: str | None, scale: int | None) -> str | None:
    if not encoded or scale is None or len(encoded) > _MOST_CHARACTERS or abs(scale) > _MOST_SCALE:
        return None
    try:
        unscaled = int.from_bytes(b64decode(encoded, validate=True), signed=True)
    except ValueError:
        return None
    return f"{Decimal(f'{unscaled}e{-scale}'):f}"
