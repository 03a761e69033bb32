"""How good a choice of flagged subscribers is, beside flagging as many of those who have been silent longest."""

from dataclasses import dataclass
from typing import Any

import numpy as np

_CUTS = (0.01, 0.02, 0.05, 0.1, 0.15, 0.2, 0.3, 0.4, 0.5, 0.75, 1.0)


@dataclass(frozen=True)
class Flagging:
    """The current subscribers on one day."""

    flagged: np.ndarray
    days_silent: np.ndarray
    recent_spend: np.ndarray
    risk_90d: np.ndarray

    def quality(self, silent: np.ndarray) -> dict[str, Any]:
        """`silent` says who then had no usage. For a day whose outcomes are still to come, it is the chance of that."""
        count = int(self.flagged.sum())
        sizes = sorted({count, *(round(share * len(silent)) for share in _CUTS)} - {0})
        orders = {
            "model": np.lexsort((-self.risk_90d, -self.risk_90d * self.recent_spend, ~self.flagged)),
            "baseline": ranked(self.days_silent),
        }
        return {"current": len(silent)} | {
            name: self._of(order[:count], silent) | {"cuts": [self._of(order[:size], silent) for size in sizes]}
            for name, order in orders.items()
        }

    def _of(self, chosen: np.ndarray, silent: np.ndarray) -> dict[str, Any]:
        caught, lost = silent[chosen].sum(), silent * self.recent_spend
        return {
            "flagged": len(chosen),
            "precision": ratio(caught, len(chosen)),
            "recall": ratio(caught, silent.sum()),
            "spend_reached": ratio(lost[chosen].sum(), lost.sum()),
            "days_silent": ratio(self.days_silent[chosen].sum(), len(chosen)),
        }


def ranked(scores: np.ndarray) -> np.ndarray:
    """Places, highest score first. Ties fall in a fixed random order."""
    shuffled = np.random.RandomState(0).permutation(len(scores))
    return shuffled[np.argsort(-scores[shuffled], kind="stable")]


def ratio(part: float, whole: float) -> float | None:
    return round(float(part / whole), 4) if whole > 0 else None
