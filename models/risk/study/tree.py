"""A classification tree, grown with churners oversampled and pruned by cross-validation."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn.tree import DecisionTreeClassifier

from ebbwatch.models.risk.study.confusion import confusion
from ebbwatch.models.risk.study.person_months import PersonMonths

FOLDS = 10
CHURN_SHARE = 1 / 3
MOST_ROWS = 9_000
MOST_DEPTH = 6
PRICES = np.geomspace(3e-2, 1e-4, 16)
"""What a leaf may cost, in Gini impurity: from the price that prunes most to the one that prunes least."""


@dataclass(frozen=True)
class Tree:
    grown: Any  # scikit-learn's arrays, in which a parent comes before its children
    drawn_share: float  # of churners, among the rows that it was grown on
    true_share: float

    @staticmethod
    def grow(rows: PersonMonths, wanted: np.ndarray) -> "Tree":
        drawn = oversampled(rows.churned, wanted)
        classifier = DecisionTreeClassifier(max_depth=MOST_DEPTH, min_samples_leaf=20, random_state=0)
        grown = classifier.fit(rows.values.take(drawn, axis=1).T, rows.churned[drawn]).tree_
        return Tree(grown, rows.churned[drawn].mean(), rows.churned[wanted].mean())

    @property
    def votes(self) -> np.ndarray:
        """Each node's share of churners, among the rows that it was grown on."""
        return self.grown.value[:, 0, 1]

    def corrected(self, votes: Any) -> Any:
        """Undo the oversampling, which multiplied the odds of churn by a known factor."""
        churn = votes * self.true_share / self.drawn_share
        return churn / (churn + (1 - votes) * (1 - self.true_share) / (1 - self.drawn_share))

    def grown_leaves(self, rows: PersonMonths) -> np.ndarray:
        return self.grown.apply(np.ascontiguousarray(rows.values.T))

    def pruned(self, price: float) -> np.ndarray:
        """For each node, the one that stands for it once no split is left that gains less than it costs."""
        grown = self.grown
        costs = grown.impurity * grown.n_node_samples / grown.n_node_samples[0] + price
        children = np.column_stack([grown.children_left, grown.children_right])
        parents, cut = np.flatnonzero(children[:, 0] >= 0), np.zeros(grown.node_count, bool)
        for node in parents[::-1]:
            cut[node] = costs[node] <= costs[children[node]].sum()
            costs[node] = min(costs[node], costs[children[node]].sum())
        stands_for = np.arange(grown.node_count)
        for node in parents:
            if cut[node] or stands_for[node] != node:
                stands_for[children[node]] = stands_for[node]
        return stands_for


def oversampled(churned: np.ndarray, wanted: np.ndarray) -> np.ndarray:
    """Rows drawn from those `wanted`, of which at least a third are churners, repeated where needed."""
    random = np.random.RandomState(0)
    churners, others = (random.permutation(np.flatnonzero(wanted & (churned == kind))) for kind in (True, False))
    share = max(CHURN_SHARE, len(churners) / wanted.sum())
    others = others[: max(round(MOST_ROWS * (1 - share)), 1)]
    return np.concatenate([np.resize(churners, round(len(others) * share / (1 - share))), others])


def folds_of(rows: PersonMonths) -> np.ndarray:
    """All rows of a subscriber share a fold. Churners are dealt evenly, so that no fold has them all."""
    subscribers, places = np.unique(rows.subscribers, return_inverse=True)
    folds = np.empty(len(subscribers), int)
    folds[np.argsort(np.bincount(places, rows.churned), kind="stable")] = np.arange(len(subscribers)) % FOLDS
    return folds[places]


def tree_study(train: PersonMonths, test: PersonMonths) -> dict[str, Any]:
    """Churn is called where churners are the majority of a leaf as it was grown."""
    tree, price = Tree.grow(train, np.ones(len(train), bool)), _best_price(train)
    stands_for = tree.pruned(price)
    chances = tree.corrected(tree.votes)
    reached = np.bincount(stands_for[tree.grown_leaves(train)], minlength=len(chances))

    def describe(node: int) -> dict[str, Any]:
        left, right = tree.grown.children_left[node], tree.grown.children_right[node]
        if left < 0 or stands_for[left] != left:
            churns = bool(tree.votes[node] >= 0.5)
            return {"rows": int(reached[node]), "chance": round(float(chances[node]), 4), "churns": churns}
        return {
            "feature": train.names[tree.grown.feature[node]],
            "threshold": float(f"{tree.grown.threshold[node]:.4g}"),
            "at_most": describe(left),
            "above": describe(right),
        }

    return {
        "leaves": int((reached > 0).sum()),
        "leaf_price": float(f"{price:.3g}"),
        "oversampled_share": round(float(tree.drawn_share), 4),
        "root": describe(0),
        **confusion(test, chances[stands_for[tree.grown_leaves(test)]], float(tree.corrected(0.5))),
    }


def _best_price(rows: PersonMonths) -> float:
    """The highest whose error is within one standard error of the least.

    Only a fold's training side is oversampled. Its test side is weighted to the same share instead.
    """
    folds, errors = folds_of(rows), np.zeros((FOLDS, len(PRICES)))
    for fold in range(FOLDS):
        tree, held = Tree.grow(rows, folds != fold), rows.where(folds == fold)
        weights = np.where(
            held.churned, tree.drawn_share / tree.true_share, (1 - tree.drawn_share) / (1 - tree.true_share)
        )
        leaves = tree.grown_leaves(held)
        for at, price in enumerate(PRICES):
            errors[fold, at] = np.average((tree.votes[tree.pruned(price)][leaves] - held.churned) ** 2, weights=weights)
    means = errors.mean(axis=0)
    best = means.argmin()
    return float(PRICES[np.argmax(means <= means[best] + errors[:, best].std(ddof=1) / np.sqrt(FOLDS))])
