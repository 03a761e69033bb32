import itertools

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from pysat.solvers import Glucose4
from scipy.spatial.distance import cdist
from sklearn import datasets
from sklearn.metrics import adjusted_rand_score

from ebbwatch.models.clustering import pairs, search
from ebbwatch.models.clustering.budget import Budget, Exhausted
from ebbwatch.models.clustering.coloring import Coloring
from ebbwatch.models.clustering.diameter import min_diameter, solve
from ebbwatch.models.clustering.mip import solve_mip
from ebbwatch.models.clustering.polish import polish
from ebbwatch.models.clustering.space import Euclidean, Gower
from ebbwatch.models.clustering.starts import agreement, solve_kmeans
from ebbwatch.models.errors import InputError

CATEGORICAL = np.array([False, False, True, True])
BUNDLED = [("iris", 3, 2.584570), ("wine", 3, 458.133209), ("breast_cancer", 2, 2377.956116)]


def gower_distances(rows):
    gaps = np.abs(rows[:, None] - rows)
    gaps[..., CATEGORICAL] = np.sign(gaps[..., CATEGORICAL])
    return np.nansum(gaps, axis=2) / np.isfinite(gaps).sum(axis=2).clip(min=1)


def mixed_rows(count, seed):
    random = np.random.default_rng(seed)
    rows = np.column_stack([random.integers(0, 21, (count, 2)) / 20, random.integers(0, 3, (count, 2))])
    return np.where(random.random(rows.shape) < 0.1, np.nan, rows)


def euclidean_case(rows):
    return Euclidean(rows), cdist(rows, rows)


def gower_case(rows):
    return Gower(rows, CATEGORICAL), gower_distances(rows)


def diameter(distances, labels):
    return distances[labels[:, None] == labels].max()


def brute_force(distances, k):
    labelings = np.array(list(itertools.product(range(k), repeat=len(distances))))
    return np.where(labelings[:, :, None] == labelings[:, None], distances, 0).max(axis=(1, 2)).min()


def countdown(readings):
    """A clock that advances each time it is read."""
    left = itertools.count(readings, -1)
    return Budget(seconds_left=lambda: next(left))


shapes = st.tuples(st.integers(1, 8), st.integers(1, 3))
small_cases = st.one_of(
    arrays(float, shapes, elements=st.integers(0, 4), fill=st.nothing()).map(euclidean_case),
    arrays(float, shapes, elements=st.floats(-1e6, 1e6, width=32), fill=st.nothing()).map(euclidean_case),
    st.builds(mixed_rows, st.integers(1, 8), st.integers(0, 10_000)).map(gower_case),
)
larger_cases = [
    euclidean_case(np.random.default_rng(0).random((700, 3))),
    euclidean_case(np.random.default_rng(1).integers(0, 5, (700, 4)).astype(float)),
    euclidean_case(np.random.default_rng(2).normal(size=(700, 6)) + np.arange(700)[:, None] % 2 * 1e9),
    gower_case(mixed_rows(700, 3)),
]


@pytest.mark.parametrize("method", [solve, solve_mip])
@settings(derandomize=True, deadline=None, max_examples=150)
@given(small_cases, st.integers(1, 4))
def test_exact_methods_agree_with_brute_force(method, case, k):
    space, distances = case
    found = method(space, k, Budget())
    assert found.optimal and found.lower_bound == found.max_diameter
    assert found.max_diameter == pytest.approx(brute_force(distances, k), rel=1e-8)
    assert found.max_diameter == pytest.approx(diameter(distances, found.labels), rel=1e-12)
    assert set(found.labels) == set(range(min(k, len(space))))


@settings(derandomize=True, deadline=None, max_examples=60)
@given(small_cases, st.integers(1, 4))
def test_kmeans_reports_its_true_diameter_and_a_valid_bound(case, k):
    space, distances = case
    found = solve_kmeans(space, k, Budget())
    assert found.max_diameter == pytest.approx(diameter(distances, found.labels))
    assert found.lower_bound <= brute_force(distances, k) * (1 + 1e-12)


@pytest.mark.parametrize("seed", range(6))
def test_the_two_exact_methods_agree_beyond_the_reach_of_brute_force(seed):
    space = Gower(mixed_rows(24, seed), CATEGORICAL) if seed % 2 else Euclidean(np.nan_to_num(mixed_rows(24, seed)))
    assert solve(space, 4, Budget()).max_diameter == pytest.approx(solve_mip(space, 4, Budget()).max_diameter)


@pytest.mark.parametrize(("name", "k", "optimum"), BUNDLED)
def test_the_known_optima_are_proven(name, k, optimum):
    found = min_diameter(getattr(datasets, f"load_{name}")().data, k)
    assert found.optimal and found.max_diameter == pytest.approx(optimum, abs=1e-6)


def test_the_model_as_published_proves_the_optimum_of_iris():
    found = solve_mip(Euclidean(datasets.load_iris().data), 3, Budget())
    assert found.optimal and found.max_diameter == pytest.approx(2.584570, abs=1e-6)


