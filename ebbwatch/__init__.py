"""A streaming retention engine for pay-TV and prepaid operators.

The names here are the public API, which docs/python.md describes. They load on first use, so that importing
the package, as every command does, costs nothing.
"""

from importlib import import_module
from typing import TYPE_CHECKING

from ebbwatch.models.errors import EbbwatchError, InputError, NotEnoughData

_MODULES = {
    "batch": ("run", "train", "cluster"),
    "engine": ("Engine", "Changes"),
    "live": ("connect", "LiveNamespace"),
    "results": ("Results", "Training", "Clustering"),
}

__all__ = [
    "Changes",
    "Clustering",
    "EbbwatchError",
    "Engine",
    "InputError",
    "LiveNamespace",
    "NotEnoughData",
    "Results",
    "Training",
    "cluster",
    "connect",
    "run",
    "train",
]

if TYPE_CHECKING:
    from ebbwatch.api.batch import cluster, run, train
    from ebbwatch.api.engine import Changes, Engine
    from ebbwatch.api.live import LiveNamespace, connect
    from ebbwatch.api.results import Clustering, Results, Training
else:

    def __getattr__(name: str) -> object:
        for module, names in _MODULES.items():
            if name in names:
                return getattr(import_module(f"ebbwatch.api.{module}"), name)
        raise AttributeError(f"module 'ebbwatch' has no attribute {name!r}")

    def __dir__() -> list[str]:
        return __all__
