"""Scores as outputs carry them: the published numbers, the model's version and the reasons."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import polars as pl

from ebbwatch.models.engine.rows import Column, Picked, series_of
from ebbwatch.models.events.kinds import Service
from ebbwatch.models.risk.reasons import MOST, NO_SIGN, Reasons
from ebbwatch.models.risk.scored import PUBLISHED

UNEXPLAINED: dict[str, Column] = {
    **dict.fromkeys(PUBLISHED, Picked((None,), dtype=pl.Float64())),
    "model_version": Picked((None,)),
    "reasons": Picked(((),), dtype=pl.List(pl.String)),
}


class Explained(NamedTuple):
    numbers: np.ndarray  # float[PUBLISHED, row]; NaN for one that the row does not have
    version: str | None
    is_scored: np.ndarray
    reasons: Reasons

    @staticmethod
    def scattered(service: Service, count: int, parts: Sequence[tuple[np.ndarray, "Explained"]] = ()) -> "Explained":
        """So many rows, with each part at its rising places. The other rows have no scores."""
        if len(parts) == 1 and len(parts[0][0]) == count:
            return parts[0][1]
        numbers, signs = np.full((len(PUBLISHED), count), np.nan), np.full((count, MOST), NO_SIGN)
        is_scored, version = np.zeros(count, bool), None
        for places, part in parts:
            numbers[:, places], signs[places], is_scored[places] = part.numbers, part.reasons.signs, True
            version = part.version
        return Explained(numbers, version, is_scored, Reasons(service, signs))

    @property
    def risk(self) -> np.ndarray:
        return self.numbers[PUBLISHED.index("risk")]

    def columns(self, part: slice = slice(None)) -> dict[str, Column]:
        return {
            **dict(zip(PUBLISHED, self.numbers[:, part], strict=True)),
            "model_version": Picked((None, self.version), self.is_scored[part]),
            "reasons": Reasons(self.reasons.service, self.reasons.signs[part]),
        }

    def frame(self) -> pl.DataFrame:
        return pl.DataFrame({name: series_of(column, len(self.is_scored)) for name, column in self.columns().items()})
