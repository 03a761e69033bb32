"""Turns the API's arguments into what the commands take. Every setting is a keyword, with no code of its own here."""

import os
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from datetime import date, datetime
from pathlib import Path
from typing import Any, TypeAlias, get_origin

import numpy as np
import pandas as pd
import polars as pl

from ebbwatch.models.calendar import FIRST_DAY, LAST_DAY, date_of, day_of
from ebbwatch.models.errors import InputError
from ebbwatch.streams.settings import Settings, load_settings
from ebbwatch.streams.settings.inputs import Frame, Input

PathLike: TypeAlias = str | os.PathLike[str]
Data: TypeAlias = pd.DataFrame | pl.DataFrame | PathLike
Inputs: TypeAlias = Data | Sequence[Data] | None
Day: TypeAlias = date | str


def settings_from(keywords: Mapping[str, Any]) -> Settings:
    """As for a command, keywords come before `EBBWATCH_*` variables, and those before the TOML file `config`."""
    given = {name: value for name, value in keywords.items() if value is not None}
    config = given.pop("config", None) or os.environ.get("EBBWATCH_CONFIG")
    if unknown := sorted(given.keys() - Settings.model_fields.keys()):
        raise InputError(f"{unknown[0]}: no such setting")
    options = {name: _as_option(name, value) for name, value in given.items()}
    return load_settings(Path(config) if config else None, options)


def _as_option(name: str, value: Any) -> Any:
    """A repeatable option takes one value or several, and one of `KEY=VALUE` pairs takes a dict too."""
    kind = Settings.model_fields[name].annotation
    if kind == list[str] and isinstance(value, Mapping):
        return [f"{key}={each}" for key, each in value.items()]
    if get_origin(kind) is list:
        return [_as_input(name, each) for each in listed(value)]
    return _as_input(name, value)


def _as_input(name: str, value: Any) -> Any:
    return Frame(name, value) if isinstance(value, pd.DataFrame | pl.DataFrame) else value


def table_from(table: Data | np.ndarray) -> Input:
    if isinstance(table, str | os.PathLike):
        return Path(table)
    return Frame("table", table if isinstance(table, pl.DataFrame) else pd.DataFrame(table))


def listed(value: Any) -> list[Any]:
    return list(value) if isinstance(value, list | tuple | pd.Index) else [value]


def day_from(given: Day) -> int:
    try:
        when = given if isinstance(given, date) else date.fromisoformat(given)
        day = day_of(when.date() if isinstance(when, datetime) else when)
    except (TypeError, ValueError):
        raise InputError(f"{given!r} is not a day. Give a date, or text such as '2024-12-31'.") from None
    if not FIRST_DAY <= day <= LAST_DAY:
        raise InputError(f"{date_of(day)} is not from {date_of(FIRST_DAY)} to {date_of(LAST_DAY)}")
    return day


@contextmanager
def scratch_file() -> Iterator[Path]:
    with tempfile.TemporaryDirectory(prefix="ebbwatch-") as folder:
        yield Path(folder) / "scratch"
