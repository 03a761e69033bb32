"""The subscribers that one round of learning sees."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ebbwatch.models.clustering.scaling import Scale
from ebbwatch.models.errors import NotEnoughData
from ebbwatch.models.segments.model import MONETARY, SegmentModel, eligible
from ebbwatch.models.segments.options import SegmentOptions
from ebbwatch.models.state.lrfmp import FEATURES

FEWEST_FOR_ELBOW = 10
MOST_DRAWN = 50_000
_MIXERS = np.random.default_rng(0).integers(2**64, size=5, dtype=np.uint64) | np.uint64(1)


@dataclass(frozen=True)
class Sample:
    lrfmp: np.ndarray  # of those who can have a segment
    features: tuple[str, ...]
    values: np.ndarray  # the columns of `features`
    scale: Scale

    @staticmethod
    def of(lrfmp: np.ndarray, previous: SegmentModel | None, options: SegmentOptions) -> "Sample":
        """Keeps the previous bounds while they serve, since new ones move subscribers who did nothing."""
        lrfmp = lrfmp.compress(eligible(lrfmp), axis=0)
        needed = max(options.segments or FEWEST_FOR_ELBOW, 2)
        if len(lrfmp) < needed:
            raise NotEnoughData(
                f"it takes {needed} subscribers who have paid and have bought on two different days, "
                f"and there are {len(lrfmp)}"
            )
        priced = not np.isnan(lrfmp[:, MONETARY]).all()
        features = tuple(name for name in FEATURES if priced or name != "monetary")
        values = lrfmp if priced else np.delete(lrfmp, MONETARY, axis=1)
        scale = Scale.fit(values, options.scale)
        comparable = previous and (previous.features, previous.scaling) == (features, options.scale)
        if previous and comparable and previous.scale.still_serves(scale):
            scale = previous.scale
        return Sample(lrfmp, features, values, scale)

    @cached_property
    def points(self) -> np.ndarray:
        return self.scale.apply(self.values)

    @cached_property
    def drawn(self) -> np.ndarray:
        """Points in a shuffled order that does not depend on the order of arrival; any prefix is a sample."""
        blocks = np.array_split(self.points.view(np.uint64), len(self.points) // MOST_DRAWN + 1)
        mixers = _MIXERS[: len(self.features)]
        order = np.argsort(np.concatenate([(bits ^ (bits >> np.uint64(32))) @ mixers for bits in blocks]))
        places = np.random.default_rng(0).choice(len(order), min(len(order), MOST_DRAWN), replace=False)
        return self.points[order[places]]

    def require_distinct(self, needed: int) -> None:
        if len(np.unique(self.drawn[:1000], axis=0)) >= needed:
            return
        distinct = len(np.unique(self.drawn, axis=0))
        if distinct < needed:
            raise NotEnoughData(
                f"{needed} segments need {needed} different LRFMP profiles, "
                f"and the {len(self.lrfmp):,} subscribers have only {distinct}"
            )

    def notes(self) -> tuple[str, ...]:
        """Why a feature plays no part."""
        unpriced = [] if "monetary" in self.features else ["No prices were given, so Monetary is not used."]
        constant = [
            f"{name.title()} is the same for every subscriber, so it separates nobody."
            for name, column in zip(self.features, self.values.T, strict=True)
            if np.nanmin(column) == np.nanmax(column)
        ]
        return (*unpriced, *constant)
