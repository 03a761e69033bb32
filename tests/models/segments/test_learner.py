import itertools
import json
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pydantic import ValidationError
from river.cluster import KMeans
from scipy.spatial.distance import pdist

from ebbwatch.models.clustering.diameter import min_diameter
from ebbwatch.models.errors import EbbwatchError, NotEnoughData
from ebbwatch.models.segments import online
from ebbwatch.models.segments.learner import learn
from ebbwatch.models.segments.model import SegmentModel
from ebbwatch.models.segments.naming import FAMILIES, built_in_names, family_of
from ebbwatch.models.segments.options import SegmentOptions
from ebbwatch.models.state.lrfmp import FEATURES

FIXTURES = Path(__file__).parents[2] / "fixtures"
KINDS = np.array([[600, 20, 90, 5, 8], [120, 30, 12, 2, 14], [600, 40, 15, 2, 60], [90, 400, 6, 2, 15]])
FOUR = SegmentOptions(segments=4)
SIGNATURES = [" ".join(map("".join, zip("LRFMP", up, strict=True))) for up in itertools.product("↑↓", repeat=5)]


def base(size=1000, seed=0, noise=0.15):
    return KINDS[np.arange(size) % 4] * np.random.default_rng(seed).lognormal(0, noise, (size, 5))


def test_length_0_monetary_0_and_no_purchases_get_no_segment_but_a_missing_price_does():
    rows = np.array(
        [[0, 5, 1, 2, np.nan], [90, 5, 3, 0, 4], [np.nan, np.nan, 0, np.nan, np.nan], [90, 5, 3, np.nan, 4]]
    )
    model = learn(np.vstack([base(), rows]), None, FOUR)
    assert (model.assign(rows, np.zeros(4, np.int16)) >= 0).tolist() == [False, False, False, True]


def test_without_prices_the_other_four_values_serve():
    lrfmp = base() * [1, 1, 1, np.nan, 1]
    model = learn(lrfmp, None, FOUR)
    assert model.features == ("length", "recency", "frequency", "periodicity")
    assert np.bincount(model.assign(lrfmp)).tolist() == [250] * 4
    assert learn(base(), model, FOUR).names == model.names


def test_one_extreme_subscriber_moves_nobody_under_robust_bounds():
    lrfmp = base(60)
    extreme = np.vstack([lrfmp, [600, 20, 1e6, 1e6, 8]])
    assert (learn(extreme, None, FOUR).assign(lrfmp) == learn(lrfmp, None, FOUR).assign(lrfmp)).all()
    assert learn(extreme, None, SegmentOptions(scale="minmax")).scale.high == tuple(extreme.max(axis=0))


def test_the_order_of_subscribers_does_not_matter():
    lrfmp = base(20_000, noise=0.6)
    assert learn(lrfmp[::-1], None, FOUR).segments == learn(lrfmp, None, FOUR).segments


def test_an_unchanged_base_gives_the_same_model_back():
    model = learn(base(8000), None, FOUR)
    assert learn(base(8000, seed=1), model, FOUR) is model


def test_river_moves_the_centres_when_the_base_moves(monkeypatch):
    model = learn(base(), None, FOUR)
    learners, learn_one = set(), KMeans.learn_one
    monkeypatch.setattr(KMeans, "learn_one", lambda self, point: (learners.add(self), learn_one(self, point)))
    moved = learn(base() * [1, 1, 1, 1, 0.85], model, FOUR)
    assert (moved.version, moved.names) == (2, model.names)
    assert moved.centers.tolist() == [list(center.values()) for center in learners.pop().centers.values()]


def test_a_batch_fit_challenges_the_centres_only_after_drift(monkeypatch):
    model, fits, lloyd = learn(base(8000), None, FOUR), [], online.lloyd
    monkeypatch.setattr(online, "lloyd", lambda *given: fits.append(1) or lloyd(*given))
    learn(base(8000, seed=1), model, FOUR)
    assert not fits

    drifted = base(8000)
    drifted[::4, 4] *= np.resize([1, 1, 7], 2000)  # a new group forms, within the old bounds
    moved = learn(drifted, model, FOUR)
    assert fits and moved.scale == model.scale and moved.spread != model.spread


def test_the_id_of_a_segment_that_is_gone_is_never_used_again():
    four = learn(base(), None, FOUR)
    three = learn(base(), four, SegmentOptions(segments=3))
    assert set(three.names) < set(four.names)
    assert set(learn(base(), three, FOUR).names) == {*three.names, 4}


