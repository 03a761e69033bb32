"""Choosing subscribers to learn from, in a way that does not depend on the order they come in."""

import numpy as np

from ebbwatch.models.risk.features import observe
from ebbwatch.models.rules import Rules
from ebbwatch.models.state.churn import standing
from ebbwatch.models.state.history import History


def sample_of(history: History, rules: Rules, as_of: int, rows: np.ndarray, size: int) -> np.ndarray:
    """Up to `size` of `rows`, in a random order that follows from their behaviour alone.

    Histories hold no ids, so subscribers are first sorted by a hash of their features. Those who tie
    are alike, and can change places.
    """
    states = standing(history.months, rules, as_of)
    hashes = [_hash(snapshot.values) for snapshot in observe(history, rules, as_of, states, rows)]
    ordered = rows[np.argsort(np.concatenate(hashes))] if hashes else rows
    return np.random.RandomState(0).permutation(ordered)[:size]


def _hash(values: np.ndarray) -> np.ndarray:
    factors = np.random.RandomState(0).randint(0, 2**63, len(values), np.uint64) | np.uint64(1)
    return (values.view(np.uint32) * factors[:, None]).sum(axis=0)