@pytest.mark.parametrize("case", larger_cases)
def test_sampling_and_pruning_do_not_change_the_optimum(case, monkeypatch):
    space, distances = case
    plain = solve(space, 3, Budget())
    monkeypatch.setattr(pairs, "_BLOCK_WORK", 2000)
    monkeypatch.setattr(search, "_FIRST_POOL", 10)
    monkeypatch.setattr(search, "_POOL_GROWTH", 5)
    monkeypatch.setattr(search, "_FIRST_ROUND_WORK", 1e6)
    pruned = solve(space, 3, Budget())
    assert plain.optimal and pruned.optimal
    assert plain.max_diameter == pruned.max_diameter == pytest.approx(diameter(distances, pruned.labels))


@pytest.mark.parametrize("case", larger_cases)
def test_pruned_searches_find_what_comparing_every_pair_finds(case, monkeypatch):
    monkeypatch.setattr(pairs, "_BLOCK_WORK", 500)
    monkeypatch.setattr(pairs, "_SWEEPS", 0)
    space, _ = case
    for some, others in [(space.everyone[:90], space.everyone[90:]), (space.everyone[::2],) * 2]:
        reach = space.costs(some, others).max(axis=1)
        limit = np.sort(reach)[len(reach) // 2]
        assert (pairs.too_far(space, some, others, limit, Budget()) == (reach > limit)).all()
        *_, widest = pairs.ever_wider(space, some, 0.0, Budget())
        assert widest.cost == space.costs(some, some).max()


@pytest.mark.parametrize("readings", [0, 5, 50, 500])
@pytest.mark.parametrize("case", larger_cases[::3])
def test_a_search_cut_short_gives_a_true_diameter_and_a_true_bound(case, readings):
    space, distances = case
    optimum = solve(space, 4, Budget()).max_diameter
    found = solve(space, 4, countdown(readings))
    assert found.lower_bound <= optimum <= found.max_diameter
    assert found.max_diameter == pytest.approx(diameter(distances, found.labels))
    assert found.optimal == (found.lower_bound == found.max_diameter)


def test_the_model_without_time_gives_a_true_diameter_and_a_true_bound():
    space, distances = euclidean_case(datasets.load_iris().data)
    found = solve_mip(space, 3, countdown(0))
    assert not found.optimal and 0 < found.lower_bound <= 2.584570 <= found.max_diameter
    assert found.max_diameter == pytest.approx(diameter(distances, found.labels))


def plainly_colorable(far, k):
    variables = 1 + np.arange(len(far) * k).reshape(-1, k)
    edges = -variables[np.argwhere(far)].transpose(0, 2, 1).reshape(-1, 2)
    return Glucose4(bootstrap_with=[*variables.tolist(), *edges.tolist()]).solve()


@settings(derandomize=True, deadline=None, max_examples=100)
@given(st.integers(0, 10_000), st.integers(2, 5), st.floats(0.4, 0.95))
def test_reductions_never_change_whether_a_growing_graph_can_be_colored(seed, k, quantile):
    _, distances = euclidean_case(np.random.default_rng(seed).random((45, 4)))
    coloring = Coloring(k, np.quantile(distances, quantile))
    for size in range(5, 46, 5):
        known = distances[:size, :size]
        colors = coloring.solve(known, Budget())
        assert (colors is not None) == plainly_colorable(known > coloring.limit, k)
        if colors is None:
            break
        assert diameter(known, colors) <= coloring.limit and set(colors) <= set(range(k))


def test_a_hard_formula_does_not_outlast_its_budget():
    upper = np.triu(np.random.default_rng(0).random((120, 120)), 1)
    with pytest.raises(Exhausted):
        Coloring(k=13, limit=0.5).solve(upper + upper.T, countdown(200))


def test_the_answer_does_not_depend_on_row_order():
    points = np.random.default_rng(0).integers(0, 30, (3000, 3)).astype(float)
    order = np.random.default_rng(1).permutation(len(points))
    assert (min_diameter(points, 4).labels[order] == min_diameter(points[order], 4).labels).all()


def test_points_that_could_be_anywhere_join_the_nearest_mean():
    labels = np.array([0, 0, 1, 1, 1, 0, 1])
    polish(Euclidean(np.array([[0.0], [1], [2], [7], [8], [9], [10]])), labels, 9**2, Budget())
    assert labels.tolist() == [0, 0, 0, 1, 1, 1, 1]


def test_a_point_stays_where_joining_the_nearest_mean_would_widen_it():
    labels = np.array([0, 0, 0, 0, 1, 1, 1])
    polish(Euclidean(np.array([[0.0], [3.8], [3.9], [4], [4.5], [8.4], [8.5]])), labels, 4**2, Budget())
    assert labels.tolist() == [0, 0, 0, 0, 1, 1, 1]


def test_agreement_is_the_adjusted_rand_index():
    first, second, weights = np.random.default_rng(0).integers(1, 4, (3, 50))
    expected = adjusted_rand_score(first.repeat(weights), second.repeat(weights))
    assert agreement(first, second, weights) == pytest.approx(expected)


def test_the_model_refuses_a_large_table_and_names_the_other_method():
    with pytest.raises(InputError, match="--method diameter"):
        solve_mip(Euclidean(np.arange(1000.0)[:, None]), 2, Budget())


def test_a_table_whose_diameter_cannot_be_measured_is_refused(monkeypatch):
    monkeypatch.setattr("ebbwatch.models.clustering.partition.MAX_MEASURING_WORK", 1e6)
    rows = np.random.default_rng(0).random((60_000, 20))
    with pytest.raises(InputError, match="too many far pairs"):
        solve(Gower(rows, np.zeros(20, bool)), 2, Budget(0))
