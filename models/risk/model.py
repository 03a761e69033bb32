"""A fitted risk model: plain data with a version, which scores without the libraries that fitted it."""

import hashlib
import json
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl

from ebbwatch.models.errors import InputError, require_format
from ebbwatch.models.events.kinds import Service
from ebbwatch.models.risk.features import Snapshot, feature_names, in_play, observe
from ebbwatch.models.risk.hazard import Hazard, expit, logit
from ebbwatch.models.risk.periods import periods_of
from ebbwatch.models.risk.reasons import reasons_of
from ebbwatch.models.rules import Rules
from ebbwatch.models.state.churn import standing
from ebbwatch.models.state.history import History

FORMAT = 1
"""Goes up when the layout changes, and also when a feature changes its meaning."""


@dataclass(frozen=True, eq=False)
class RiskModel:
    """`hazard` serves. `trial` is the same design fitted only through the month `trial_through`.

    The later months tested the trial, and gave `calibration`, `high_risk` and `evaluation`. It is kept
    so that a successor can be compared with it on months that neither has seen.
    """

    service: Service
    rules: Rules
    trained_through: int  # the as-of day of the fit
    features: tuple[str, ...]
    hazard: Hazard
    calibration: tuple[float, float]  # intercept and slope, on log-odds
    high_risk: float
    trial: Hazard
    trial_through: int
    evaluation: dict[str, Any]

    @cached_property
    def version(self) -> str:
        return hashlib.sha256(json.dumps(self._content(), sort_keys=True).encode()).hexdigest()[:12]

    def score(self, history: History, rules: Rules, as_of: int) -> np.ndarray:
        """Each subscriber's risk; NaN unless they are active, idle or at risk."""
        self.require(history.service, rules)
        states = standing(history.months, rules, as_of)
        playing = np.flatnonzero(in_play(states["status"]))
        return self._risks(len(history), observe(history, rules, as_of, states, playing))

    def explain(self, history: History, rules: Rules, as_of: int) -> tuple[np.ndarray, pl.Series]:
        """`score`, and for each subscriber up to three signs of leaving in plain words, the strongest first."""
        self.require(history.service, rules)
        states = standing(history.months, rules, as_of)
        everyone = list(observe(history, rules, as_of, states, np.arange(len(history))))
        playing = (seen.only(in_play(states["status"][seen.rows])) for seen in everyone)
        return self._risks(len(history), playing), reasons_of(history.service, everyone)

    def _risks(self, count: int, snapshots: Iterable[Snapshot]) -> np.ndarray:
        risk = np.full(count, np.nan)
        for seen in snapshots:
            risk[seen.rows] = calibrated(self.hazard.risk(seen.values, periods_of(seen)), self.calibration)
        return risk

    def require(self, service: Service, rules: Rules) -> None:
        """Refuse another service, or other rules: they would give the numbers another meaning."""
        if service != self.service:
            raise InputError(f"this risk model is for {self.service}, not {service}. Train one for {service}.")
        for name in Rules.model_fields:
            if (mine := getattr(self.rules, name)) != (theirs := getattr(rules, name)):
                raise InputError(
                    f"the {self.service} risk model was trained with {name} = {mine}, and the rules now say "
                    f"{theirs}. Use the same rules, or train again."
                )

    def to_dict(self) -> dict[str, Any]:
        return {"version": self.version, **self._content()}

    def _content(self) -> dict[str, Any]:
        return {
            "format": FORMAT,
            "service": str(self.service),
            "rules": self.rules.model_dump(include=set(Rules.model_fields)),
            "trained_through": self.trained_through,
            "high_risk": self.high_risk,
            "calibration": list(self.calibration),
            "features": list(self.features),
            "hazard": self.hazard.to_dict(),
            "trial_through": self.trial_through,
            "trial": self.trial.to_dict(),
            "evaluation": self.evaluation,
        }

    @staticmethod
    def from_dict(data: dict[str, Any]) -> "RiskModel":
        try:
            require_format("the risk model", data["format"], FORMAT)
            model = RiskModel(
                service=Service(data["service"]),
                rules=Rules(**data["rules"]),
                trained_through=data["trained_through"],
                features=tuple(data["features"]),
                hazard=Hazard.from_dict(data["hazard"]),
                calibration=tuple(data["calibration"]),
                high_risk=data["high_risk"],
                trial=Hazard.from_dict(data["trial"]),
                trial_through=data["trial_through"],
                evaluation=data["evaluation"],
            )
            intact = model.version == data["version"]
        except (KeyError, TypeError, ValueError, AttributeError):
            intact = False
        if not intact:
            raise InputError("this is not a risk model, or it has been changed since it was written. Train again.")
        if model.features != feature_names(model.service, model.rules):
            raise InputError("this risk model uses other features than this release has. Train again.")
        return model


def calibrated(risk: np.ndarray, calibration: tuple[float, float]) -> np.ndarray:
    intercept, slope = calibration
    return expit(intercept + slope * logit(risk)).round(6)
