"""What triggers may read of a shard. The engine provides it, and triggers change none of it."""

from typing import TYPE_CHECKING, Protocol

import numpy as np
import polars as pl

from ebbwatch.models.segments.model import SegmentModel
from ebbwatch.models.state.erasures import Erasures
from ebbwatch.models.state.shard import Shard

if TYPE_CHECKING:
    from ebbwatch.models.risk.model import RiskModel


class ScoreView(Protocol):
    @property
    def model(self) -> "RiskModel | None": ...

    def risk(self, rows: np.ndarray) -> np.ndarray: ...

    def of(self, name: str, rows: np.ndarray) -> np.ndarray: ...

    def is_high(self, rows: np.ndarray) -> np.ndarray: ...

    def explain(self, rows: np.ndarray) -> pl.DataFrame: ...


class ShardView(Protocol):
    @property
    def shard(self) -> Shard: ...

    @property
    def scores(self) -> ScoreView: ...

    @property
    def segment_model(self) -> SegmentModel | None: ...

    @property
    def erasures(self) -> Erasures: ...

    def segments(self, rows: np.ndarray) -> np.ndarray: ...

    def profiles(self, rows: np.ndarray) -> pl.DataFrame: ...
