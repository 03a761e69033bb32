"""Chooses the number of clusters, and says why."""

import math
from collections.abc import Callable
from itertools import pairwise
from typing import Any, NamedTuple

from ebbwatch.models.clustering.budget import Budget
from ebbwatch.models.clustering.diameter import bracket
from ebbwatch.models.clustering.elbow import ELBOW_KS, elbow
from ebbwatch.models.clustering.space import Space
from ebbwatch.models.clustering.starts import best_start

_WORK_PER_K = 3e9
_SHARE_OF_TIME = 0.5


class Measure(NamedTuple):
    """A width that falls as k rises. `at` gives it as `value`, with anything else worth showing."""

    name: str
    at: Callable[[Space, int, Budget], dict[str, float]]


def _diameter_at(space: Space, k: int, budget: Budget) -> dict[str, float]:
    best = bracket(space, k, budget)
    return {"value": space.distance(best.upper), "lower_bound": space.distance(best.lower)}


def _scatter_at(space: Space, k: int, budget: Budget) -> dict[str, float]:
    fit = best_start(space, k, budget)
    return {"value": math.sqrt(fit.cost / len(fit.labels))}


DIAMETER = Measure("largest diameter", _diameter_at)
SCATTER = Measure("root mean square distance to the center", _scatter_at)


def choose_k(space: Space, measure: Measure, budget: Budget) -> tuple[int, dict[str, Any]]:
    """The elbow of the measure's curve. No end of a curve is an elbow, so it runs one k further each way."""
    ks = range(ELBOW_KS[0] - 1, min(ELBOW_KS[-1] + 1, len(space)) + 1)
    if len(ks) < 3:
        return len(space), {"reason": "there are no more distinct rows than that", "curve": []}
    budget = budget.share(math.inf, _SHARE_OF_TIME)
    curve = [{"k": k, **measure.at(space, k, budget.share(_WORK_PER_K, 1 / (ks.stop - k)))} for k in ks]
    for before, point in pairwise(curve):  # A short search can end above what fewer clusters reached.
        point["value"] = min(point["value"], before["value"])
    k = elbow(ks, [point["value"] for point in curve])
    reason = f"there the {measure.name} lies farthest below the straight line from k = {ks[0]} to {ks[-1]}"
    if k not in ks[1:-1]:
        k, reason = ks[1], f"the {measure.name} has no elbow, so the fewest clusters serve"
    return k, {"reason": reason, "measure": measure.name, "curve": curve}
