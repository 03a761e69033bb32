"""Settings for a child process. They go in its environment, because a command line shows in `ps`."""

import os
import sys

import orjson
from pydantic import BaseModel, SecretStr

from ebbwatch.streams.settings import Settings

PYTHON = [sys.executable, "-P"]
"""Imports what this process imports, and nothing from the working folder."""


def environment_with(settings: Settings, *groups: type[BaseModel]) -> dict[str, str]:
    """This process's environment, in which the only settings are those of `groups` that were given."""
    inherited = {name: text for name, text in os.environ.items() if not name.upper().startswith("EBBWATCH_")}
    names = settings.model_fields_set.intersection(name for group in groups for name in group.model_fields)
    given = {f"EBBWATCH_{name.upper()}": _text(getattr(settings, name)) for name in names}
    return inherited | given | {"PYTHONPATH": os.pathsep.join(sys.path), "EBBWATCH_CONFIG": os.devnull}


def _text(value: object) -> str:
    if isinstance(value, SecretStr):
        return value.get_secret_value()
    if isinstance(value, list | dict):
        return orjson.dumps(value).decode()
    return "" if value is None else str(value)
