"""A fitted risk model: plain data with a version, which scores without the libraries that fitted it."""

import hashlib
import json
from collections.abc import Iterable
from dataclasses import asdict, dataclass
from functools import cached_property
from typing import Any

import numpy as np

from ebbwatch.models.errors import InputError, require_format
from ebbwatch.models.events.kinds import Service
from ebbwatch.models.risk.features import FEATURE_NAMES, Snapshot, observe
from ebbwatch.models.risk.flags import Thresholds, current_in
from ebbwatch.models.risk.forecast import Forecaster
from ebbwatch.models.risk.hazard import Hazard, expit, logit
from ebbwatch.models.risk.periods import periods_of
from ebbwatch.models.risk.reasons import Reasons, reasons_of
from ebbwatch.models.risk.scored import NEAR, UNSCORED
from ebbwatch.models.rules import Rules
from ebbwatch.models.state.churn import NO_DAY
from ebbwatch.models.state.history import History

FORMAT = 2
"""Goes up when the layout changes, and also when a feature changes its meaning."""


@dataclass(frozen=True, eq=False)
class RiskModel:
    """`hazard` gives `risk`, and `forecaster` the other scores.

    `trial` is the design of `hazard` fitted only through the month `trial_through`. The later months tested
    it, and gave `calibration` and `evaluation`. It is kept so that a successor can be compared with it on
    months that neither has seen. A model of format 1 has no forecaster, and flags by `risk` alone.
    """

    service: Service
    rules: Rules
    trained_through: int  # the as-of day of the fit
    features: tuple[str, ...]  # what `hazard` and `trial` read
    hazard: Hazard
    calibration: tuple[float, float]  # intercept and slope, on log-odds
    forecaster: Forecaster | None
    thresholds: Thresholds
    trial: Hazard
    trial_through: int
    evaluation: dict[str, Any]

    @property
    def high_risk(self) -> float:
        return self.thresholds.risk

    @cached_property
    def version(self) -> str:
        return hashlib.sha256(json.dumps(self._content(), sort_keys=True).encode()).hexdigest()[:12]

    def score(self, history: History, rules: Rules, as_of: int) -> np.ndarray:
        """A `SCORED` record for each subscriber."""
        return self._scored(len(history), self._observe(history, rules, as_of))

    def explain(self, history: History, rules: Rules, as_of: int) -> tuple[np.ndarray, Reasons]:
        """`score`, and for each subscriber up to three signs of leaving in plain words, the strongest first."""
        everyone = list(self._observe(history, rules, as_of))
        return self._scored(len(history), everyone), reasons_of(history.service, everyone)

    def reasons(self, history: History, rules: Rules, as_of: int) -> Reasons:
        return reasons_of(history.service, self._observe(history, rules, as_of))

    def _observe(self, history: History, rules: Rules, as_of: int) -> Iterable[Snapshot]:
        self.require(history.service, rules)
        return observe(history, rules, as_of, np.arange(len(history)))

    def _scored(self, count: int, snapshots: Iterable[Snapshot]) -> np.ndarray:
        scores = np.full(count, UNSCORED)
        for seen in snapshots:
            if seen.day != NO_DAY:
                self._score_block(seen, scores[seen.rows[0] : seen.rows[-1] + 1])
        return scores

    def _score_block(self, seen: Snapshot, scores: np.ndarray) -> None:
        if len(playing := seen.in_play()):
            risk = self.hazard.risk(playing.select(self.features), periods_of(playing))
            scores["risk"][playing.rows - seen.rows[0]] = calibrated(risk, self.calibration)
        if not self.forecaster:
            scores["high_risk"], scores["near_high_risk"] = (
                scores["risk"] >= share * self.high_risk for share in (1, NEAR)
            )
            return
        risk, scores["value_90d"], scores["value_365d"] = self.forecaster.forecast(seen)
        scores["risk_90d"], scores["value_at_risk"] = risk, risk * seen["recent_spend_90"]
        scores["revenue_30d"], current = seen["spend_last_30"], current_in(seen)
        scores["high_risk"] = self.thresholds.flags(seen, risk, current)
        scores["near_high_risk"] = current & self.thresholds.reached(seen, risk, NEAR)
        scores[seen.has_ended] = UNSCORED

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
        content = {
            "format": 1,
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
        if not self.forecaster:
            return content
        return content | {
            "format": FORMAT,
            "forecaster": self.forecaster.to_dict(),
            "thresholds": asdict(self.thresholds),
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
                forecaster=Forecaster.from_dict(data["forecaster"]) if data["format"] > 1 else None,
                thresholds=Thresholds(**data.get("thresholds", {}) | {"risk": data["high_risk"]}),
                trial=Hazard.from_dict(data["trial"]),
                trial_through=data["trial_through"],
                evaluation=data["evaluation"],
            )
            intact = model.version == data["version"]
        except (KeyError, TypeError, ValueError, AttributeError):
            intact = False
        if not intact:
            raise InputError("this is not a risk model, or it has been changed since it was written. Train again.")
        if not {*model.features} <= {*FEATURE_NAMES[model.service]}:
            raise InputError("this risk model uses other features than this release has. Train again.")
        return model


def calibrated(risk: np.ndarray, calibration: tuple[float, float]) -> np.ndarray:
    intercept, slope = calibration
    return expit(intercept + slope * logit(risk)).round(6)
