"""What is known of one service at the end of a run, over all of its shards."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl

from ebbwatch.models.engine.engine import Engine
from ebbwatch.models.events.kinds import Service
from ebbwatch.models.genres.counts import EVERYONE
from ebbwatch.models.movements import Movements
from ebbwatch.models.segments.description import describe
from ebbwatch.models.state.churn import PROFILE_STATUSES

MANY_REJECTS = 0.02


@dataclass
class Findings:
    """The engines share their models and as-of day, so the first speaks for all."""

    engines: Sequence[Engine]
    why_no_segments: str = "none have been learned yet"
    warnings: list[str] = field(default_factory=list)  # sentences that put the figures in doubt
    remarks: list[str] = field(default_factory=list)  # other sentences about the data

    @property
    def engine(self) -> Engine:
        return self.engines[0]

    @property
    def service(self) -> Service:
        return self.engine.shard.service

    @cached_property
    def profiles(self) -> pl.DataFrame:
        return pl.concat((engine.profiles() for engine in self.engines), how="diagonal")

    @cached_property
    def statuses(self) -> dict[str, int]:
        counts = dict(self.profiles["status"].value_counts().iter_rows())
        return {status.name.lower(): counts.get(status.name.lower(), 0) for status in PROFILE_STATUSES}

    @property
    def statuses_in_words(self) -> str:
        return ", ".join(f"{count:,} {status}" for status, count in self.statuses.items() if count)

    @property
    def events(self) -> int:
        return sum(engine.shard.kept_events for engine in self.engines)

    @cached_property
    def months(self) -> pl.DataFrame:
        return self._with_service(self.movements.months())

    @cached_property
    def cohorts(self) -> pl.DataFrame:
        return self._with_service(self.movements.cohorts())

    @cached_property
    def movements(self) -> Movements:
        return Movements([engine.shard for engine in self.engines], self.engine.shard.as_of)

    @cached_property
    def segments(self) -> dict[str, Any]:
        """This service's entry in `segments.json`."""
        if self.engine.segment_model:
            lrfmp = np.concatenate([each.shard.lrfmp_to_segment(each.shard.listed()) for each in self.engines])
            return describe(self.engine.segment_model, self.profiles, lrfmp)
        scale: dict[str, list[float]] = {"low": [], "high": []}
        return {"k": 0, "features": [], "scale": scale, "segments": [], "reason": self.why_no_segments}

    @cached_property
    def group_names(self) -> dict[str, str]:
        """The groups that have rented any genre: everyone, and then each segment by its id."""
        segments = {str(segment["id"]): segment["name"] for segment in self.segments["segments"]}
        names = {EVERYONE: "all subscribers", **segments}
        return {group: name for group, name in names.items() if group in self.engine.genre_model.groups}

    def note_rejects(self, by_cause: Mapping[str, int], rows: int) -> None:
        """Warn if so many of the input's `rows` were rejected that the figures may be off."""
        if (rejected := sum(by_cause.values())) > MANY_REJECTS * rows:
            self.warnings.append(
                f"{rejected / rows:.0%} of the input was rejected, and is in no figure: {rejected:,} of {rows:,} rows. "
                f"The leading cause: {max(by_cause, key=by_cause.__getitem__)}. See rejected.csv."
            )

    def _with_service(self, table: pl.DataFrame) -> pl.DataFrame:
        return table.select(pl.lit(self.service.value).alias("service"), pl.all())
