"""Settings come from options, `EBBWATCH_*` variables and a TOML file, in that order."""

import os
import tomllib
from pathlib import Path
from typing import Any

from pydantic import ValidationError
from pydantic_settings import BaseSettings, EnvSettingsSource, SettingsConfigDict, SettingsError

from ebbwatch.models.errors import InputError
from ebbwatch.models.genres.options import GenreOptions
from ebbwatch.models.rules import Rules
from ebbwatch.models.segments.options import SegmentOptions
from ebbwatch.models.triggers.options import TriggerOptions
from ebbwatch.streams.settings.delivery import DeliveryGroupOptions, DeliveryOptions
from ebbwatch.streams.settings.inputs import InputOptions
from ebbwatch.streams.settings.kafka import KafkaOptions, TopicOptions
from ebbwatch.streams.settings.registry import RegistryOptions
from ebbwatch.streams.settings.serving import RedisOptions, WebOptions
from ebbwatch.streams.settings.worker import LogOptions, WorkerOptions

DEFAULT_FILE = Path("ebbwatch.toml")


class Settings(
    BaseSettings,
    Rules,
    SegmentOptions,
    GenreOptions,
    TriggerOptions,
    InputOptions,
    KafkaOptions,
    TopicOptions,
    RegistryOptions,
    WorkerOptions,
    RedisOptions,
    WebOptions,
    DeliveryOptions,
    DeliveryGroupOptions,
    LogOptions,
):
    model_config = SettingsConfigDict(env_prefix="EBBWATCH_", env_ignore_empty=True, extra="forbid")

    @classmethod
    def settings_customise_sources(cls, *_: Any, init_settings: Any, **__: Any) -> tuple[Any, ...]:  # type: ignore[override]
        """`load_settings` reads the variables itself, and each reading takes milliseconds."""
        return (init_settings,)

    @property
    def rules(self) -> Rules:
        return Rules(**{name: getattr(self, name) for name in Rules.model_fields})


def load_settings(config: Path | None, options: dict[str, Any]) -> Settings:
    path = config or DEFAULT_FILE
    from_file = _read(path) if config or path.exists() else {}
    try:
        has_variables = any(name.upper().startswith("EBBWATCH_") for name in os.environ)
        from_environment = EnvSettingsSource(Settings)() if has_variables else {}
        return Settings(**{**from_file, **from_environment, **options})
    except SettingsError as error:
        raise InputError(f"{error}: an EBBWATCH_ variable that holds a list or table must be JSON") from None
    except ValidationError as error:
        problem = error.errors()[0]
        name = str(problem["loc"][0]) if problem["loc"] else "settings"
        if name in options:
            place = "--" + name.replace("_", "-")
        elif name in from_environment:
            place = f"EBBWATCH_{name.upper()}"
        else:
            place = f"{path}: {'.'.join(map(str, problem['loc']))}"
        cause = "no such setting" if problem["type"] == "extra_forbidden" else problem["msg"]
        raise InputError(f"{place}: {cause.removeprefix('Value error, ')}") from None


def _read(path: Path) -> dict[str, Any]:
    """Unknown names are refused here, since pydantic-settings would obey some, such as `_env_file`."""
    try:
        values = tomllib.loads(path.read_text("utf-8-sig"))
    except (OSError, ValueError, RecursionError) as error:
        raise InputError(f"cannot read the settings in {path}: {error}") from None
    if unknown := [name for name in values if name.lower() not in Settings.model_fields]:
        raise InputError(f"{path}: {unknown[0]}: no such setting")
    return values
