"""A segment model: plain versioned data that every shard applies in the same way."""

from dataclasses import asdict, dataclass
from functools import cached_property
from typing import Any

import numpy as np

from ebbwatch.models.clustering.scaling import Scale
from ebbwatch.models.errors import require_format
from ebbwatch.models.segments.regions import Regions

FORMAT = 2
NO_SEGMENT = -1
LENGTH, RECENCY, FREQUENCY, MONETARY, PERIODICITY = range(5)
QUIET_DAYS = 7


def eligible(lrfmp: np.ndarray) -> np.ndarray:
    """Subscribers with no purchases, Length 0 or Monetary 0 get no segment."""
    return (lrfmp[:, LENGTH] > 0) & (lrfmp[:, MONETARY] != 0)


@dataclass(frozen=True)
class Segment:
    id: int
    name: str
    action: str
    signature: str
    built_in_name: str
    center: tuple[float, ...]
    fence: tuple[tuple[float, ...], ...] = ()  # members that a newcomer must be within `diameter` of


@dataclass(frozen=True)
class OneTime:
    """Those who have bought on one day only. They have no Length or Periodicity, so they are not clustered."""

    name: str = "one-time buyers"
    action: str = "Invite a second purchase with a welcome offer."


@dataclass(frozen=True)
class SegmentModel:
    version: int
    method: str
    scaling: str
    features: tuple[str, ...]
    scale: Scale
    segments: tuple[Segment, ...]
    margin: float  # by how much, in squared distance, another centre must be nearer to take a member
    diameter: float  # 0 under k-means
    elbow: tuple[tuple[int, float], ...]  # each k with its sum of squares for one subscriber
    learned_from: int  # subscribers
    next_id: int  # the id of a segment that is gone is never used again
    notes: tuple[str, ...]
    spread: tuple[float, ...] = ()  # of the distances to the centres at the last batch fit; see `drift`
    one_time: OneTime = OneTime()

    @property
    def k(self) -> int:
        return len(self.segments)

    @cached_property
    def names(self) -> dict[int, str]:
        return {segment.id: segment.name for segment in self.segments}

    @cached_property
    def actions(self) -> dict[int, str]:
        return {segment.id: segment.action for segment in self.segments}

    @cached_property
    def centers(self) -> np.ndarray:
        return np.array([segment.center for segment in self.segments])

    @cached_property
    def regions(self) -> Regions:
        return Regions(self.centers, [segment.fence for segment in self.segments], self.diameter)

    def points(self, lrfmp: np.ndarray) -> np.ndarray:
        """Rows of LRFMP in the model's scaled units."""
        return self.scale.apply(lrfmp if "monetary" in self.features else np.delete(lrfmp, MONETARY, axis=1))

    def assign(self, lrfmp: np.ndarray, current: np.ndarray | None = None) -> np.ndarray:
        """The id of each subscriber's nearest segment.

        So that nobody flaps, they stay in their `current` one if it is about as near, or if a quiet week
        would bring them back to it.
        """
        current = np.full(len(lrfmp), NO_SEGMENT, np.int16) if current is None else current
        chosen = self.regions.move(self.points(lrfmp), self._ids, current, float(self.margin), self._gains)
        chosen[~eligible(lrfmp)] = NO_SEGMENT
        return chosen

    def to_dict(self) -> dict[str, Any]:
        return {"format": FORMAT, **asdict(self)}

    @staticmethod
    def from_dict(stored: dict[str, Any]) -> "SegmentModel":
        require_format("The segment model", stored["format"], FORMAT)
        fields = _frozen({name: value for name, value in stored.items() if name != "format"})
        fields["scale"] = Scale(**fields["scale"])
        fields["segments"] = tuple(Segment(**segment) for segment in fields["segments"])
        fields["one_time"] = OneTime(**fields.get("one_time", {}))
        return SegmentModel(**fields)

    @cached_property
    def _ids(self) -> np.ndarray:
        return np.array(list(self.names), np.int16)

    @cached_property
    def _gains(self) -> np.ndarray:
        """How much a quiet spell takes off the squared distance to each centre, but for a shared term."""
        return 2 * self.centers[:, RECENCY] * QUIET_DAYS / (self.scale.high[RECENCY] - self.scale.low[RECENCY])


def _frozen(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _frozen(inner) for key, inner in value.items()}
    return tuple(map(_frozen, value)) if isinstance(value, list | tuple) else value
