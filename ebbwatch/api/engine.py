"""The workers' engine, with no broker and a clock that the caller moves."""

from dataclasses import dataclass
from datetime import date
from pathlib import Path
from typing import Any, Literal

import pandas as pd
import polars as pl

from ebbwatch.api.arguments import Day, Inputs, PathLike, day_from, scratch_file, settings_from
from ebbwatch.api.results import output_frame, rejected_rows, to_pandas
from ebbwatch.models.calendar import LAST_DAY, date_of, start_of
from ebbwatch.models.engine import engine
from ebbwatch.models.errors import InputError
from ebbwatch.models.events.kinds import INPUT_NAMES, Service
from ebbwatch.models.state.churn import NO_DAY
from ebbwatch.models.state.shard import Shard
from ebbwatch.streams.inputs import open_inputs
from ebbwatch.streams.results.model_folder import read_models
from ebbwatch.streams.settings import Settings
from ebbwatch.streams.settings.inputs import Input

_NO_INPUTS: dict[str, Any] = {
    name: [] for name, field in Settings.model_fields.items() if name == "source" or field.annotation == list[Input]
}
"""Keeps out the files that `ebbwatch.toml` may name."""


@dataclass(frozen=True)
class Changes:
    """What one step of an `Engine` sent, in order. `alerts` holds retractions too."""

    alerts: pd.DataFrame
    risk_alerts: pd.DataFrame
    rejected: pd.DataFrame


class Engine:
    """One service's subscribers. Nobody is judged until `close` is called, and a late event retracts alerts."""

    def __init__(self, service: Literal["vod", "prepaid"], *, model: PathLike | None = None, **settings: Any) -> None:
        """`model` is a folder that `train` saved; without it there is no risk. Any setting is a keyword."""
        if service not in list(Service):
            raise InputError(f"a service is vod or prepaid, not {service!r}")
        self._service, self._keywords = Service(service), settings
        rules = settings_from(settings).rules
        self._engine = engine.Engine(Shard(self._service, rules))
        if model:
            if not (found := read_models(Path(model), rules).get(self._service)):
                raise InputError(f"{model} holds no risk model for {service}")
            self._engine.use_risk(found)

    @property
    def as_of(self) -> date | None:
        """The last closed day."""
        day = self._engine.shard.as_of
        return None if day == NO_DAY else date_of(day)

    @property
    def profiles(self) -> pd.DataFrame:
        return to_pandas(self._engine.profiles())

    def add(self, events: Inputs = None, **settings: Any) -> Changes:
        """Count events of any date. Other inputs, such as `accounts`, are keywords. Refused input changes nothing."""
        given = {INPUT_NAMES[self._service]: events, **settings}
        given = {name: value for name, value in given.items() if value is not None and not _has_no_rows(value)}
        merged, zone = settings_from(self._keywords | _NO_INPUTS | given), self._engine.shard.rules.timezone
        with scratch_file() as rejected:
            with open_inputs(merged, zone, rejected, now=start_of(LAST_DAY, zone)) as readers:
                batches = list(readers.events(self._service))
            for batch in batches:
                self._engine.add(batch, today=0)
            self._engine.rescore()
            return self._changes(rejected.read_bytes())

    def close(self, day: Day) -> Changes:
        """Take every day through `day` as complete. A day that is closed already changes nothing."""
        self._engine.close(day_from(day))
        return self._changes(b"")

    def _changes(self, rejected: bytes) -> Changes:
        outputs = self._engine.take_outputs()
        alerts, risk_alerts = (output_frame(outputs, field) for field in ("churn_alerts", "risk_alerts"))
        return Changes(alerts, risk_alerts, rejected_rows(rejected))


def _has_no_rows(value: object) -> bool:
    return isinstance(value, pd.DataFrame | pl.DataFrame) and len(value) == 0
