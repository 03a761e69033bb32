"""A discrete-time hazard model: boosted trees, a neural network, or the mean of their log-odds."""

from dataclasses import dataclass, fields
from functools import reduce
from typing import Any

import numpy as np

from ebbwatch.models.risk.forest import Forest
from ebbwatch.models.risk.network import Network
from ebbwatch.models.risk.periods import Periods, silent_throughout

_PARTS = {"boosted": Forest, "neural": Network}


@dataclass(frozen=True)
class Hazard:
    parts: dict[str, Forest | Network]

    def risk(self, values: np.ndarray, periods: Periods) -> np.ndarray:
        """Before calibration."""
        log_odds = reduce(np.add, [part.log_odds(values, periods) for part in self.parts.values()]) / len(self.parts)
        return silent_throughout(log_odds, periods.owners, values.shape[1])

    def to_dict(self) -> dict[str, Any]:
        return {name: to_lists(part) for name, part in self.parts.items()}

    @staticmethod
    def from_dict(data: dict[str, Any]) -> "Hazard":
        return Hazard({name: from_lists(_PARTS[name], data[name]) for name in sorted(data)})


def to_lists(part: Forest | Network) -> dict[str, Any]:
    return {field.name: getattr(part, field.name).tolist() for field in fields(part)}


def from_lists(kind: type, data: dict[str, Any]) -> Any:
    return kind(**{name: np.array(value) for name, value in data.items()})


def logit(chance: np.ndarray) -> np.ndarray:
    chance = np.minimum(np.maximum(chance, 1e-6), 1 - 1e-6)
    return np.log(chance / (1 - chance))


def expit(log_odds: np.ndarray) -> np.ndarray:
    return 0.5 + 0.5 * np.tanh(log_odds / 2)
