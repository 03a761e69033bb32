"""A model folder: one JSON file for each service that has a risk model."""

from collections.abc import Iterable
from pathlib import Path

import orjson

from ebbwatch.models.errors import EbbwatchError, InputError
from ebbwatch.models.events.kinds import Service
from ebbwatch.models.risk.model import RiskModel
from ebbwatch.models.rules import Rules

MODEL_FILES = {service: f"risk-model-{service}.json" for service in Service}
MAX_BYTES = 5_000_000


def write_models(folder: Path, models: Iterable[RiskModel]) -> None:
    for model in models:
        (folder / MODEL_FILES[model.service]).write_bytes(orjson.dumps(model.to_dict()) + b"\n")


def read_models(folder: Path, rules: Rules) -> dict[Service, RiskModel]:
    """The folder must hold at least one model, and all that it holds must follow `rules`."""
    paths = {service: folder / name for service, name in MODEL_FILES.items() if (folder / name).is_file()}
    if not paths:
        raise InputError(f"{folder} holds no risk model. Give the folder that `train --out` wrote.")
    return {service: _read(path, service, rules) for service, path in paths.items()}


def _read(path: Path, service: Service, rules: Rules) -> RiskModel:
    try:
        if path.stat().st_size > MAX_BYTES:
            raise InputError(f"a risk model is under {MAX_BYTES:,} bytes, and this is larger. Train again.")
        model = RiskModel.from_dict(orjson.loads(path.read_bytes()))
        model.require(service, rules)
    except (OSError, orjson.JSONDecodeError) as error:
        raise InputError(f"{path}: cannot read the risk model: {error}") from None
    except EbbwatchError as error:
        raise InputError(f"{path}: {error}") from None
    return model
