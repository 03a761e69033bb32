"""Quantities that carry their unit: durations become seconds, and volumes bytes."""

import polars as pl

_VOLUME = r"(?i)^(?<number>[\d.,]+) ?(?:(?<prefix>[kmgt])(?<binary>i)?)?b(?:ytes?)?$"
_PART = r"\d+(?:\.\d+)?"
_DAYS = r"(?:(?<days>\d+) ?d(?:ays?)?,? ?)?"
_DURATIONS = (
    rf"^{_DAYS}(?:(?<hours>\d+):)?(?<minutes>\d+):(?<seconds>\d\d(?:\.\d+)?)$",
    rf"(?i)^P?{_DAYS}T?(?:(?<hours>{_PART}) ?h(?:rs?|ours?)? ?)?(?:(?<minutes>{_PART}) ?m(?:in(?:ute)?s?)? ?)?"
    rf"(?:(?<seconds>{_PART}) ?s(?:ec(?:ond)?s?)?)?$",
)
_SECONDS = {"days": 86_400, "hours": 3600, "minutes": 60, "seconds": 1}


def without_units(cells: pl.Series) -> tuple[pl.Series, pl.Series]:
    """Each cell's number, and what to multiply it by.

    >>> numbers, factors = without_units(pl.Series(["1:05", "1h 2m", "12,5 kB", "7"]))
    >>> numbers.to_list(), factors.to_list()
    (['1', '1', '12,5', '7'], [65.0, 3720.0, 1000.0, 1.0])
    """
    text = pl.first()
    volume = text.str.extract_groups(_VOLUME).struct
    power = volume["prefix"].str.to_lowercase().replace_strict(list("kmgt"), [1, 2, 3, 4], default=0)
    bytes_ = pl.when(volume["binary"].is_null()).then(1000.0).otherwise(1024.0).pow(power)
    seconds = pl.coalesce(_seconds(text, pattern) for pattern in _DURATIONS)
    frame = cells.to_frame().select(
        number=pl.when(seconds.is_not_null()).then(pl.lit("1")).otherwise(pl.coalesce(volume["number"], text)),
        factor=pl.coalesce(seconds, bytes_),
    )
    return frame["number"], frame["factor"]


def _seconds(text: pl.Expr, pattern: str) -> pl.Expr:
    groups = text.str.extract_groups(pattern).struct
    parts = [groups[unit].cast(pl.Float64, strict=False) * size for unit, size in _SECONDS.items()]
    return pl.when(pl.coalesce(parts).is_not_null()).then(pl.sum_horizontal(parts))
