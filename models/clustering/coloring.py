"""Decides whether a few points split into k clusters with no pair beyond a limit.

They do exactly when the graph of the pairs beyond the limit can be colored with k colors.
"""

import numpy as np

from ebbwatch.models.clustering.budget import Budget, Exhausted

_MAX_CLAUSES = 10_000_000
_PROPAGATIONS_PER_SLICE = 200_000
_PROPAGATION_WORK = 300
_CLAUSE_WORK = 600
_VERTEX_WORK = 8_000
_CLIQUE_STARTS = 4


class Coloring:
    """One SAT solver for one limit. It keeps what it has learnt while points are added.

    >>> line = np.array([0.0, 1, 5, 6])
    >>> costs = abs(line[:, None] - line)
    >>> colors = Coloring(k=2, limit=1).solve(costs, Budget())
    >>> bool(colors[0] == colors[1] != colors[2] == colors[3]), Coloring(2, 0.9).solve(costs, Budget())
    (True, None)
    """

    def __init__(self, k: int, limit: float) -> None:
        from pysat.solvers import Minisat22

        self.k = k
        self.limit = limit
        self._solver = Minisat22()
        self._loaded: list[int] = []

    def solve(self, costs: np.ndarray, budget: Budget) -> np.ndarray | None:
        """A color for each point, or None if there is proof of none. `costs` may grow between calls."""
        budget.spend(len(costs) * _VERTEX_WORK + 4 * costs.size)
        far = costs > self.limit
        core, peeled = _peel(far, self.k, budget)
        colors = np.full(len(costs), -1)
        if len(core):
            if not self._loaded and not self._pin_clique(far, core, budget):
                return None
            for vertex in np.setdiff1d(core, self._loaded).tolist():
                self._load(vertex, far, budget)
            if not self._satisfiable(budget):
                return None
            model = np.reshape(self._solver.get_model(), (-1, self.k))
            colors[self._loaded] = (model > 0).argmax(axis=1)
            colors[peeled] = -1
        _settle(costs, colors, [*peeled[::-1], *core], self.k)
        return colors

    def _pin_clique(self, far: np.ndarray, core: np.ndarray, budget: Budget) -> bool:
        """Points that are all far apart can take the first colors, which spares trying every renaming."""
        graph = far[np.ix_(core, core)]
        starts = np.argsort(-graph.sum(axis=1), kind="stable")[:_CLIQUE_STARTS]
        clique = max((_greedy_clique(graph, start, budget) for start in starts), key=len)
        if len(clique) > self.k:
            return False
        for color, vertex in enumerate(core[clique].tolist()):
            self._solver.add_clause([self._load(vertex, far, budget) + color])
        return True

    def _load(self, vertex: int, far: np.ndarray, budget: Budget) -> int:
        """Gives the vertex a variable for each color, and returns the first."""
        neighbors = np.flatnonzero(far[vertex, self._loaded])
        budget.spend(_VERTEX_WORK + len(neighbors) * self.k * _CLAUSE_WORK)
        if self._solver.nof_clauses() > _MAX_CLAUSES:
            raise Exhausted
        first = len(self._loaded) * self.k + 1
        self._solver.add_clause(range(first, first + self.k))
        for color in range(self.k):
            for theirs in (neighbors * self.k + 1 + color).tolist():
                self._solver.add_clause((-first - color, -theirs))
        self._loaded.append(vertex)
        return first

    def _satisfiable(self, budget: Budget) -> bool:
        """Runs in short slices, so that a hard formula cannot outlast the budget."""
        while True:
            before = self._solver.accum_stats()["propagations"]
            self._solver.prop_budget(_PROPAGATIONS_PER_SLICE)
            if (answer := self._solver.solve_limited()) is not None:
                return bool(answer)
            budget.spend((self._solver.accum_stats()["propagations"] - before) * _PROPAGATION_WORK)


def _peel(far: np.ndarray, k: int, budget: Budget) -> tuple[np.ndarray, list[int]]:
    """Sets aside, in turn, vertices for which a color is always left; returns the rest, and those."""
    core, graph = np.arange(len(far)), far
    peeled: list[int] = []
    while len(core):
        budget.spend(_VERTEX_WORK + 10 * graph.size + len(core) ** 3 / 50)
        easy = graph.sum(axis=1) < k
        if not easy.any():
            easy = _dominated(graph)
        if not easy.any():
            break
        peeled += core[easy].tolist()
        core, graph = core[~easy], graph[~easy][:, ~easy]
    return core, peeled


def _dominated(graph: np.ndarray) -> np.ndarray:
    """Vertices whose neighbors all neighbor one other vertex, whose color they can therefore take."""
    edges = graph.astype(np.float32)
    covered = edges @ edges == edges.sum(axis=1)[:, None]
    return (covered & ~np.triu(covered.T)).any(axis=1)  # Of vertices with equal neighbors, the first stays.


def _greedy_clique(graph: np.ndarray, start: int, budget: Budget) -> list[int]:
    clique, candidates = [start], np.flatnonzero(graph[start])
    while len(candidates):
        budget.spend(_VERTEX_WORK + 4 * len(candidates) ** 2)
        clique.append(candidates[graph[np.ix_(candidates, candidates)].sum(axis=1).argmax()])
        candidates = candidates[graph[clique[-1], candidates]]
    return clique


def _settle(costs: np.ndarray, colors: np.ndarray, order: list[int], k: int) -> None:
    """Gives each vertex in turn the color whose farthest holder is nearest, so clusters are compact."""
    for vertex in order:
        reach = np.zeros(k + 1)  # The last place collects the vertices that have no color yet.
        np.maximum.at(reach, colors, costs[vertex])
        colors[vertex] = reach[:k].argmin()
