"""Whether a newly fitted model may replace the one that serves."""

from dataclasses import dataclass

import numpy as np

from ebbwatch.models.calendar import last_closed_month, month_name
from ebbwatch.models.risk.examples import panel
from ebbwatch.models.risk.fit import known_on, recent_sample
from ebbwatch.models.risk.model import RiskModel
from ebbwatch.models.rules import Rules
from ebbwatch.models.state.history import History

STALE = 2
"""Thresholds are out of date once they flag this many times more, or fewer, than new ones."""


@dataclass(frozen=True)
class Verdict:
    accepted: bool
    reason: str

    def __bool__(self) -> bool:
        return self.accepted


def judge_successor(new: RiskModel, serving: RiskModel, history: History, rules: Rules, as_of: int) -> Verdict:
    """Accept `new` if its Brier score is no worse, on the same subscribers and months.

    Each model has seen its own test months, in its final fit and its calibration, and the newer has seen
    more of them. So it is their uncalibrated trials that compete, on the months after both.
    """
    for model in (new, serving):
        model.require(history.service, rules)
    split, closed = max(new.trial_through, serving.trial_through), last_closed_month(as_of)
    untestable = Verdict(False, f"no outcome is known yet after {month_name(split)}, so nothing can be compared")
    if closed <= split:
        return untestable
    sample = recent_sample(known_on(history, as_of), rules, as_of, split)
    if fault := _fault_of(serving, new, sample, rules, as_of):
        return Verdict(True, f"{serving.version} {fault}")
    test = panel(sample, rules, split, closed).decided(closed)
    if len(test) == 0:
        return untestable
    challenger, holder = (
        float(np.mean((model.trial.risk(test.select(model.features), test.periods) - test.churned()) ** 2))
        for model in (new, serving)
    )
    return Verdict(
        challenger <= holder,
        f"Brier score {challenger:.4f} for {new.version} against {holder:.4f} for {serving.version}, "
        f"on {month_name(split + 1)} to {month_name(closed)}",
    )


def _fault_of(serving: RiskModel, new: RiskModel, sample: History, rules: Rules, as_of: int) -> str | None:
    """Why the serving model must go, whatever its Brier score."""
    if new.forecaster and not serving.forecaster:
        return "gave no forecast"
    old, fresh = (int(model.score(sample, rules, as_of)["high_risk"].sum()) for model in (serving, new))
    if max(old, fresh) > STALE * min(old, fresh):
        return f"flagged {old:,} of a sample, where thresholds fitted today flag {fresh:,}"
    return None