def test_a_subscriber_on_a_border_stays_and_a_clear_move_is_made_at_once():
    model = learn(base(), None, FOUR)
    border = model.scale.invert(model.centers[[0, 1]].mean(axis=0))
    rows = np.array([border, border, model.scale.invert(model.centers[0])])
    assert model.assign(rows, np.array([0, 1, 1], np.int16)).tolist() == [0, 1, 0]


@pytest.mark.parametrize(
    ("lrfmp", "options", "reason"),
    [
        (np.empty((0, 5)), SegmentOptions(), "there are 0"),
        (base(3), FOUR, "takes 4 subscribers"),
        (np.tile(KINDS[:1], (50, 1)).astype(float), SegmentOptions(), "have only 1"),
        (base(60, noise=0), SegmentOptions(segments=5), "have only 4"),
    ],
)
def test_too_few_or_equal_subscribers_get_a_plain_reason(lrfmp, options, reason):
    with pytest.raises(NotEnoughData, match=reason):
        learn(lrfmp, None, options)


def test_a_constant_feature_is_explained():
    model = learn(base() * [1, 1, 1, 0, 1] + [0, 0, 0, 2.99, 0], None, SegmentOptions())
    assert model.notes == ("Monetary is the same for every subscriber, so it separates nobody.",)
    assert np.isfinite(model.centers).all()


tables = st.lists(st.lists(st.integers(0, 3), min_size=5, max_size=5), max_size=40)


@settings(derandomize=True, deadline=None, max_examples=40)
@given(
    st.lists(tables, min_size=2, max_size=2),
    st.sampled_from([None, 1, 3]),
    st.sampled_from(["kmeans", "diameter"]),
)
def test_any_run_of_small_samples_gives_a_sound_model_or_a_reason(samples, k, method):
    model, options = None, SegmentOptions(segments=k, segment_method=method)
    for rows in samples:
        lrfmp = np.array(rows * 3, float).reshape(-1, 5)
        try:
            model = learn(lrfmp, model, options)
        except NotEnoughData:
            continue
        assert set(model.assign(lrfmp).tolist()) - {-1} <= set(model.names)
        assert len(set(model.names.values())) == model.k
        json.dumps(model.to_dict(), allow_nan=False)


def test_every_signature_has_one_family_and_any_k_has_distinct_names():
    for signature in SIGNATURES:
        assert sum(all(arrow in signature for arrow in family.arrows) for family in FAMILIES) == 1
    names = built_in_names(FEATURES, SIGNATURES * 2, np.zeros((64, 5)))
    assert len(set(names)) == 64
    assert [name.split(",")[0] for name in names] == [family_of(each).name for each in SIGNATURES * 2]


def test_operators_override_names_and_actions_without_moving_anyone():
    model = learn(base(), None, FOUR)
    options = SegmentOptions(
        segments=4,
        segment_names={"disloyal": "Drifters", "0": "less consuming"},
        segment_actions={"Drifters": "Call."},
    )
    renamed = learn(base(), model, options)
    assert renamed.version == 2
    assert (renamed.centers == model.centers).all()
    assert {name: renamed.actions[id_] for id_, name in renamed.names.items()}["Drifters"] == "Call."
    assert renamed.names[0] == "less consuming (0)"
    with pytest.raises(ValidationError, match="same name"):
        SegmentOptions(segment_names={"0": "A", "1": "A"})


@pytest.mark.parametrize("k", [2, 4, 6])
def test_the_diameter_method_assigns_the_optimal_partition(k):
    lrfmp, options = base(1500, noise=0.7), SegmentOptions(segments=k, segment_method="diameter")
    model = SegmentModel.from_dict(json.loads(json.dumps(learn(lrfmp, None, options).to_dict())))
    points, segments = model.points(lrfmp), model.assign(lrfmp)
    widest = max(pdist(points[segments == id_]).max() for id_ in model.names)
    assert widest == pytest.approx(min_diameter(points, k).max_diameter)
    assert learn(lrfmp, model, options) is model


@pytest.mark.parametrize("version", [1, 2])
def test_a_stored_model_of_each_format_opens_and_a_later_one_is_refused(version):
    stored = json.loads((FIXTURES / f"segment-model-{version}.json").read_text())
    model = SegmentModel.from_dict(stored)
    assert [model.names[id_] for id_ in model.assign(KINDS.astype(float))] == [
        "high consuming valuable",
        "less consuming",
        "less consuming loyal",
        "disloyal",
    ]
    with pytest.raises(EbbwatchError, match="Upgrade"):
        SegmentModel.from_dict({**stored, "format": 99})
