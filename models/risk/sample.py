"""Choosing subscribers to learn from, in a way that does not depend on the order they come in."""

import numpy as np

from ebbwatch.models.calendar import MONTH_OF_DAY
from ebbwatch.models.compiled import kernel
from ebbwatch.models.risk.features import observe
from ebbwatch.models.rules import Rules
from ebbwatch.models.state.history import History


def sample_of(history: History, rules: Rules, as_of: int, rows: np.ndarray, size: int) -> np.ndarray:
    """Up to `size` of `rows`, in a random order that follows from their behaviour alone.

    Histories hold no ids, so subscribers are first sorted by a hash of their features, and then by one of
    their older months, which the features no longer show. Those who still tie are alike, and can change places.
    """
    hashes = [_hash(snapshot.values) for snapshot in observe(history, rules, as_of, rows)]
    ordered = rows[np.lexsort((_hashes_of_months(history)[rows], np.concatenate(hashes)))] if hashes else rows
    return np.random.RandomState(0).permutation(ordered)[:size]


def _hash(values: np.ndarray) -> np.ndarray:
    factors = np.random.RandomState(0).randint(0, 2**63, len(values), np.uint64) | np.uint64(1)
    return (values.view(np.uint32) * factors[:, None]).sum(axis=0)


def _hashes_of_months(history: History) -> np.ndarray:
    """Of each month's totals by kind, so that it is the same before and after usage is rolled up."""
    hashes = np.empty(len(history), np.float32)
    _hash_months(history.starts, history.entries, np.sin(np.arange(32 * (int(MONTH_OF_DAY[-1]) + 1))), hashes)
    return hashes


@kernel
def _hash_months(starts: np.ndarray, entries: np.ndarray, weights: np.ndarray, hashes: np.ndarray) -> None:
    for row in range(len(hashes)):
        total = 0.0
        for at in range(starts[row], starts[row + 1]):
            entry = entries[at]
            size = np.float64(entry.count) + entry.quantity + (0.0 if np.isnan(entry.money) else entry.money)
            total += weights[MONTH_OF_DAY[entry.day] * 32 + entry.kind * 2 + entry.used] * size
        hashes[row] = total
