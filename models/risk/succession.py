"""Whether a newly fitted model may replace the one that serves."""

from dataclasses import dataclass

import numpy as np

from ebbwatch.models.calendar import last_closed_month, month_name
from ebbwatch.models.risk.examples import panel
from ebbwatch.models.risk.fit import known_on, recent_sample
from ebbwatch.models.risk.model import RiskModel
from ebbwatch.models.rules import Rules
from ebbwatch.models.state.history import History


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
    test = panel(sample, rules, split, closed).decided(closed)
    if len(test) == 0:
        return untestable
    challenger, holder = (
        float(np.mean((model.trial.risk(test.values, test.periods) - test.churned()) ** 2)) for model in (new, serving)
    )
    return Verdict(
        challenger <= holder,
        f"Brier score {challenger:.4f} for {new.version} against {holder:.4f} for {serving.version}, "
        f"on {month_name(split + 1)} to {month_name(closed)}",
    )
