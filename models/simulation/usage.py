"""Prepaid users, from the occasional to the heavy, and their calls, messages, data and recharges."""

from typing import NamedTuple

import numpy as np
import polars as pl

from ebbwatch.models.simulation.habits import Habit
from ebbwatch.models.simulation.population import Actors, Cohort

COHORTS = (
    Cohort("heavy", 0.15, (18, 36), (-0.9, 0.1), (0.05, 4), 0.4, lost_to_drift=0.6),
    Cohort("regular", 0.35, (5, 14), (-1.2, 0.95), (0.04, 1.4), 0.3),
    Cohort("occasional", 0.25, (0.6, 3.5), (-1.2, 0.9), (0.04, 1.2), 0.3),
    Cohort("passing", 0.25, (5, 14), (-0.1, 0.98), (0.04, 0.16), 0.12),
)


class Act(NamedTuple):
    kind: str
    direction: str
    mean_quantity: float  # seconds, messages or megabytes
    unit_charge: float
    weights: tuple[float, ...]  # for each cohort, in the order above


ACTS = (
    Act("call", "out", 110, 0.002, (26, 32, 36, 28)),
    Act("call", "in", 110, 0, (7, 9, 12, 6)),
    Act("sms", "out", 1, 0.05, (12, 18, 17, 14)),
    Act("sms", "in", 1, 0, (4, 5, 7, 5)),
    Act("data", "out", 45, 0.004, (41, 24, 8, 33)),
    Act("recharge", "out", 1, 5, (1, 5, 15, 9)),
    Act("recharge", "out", 1, 10, (3, 6, 5, 4)),
    Act("recharge", "out", 1, 20, (6, 1, 0, 1)),
)

_act = Habit(list(zip(*(act.weights for act in ACTS), strict=True)))
_HEAVY = 0


def details(actors: Actors, random: np.random.Generator) -> dict[str, pl.Series]:
    """Under drift, everyone leans to data and larger recharges, as heavy users do."""
    count = len(actors.cohort)
    acts = _act.choose(np.where(random.random(count) < actors.drift, _HEAVY, actors.cohort), random)
    kinds, directions, means, charges, _ = zip(*ACTS, strict=True)
    quantity = 1 + (random.standard_exponential(count) * (np.array(means)[acts] - 1)).astype(np.int64)
    return {
        "kind": pl.Series(kinds).gather(acts),
        "direction": pl.Series(directions).gather(acts),
        "quantity": pl.Series(quantity),
        "amount": pl.Series((quantity * np.array(charges)[acts]).round(2)),
    }
