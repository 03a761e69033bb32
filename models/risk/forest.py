"""Gradient-boosted trees as arrays, scored without the library that grew them."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ebbwatch.models.compiled import kernel
from ebbwatch.models.risk.periods import Periods

LEAVES = 8
SPLITS = LEAVES - 1


@dataclass(frozen=True)
class Forest:
    """In a hazard model, inputs are numbered with a snapshot's features first, then a period's.

    A child below 0 is the leaf `~child`. A smaller tree is padded with splits that nothing leads to.
    """

    inputs: np.ndarray  # int[tree, split]
    thresholds: np.ndarray  # float[tree, split]
    children: np.ndarray  # int[tree, split, 2]: at or below the threshold, and above it
    leaves: np.ndarray  # float[tree, leaf]

    def log_odds(self, values: np.ndarray, periods: Periods) -> np.ndarray:
        return self.total(np.concatenate([values.take(periods.owners, axis=1), periods.values]))

    def total(self, columns: np.ndarray) -> np.ndarray:
        """The sum of the trees, for `float32[input, row]`."""
        out = np.zeros(columns.shape[1])
        _add_trees(columns, *self._compiled, np.empty(1_024, np.uint32), out)
        return out

    @cached_property
    def _compiled(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """A tree's seven answers make a number, and a table holds the leaf for each such number.

        So scoring takes no branch, and the processor compares many rows at once.
        """
        trees, answers = np.arange(len(self.leaves))[:, None], np.arange(2**SPLITS)
        node = np.zeros((len(trees), len(answers)), int)
        for _ in range(SPLITS):
            split = np.maximum(node, 0)
            node = np.where(node < 0, node, self.children[trees, split, answers >> split & 1])
        shape = (len(trees), SPLITS)
        thresholds = self.thresholds.astype(np.float32).reshape(shape)
        return self.inputs.reshape(shape), thresholds, self.leaves[trees, ~node].astype(float)


@kernel
def _add_trees(
    columns: np.ndarray,
    places: np.ndarray,
    thresholds: np.ndarray,
    table: np.ndarray,
    answers: np.ndarray,
    out: np.ndarray,
) -> None:
    for start in range(0, len(out), len(answers)):
        sums = out[start : start + len(answers)]
        for tree in range(len(table)):
            for row in range(len(sums)):
                answers[row] = 0
            for split in range(SPLITS):
                column, threshold, bit = columns[places[tree, split]][start:], thresholds[tree, split], 1 << split
                for row in range(len(sums)):
                    answers[row] |= bit if column[row] > threshold else 0
            for row in range(len(sums)):
                sums[row] += table[tree, answers[row]]
