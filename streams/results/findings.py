"""What is known of one service at the end of a run, over all of its shards."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import polars as pl

from ebbwatch.models.engine.engine import Engine
from ebbwatch.models.events.kinds import Service
from ebbwatch.models.genres.counts import EVERYONE
from ebbwatch.models.segments.description import describe
from ebbwatch.models.state.churn import Status


@dataclass
class Findings:
    """The engines share their models and as-of day, so the first speaks for all."""

    engines: Sequence[Engine]
    why_no_segments: str = "none have been learned yet"
    remarks: list[str] = field(default_factory=list)  # sentences about the data, for the report

    @property
    def engine(self) -> Engine:
        return self.engines[0]

    @property
    def service(self) -> Service:
        return self.engine.shard.service

    @cached_property
    def profiles(self) -> pl.DataFrame:
        return pl.concat(engine.profiles() for engine in self.engines)

    @cached_property
    def statuses(self) -> dict[str, int]:
        counts = dict(self.profiles["status"].value_counts().iter_rows())
        return {status.name.lower(): counts.get(status.name.lower(), 0) for status in Status}

    @cached_property
    def segments(self) -> dict[str, Any]:
        """This service's entry in `segments.json`."""
        if self.engine.segment_model:
            return describe(self.engine.segment_model, self.profiles)
        scale: dict[str, list[float]] = {"low": [], "high": []}
        return {"k": 0, "features": [], "scale": scale, "segments": [], "reason": self.why_no_segments}

    @cached_property
    def group_names(self) -> dict[str, str]:
        """The groups that have rented any genre: everyone, and then each segment by its id."""
        segments = {str(segment["id"]): segment["name"] for segment in self.segments["segments"]}
        names = {EVERYONE: "all subscribers", **segments}
        return {group: name for group, name in names.items() if group in self.engine.genre_model.groups}
