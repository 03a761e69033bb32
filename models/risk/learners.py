"""Fits trees and networks. Each uses one thread and fixed seeds, so a fit can be repeated exactly."""

import warnings
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import lightgbm
import numpy as np
from sklearn.exceptions import ConvergenceWarning
from sklearn.neural_network import MLPClassifier
from threadpoolctl import threadpool_limits

from ebbwatch.models.risk.examples import Examples
from ebbwatch.models.risk.forest import LEAVES, SPLITS, Forest
from ebbwatch.models.risk.hazard import Hazard
from ebbwatch.models.risk.network import Network, scaling_of, standardised
from ebbwatch.models.risk.periods import PERIOD_FEATURES

_TREES = 150, 0.1
_NETWORKS, _UNITS, _STEPS, _BATCH = 2, 16, 1_800, 512

_RAISE_USAGE = ("days_used", "months_used", "recent_days_used", "uses", "recent_uses", "period_days")
_LOWER_USAGE = ("days_since_use", "days_ahead", "days_silent")


def fit_hazard(examples: Examples) -> Hazard:
    """The blend of both. The trees grow in a second thread meanwhile."""
    columns = np.vstack([examples.values.take(examples.periods.owners, axis=1), examples.periods.values])
    directions = [name.startswith(_RAISE_USAGE) - (name in _LOWER_USAGE) for name in examples.names + PERIOD_FEATURES]
    with ThreadPoolExecutor(1) as background, threadpool_limits(1, "blas"):
        forest = background.submit(fit_forest, "binary", _TREES, columns, directions, label=examples.used)
        network = _fit_network(columns, examples.used)
    return Hazard({"boosted": forest.result(), "neural": network})


def fit_forest(
    objective: str, size: tuple[int, float], columns: np.ndarray, directions: list[int], **targets: Any
) -> Forest:
    """Small trees with random thresholds, monotone in each input whose direction is 1 or -1.

    `size` is the number of trees and the learning rate. `targets` are LightGBM's `label`, `weight` and `init_score`.
    """
    trees, learning_rate = size
    settings = {
        "objective": objective,
        "num_leaves": LEAVES,
        "learning_rate": learning_rate,
        "extra_trees": True,
        "feature_fraction": 0.4,
        "min_data_in_leaf": int(np.clip(columns.shape[1] // 50, 10, 100)),
        "lambda_l2": 20,
        "max_bin": 63,
        "use_missing": False,
        "monotone_constraints": directions,
        "deterministic": True,
        "force_col_wise": True,
        "num_threads": 1,
        "verbose": -1,
    }
    return forest_of(lightgbm.train(settings, lightgbm.Dataset(columns.T, **targets), trees))


def forest_of(booster: lightgbm.Booster) -> Forest:
    trees = booster.dump_model()["tree_info"]
    shape = (len(trees), SPLITS)
    forest = Forest(np.zeros(shape, int), np.zeros(shape), np.full((*shape, 2), ~0), np.zeros((len(trees), LEAVES)))

    def copy(tree: int, node: dict[str, Any]) -> int:
        if "leaf_value" in node:
            leaf = int(node.get("leaf_index", 0))
            forest.leaves[tree, leaf] = round(node["leaf_value"], 6)
            return ~leaf
        split = int(node["split_index"])
        forest.inputs[tree, split], forest.thresholds[tree, split] = node["split_feature"], node["threshold"]
        forest.children[tree, split] = copy(tree, node["left_child"]), copy(tree, node["right_child"])
        return split

    for index, tree in enumerate(trees):
        copy(index, tree["tree_structure"])
    return forest


def _fit_network(columns: np.ndarray, used: np.ndarray) -> Network:
    """Several small networks from different starts, laid side by side as one."""
    centers, scales = scaling_of(columns)
    inputs = np.ascontiguousarray(standardised(columns, centers, scales).T)
    fitted = [_fit_one_network(inputs, used, seed) for seed in range(_NETWORKS)]
    arrays = (
        np.hstack([one.coefs_[0] for one in fitted]),
        np.hstack([one.intercepts_[0] for one in fitted]),
        np.hstack([one.coefs_[1][:, 0] for one in fitted]) / _NETWORKS,
        np.mean([one.intercepts_[1] for one in fitted], axis=0),
    )
    return Network(centers, scales, *(array.astype(float).round(6) for array in arrays))


def _fit_one_network(inputs: np.ndarray, used: np.ndarray, seed: int) -> MLPClassifier:
    """It takes a fixed number of steps, and the less data there is, the more its weights are shrunk."""
    batch = min(_BATCH, len(used))
    network = MLPClassifier(
        (_UNITS,),
        alpha=0.3 * batch / np.sqrt(len(used)),
        batch_size=batch,
        learning_rate_init=0.003,
        max_iter=int(np.clip(_STEPS * batch // len(used), 4, 200)),
        random_state=seed,
    )
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", ConvergenceWarning)
        warnings.filterwarnings("error", "Training interrupted")
        try:
            return network.fit(inputs, used)
        except UserWarning:  # scikit-learn turns Ctrl-C into a warning, and carries on
            raise KeyboardInterrupt from None
