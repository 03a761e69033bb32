"""What a risk model says of each subscriber."""

import numpy as np

PUBLISHED = ("risk", "risk_90d", "value_90d", "value_365d", "value_at_risk")
"""The numbers that profiles, alerts and triggers carry."""

NUMBERS = (*PUBLISHED, "revenue_30d")

SCORED = np.dtype([*((name, "<f4") for name in NUMBERS), ("high_risk", "?"), ("near_high_risk", "?")], align=True)
"""NaN stands for a number that the subscriber does not have."""

UNSCORED = np.array((*[np.nan] * len(NUMBERS), False, False), SCORED)

NEAR = 0.6
"""`near_high_risk` holds from this share of the thresholds."""


def rounded(name: str, values: np.ndarray) -> np.ndarray:
    """As published: chances to six decimals, and money to four."""
    return values.astype(np.float64).round(6 if name.startswith("risk") else 4)
