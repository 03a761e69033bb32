"""MIP-Max (Sağlam, Salman, Türkay and Sayın, 2004), on HiGHS.

minimise D
subject to  sum over c of x[i,c] = 1                for each point i
            D >= d(i,j) * (x[i,c] + x[j,c] - 1)     for each pair i < j and each cluster c
            x binary, D >= 0
"""

import highspy
import numpy as np

from ebbwatch.models.clustering.budget import Budget
from ebbwatch.models.clustering.diameter import finish
from ebbwatch.models.clustering.partition import Bracket, Labelling, around, measured, spread_out
from ebbwatch.models.clustering.space import Space
from ebbwatch.models.errors import InputError

MAX_CONSTRAINTS = 350_000
_TOLERANCE = 1e-9


def solve_mip(space: Space, k: int, budget: Budget) -> Labelling:
    """The optimum; or, when time runs out, the best partition so far with its lower bound."""
    require_small(space, k)
    seeds, lower = spread_out(space, k)
    best = around(space, seeds[:k], lower)
    if best.upper > 0:
        best = _optimised(space, k, best, budget)
    return finish(space, k, best)


def require_small(space: Space, k: int) -> None:
    if (constraints := len(space) * (len(space) - 1) // 2 * k) > MAX_CONSTRAINTS:
        raise InputError(
            f"--method mip needs {constraints:,} constraints for {len(space):,} distinct rows and k = {k}, "
            f"and takes up to {MAX_CONSTRAINTS:,}. Use --method diameter, which finds the same optimum."
        )


def _optimised(space: Space, k: int, known: Bracket, budget: Budget) -> Bracket:
    # The solver's tolerances are absolute, so the known diameter is the unit. No optimum joins a pair
    # beyond it, so capping those distances changes nothing and keeps one outlier from drowning the rest.
    costs = space.costs(space.everyone, space.everyone)
    distances = np.minimum(np.vectorize(space.distance)(costs) / space.distance(known.upper), 2)
    solver = _model(distances, k)
    start = np.concatenate([[1.0], np.eye(k)[known.labels].ravel()])
    solver.setSolution(len(start), np.arange(len(start), dtype=np.int32), start)
    solver.setOptionValue("time_limit", max(budget.seconds_left(), 0.0))
    solver.run()
    solution = solver.getSolution()
    if solution.value_valid:
        found = measured(space, np.reshape(solution.col_value[1:], (-1, k)).argmax(axis=1), known.lower)
        known = found if found.upper <= known.upper else known
    # The optimum is some pair's distance, so the solver's bound rounds up to the next of those.
    bound = solver.getInfo().mip_dual_bound - 10 * _TOLERANCE
    possible = costs[(distances >= bound) & (costs <= known.upper)]
    proven = solver.getModelStatus() == highspy.HighsModelStatus.kOptimal
    lower = known.upper if proven else max(known.lower, float(possible.min(initial=known.upper)))
    return Bracket(known.labels, known.upper, lower)


def _model(distances: np.ndarray, k: int) -> highspy.Highs:
    """Variable 0 is D, and the rest are x."""
    solver = highspy.Highs()
    solver.setOptionValue("output_flag", False)
    for gap in ("mip_rel_gap", "mip_abs_gap"):
        solver.setOptionValue(gap, 0.0)
    solver.setOptionValue("mip_feasibility_tolerance", _TOLERANCE)
    solver.setOptionValue("mip_heuristic_run_feasibility_jump", False)  # It overruns the time limit.

    x = 1 + np.arange(len(distances) * k).reshape(-1, k)
    solver.addVariable(lb=0, obj=1)
    solver.addBinaries(x.size)
    ones = np.ones(len(x))
    _add_rows(solver, ones, ones, x, np.ones(x.shape))

    i, j = np.triu_indices(len(x), 1)
    d = distances[i, j].repeat(k)
    variables = np.column_stack([np.zeros(len(d), int), x[i].ravel(), x[j].ravel()])
    _add_rows(solver, -d, np.full(len(d), np.inf), variables, np.column_stack([np.ones(len(d)), -d, -d]))
    return solver


def _add_rows(
    solver: highspy.Highs, low: np.ndarray, high: np.ndarray, variables: np.ndarray, factors: np.ndarray
) -> None:
    starts = np.arange(0, variables.size, variables.shape[1], dtype=np.int32)
    solver.addRows(len(low), low, high, variables.size, starts, variables.ravel().astype(np.int32), factors.ravel())
