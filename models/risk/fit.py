"""Fits the model that serves: chosen out of time, calibrated, then fitted again on every month."""

from collections.abc import Mapping, Sequence

import numpy as np

from ebbwatch.models.calendar import last_closed_month, last_day_of, month_name
from ebbwatch.models.errors import NotEnoughData
from ebbwatch.models.risk.examples import Examples, panel, scattered_looks
from ebbwatch.models.risk.hazard import Hazard
from ebbwatch.models.risk.model import RiskModel, calibrated
from ebbwatch.models.risk.sample import sample_of
from ebbwatch.models.rules import Rules
from ebbwatch.models.state.churn import NO_DAY, standing
from ebbwatch.models.state.history import History
from ebbwatch.models.state.shard import Shard

MAX_SUBSCRIBERS = 50_000
MAX_MONTHS = 36
MIN_SUBSCRIBERS, MIN_EVENTS, MIN_OF_EACH_OUTCOME = 100, 1_500, 10


def everyone_in(shards: Sequence[Shard]) -> History:
    """What to learn from: each id's present owner, and those who held it before it was recycled."""
    parts = [part for shard in shards for part in (shard.history(), shard.former_owners()) if len(part)]
    return parts[0] if len(parts) == 1 else History.join(parts or [shards[0].history()])


def fit_risk_model(history: History, rules: Rules, as_of: int) -> RiskModel:
    """Nothing after the as-of day is read. Raises `NotEnoughData` where no model could be tested."""
    history = known_on(history, as_of)
    months = _months_to_learn_from(history, rules, as_of)
    closed, split = months[-1], months[-1] - max(rules.alpha, min(len(months) // 3, rules.alpha + 4))
    sample = recent_sample(history, rules, as_of, months.start)
    test = panel(sample, rules, split, closed).decided(closed)
    _require_both_outcomes(test, split, closed)
    looks = scattered_looks(sample, rules, months)
    early = looks.exposed(split)
    if min(early.used.sum(), (~early.used).sum()) < MIN_OF_EACH_OUTCOME:
        raise NotEnoughData(f"the months through {month_name(split)} show too little of both usage and silence")

    from ebbwatch.models.risk import evaluation
    from ebbwatch.models.risk.forecast_fit import ForecastData, fit_forecast
    from ebbwatch.models.risk.learners import fit_hazard

    candidates = _candidates(fit_hazard(early))
    raw = {name: hazard.risk(test.values, test.periods) for name, hazard in candidates.items()}
    calibrations = {name: evaluation.calibration_of(risk, test) for name, risk in raw.items()}
    risks = {name: calibrated(risk, calibrations[name]) for name, risk in raw.items()}
    chosen = _choose(risks, test)
    data = ForecastData.of(sample, rules, last_day_of(months.start - 1), as_of)
    trial, final = fit_forecast(data, last_day_of(split)), fit_forecast(data, as_of)
    facts = {
        "chosen": chosen,
        "sampled": len(sample),
        "training_months": [month_name(months.start), month_name(split)],
        "test_months": [month_name(split + 1), month_name(closed)],
        "forecast": evaluation.forecast_figures(trial, data, as_of),
    }
    return RiskModel(
        service=history.service,
        rules=rules,
        trained_through=int(as_of),
        features=looks.names,
        hazard=_candidates(fit_hazard(looks.exposed(closed)))[chosen],
        calibration=_halved(*calibrations[chosen]),
        forecaster=final.forecaster,
        thresholds=final.thresholds,
        trial=candidates[chosen],
        trial_through=split,
        evaluation=facts | evaluation.figures(test, risks, chosen, trial.flags(test)),
    )


def known_on(history: History, as_of: int) -> History:
    """Copies the history only if it has later events."""
    if as_of == NO_DAY:
        raise NotEnoughData("no day has closed yet")
    return history.until(as_of) if (history.entries["day"] > as_of).any() else history


def recent_sample(history: History, rules: Rules, as_of: int, first_month: int) -> History:
    """A sample of those who can have been in play since `first_month`."""
    states = standing(history.months, rules, as_of)
    recent = states["last_month"] + rules.alpha + states["beta"] >= first_month
    return history.take(sample_of(history, rules, as_of, np.flatnonzero(recent), MAX_SUBSCRIBERS))


def _months_to_learn_from(history: History, rules: Rules, as_of: int) -> range:
    """The latest closed months. A few early subscribers do not make the history long."""
    first_months = standing(history.months, rules, as_of)["first_month"]
    first_months, events = np.sort(first_months[first_months >= 0]), int(history.entries["count"].sum())
    if len(first_months) < MIN_SUBSCRIBERS or events < MIN_EVENTS:
        raise NotEnoughData(
            f"a risk model needs {MIN_SUBSCRIBERS} subscribers with usage and {MIN_EVENTS:,} events, "
            f"and there are {len(first_months):,} with {events:,}"
        )
    first = int(first_months[MIN_SUBSCRIBERS // 5])
    closed, needed = last_closed_month(as_of), rules.alpha + 2
    months = range(max(first, closed + 1 - max(MAX_MONTHS, 3 * rules.alpha)), closed + 1)
    if len(months) < needed:
        raise NotEnoughData(
            f"a risk model needs {needed} closed months of usage with alpha {rules.alpha}, "
            f"and the history has {len(months)}"
        )
    return months


def _require_both_outcomes(test: Examples, split: int, closed: int) -> None:
    churned = test.churned()
    for did, outcome in (("churned", churned), ("went on using the service", ~churned)):
        if (count := len(np.unique(test.subscribers[outcome]))) < MIN_OF_EACH_OUTCOME:
            raise NotEnoughData(
                f"{count or 'no'} subscriber{'s' * (count != 1)} {did} from {month_name(split + 1)} to "
                f"{month_name(closed)}, and testing a risk model needs {MIN_OF_EACH_OUTCOME}"
            )


def _halved(intercept: float, slope: float) -> tuple[float, float]:
    """Half the trial's correction: the final fit has seen the test months, and learned the rest itself."""
    return round(intercept / 2, 4), round((1 + slope) / 2, 4)


def _candidates(blend: Hazard) -> dict[str, Hazard]:
    return {"blend": blend, **{name: Hazard({name: part}) for name, part in blend.parts.items()}}


def _choose(risks: Mapping[str, np.ndarray], test: Examples) -> str:
    """The lowest Brier score wins. The blend is steadier, so a part must beat it by 1%, and beyond chance."""
    errors = {name: (risk - test.churned()) ** 2 for name, risk in risks.items()}

    def assured_gain(name: str) -> float:
        gains = np.bincount(test.subscribers, 0.99 * errors["blend"] - errors[name])
        return float(gains.sum() - 2 * np.sqrt(len(gains)) * gains.std())

    best = max(risks, key=assured_gain)
    return best if assured_gain(best) > 0 else "blend"
