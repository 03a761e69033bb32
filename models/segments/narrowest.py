"""Segments of least diameter, turned into regions that also place subscribers whom the sample missed."""

import numpy as np

from ebbwatch.models.clustering.budget import Budget
from ebbwatch.models.clustering.diameter import min_diameter
from ebbwatch.models.clustering.kmeans import means_by_label
from ebbwatch.models.clustering.partition import widest_cost
from ebbwatch.models.clustering.space import Euclidean
from ebbwatch.models.segments.model import SegmentModel
from ebbwatch.models.segments.regions import Regions
from ebbwatch.models.segments.sample import Sample

WORTH_A_VERSION = 1.05


def find(sample: Sample, k: int, previous: SegmentModel | None) -> Regions:
    """Posts are added until placing the sample by its regions gives the diameter that was found."""
    found = min_diameter(sample.points, k)
    labels = found.labels.copy()
    regions = Regions(means_by_label(sample.points, labels, k), (), found.max_diameter)
    while ((placed := regions.place(sample.points)) != labels).any():
        fences = [_guard(sample.points, labels, placed, regions, place) for place in range(k)]
        regions = Regions(regions.centers, fences, regions.diameter)
    return regions


def improves(regions: Regions, sample: Sample, previous: SegmentModel) -> bool:
    space = Euclidean(sample.points)
    labels = previous.regions.place(np.ascontiguousarray(space.coordinates))
    limit = WORTH_A_VERSION**2 * regions.reach
    return widest_cost(space, labels, limit, Budget()) > limit


def _guard(
    points: np.ndarray, labels: np.ndarray, placed: np.ndarray, regions: Regions, place: int
) -> list[np.ndarray]:
    """Of the outsiders that this region would take, fence out those that widen it, and admit the others."""
    fence, center = list(regions.fences[place]), regions.centers[place]
    rows = np.flatnonzero((labels == place) | (placed == place))
    radii = np.linalg.norm(points[rows] - center, axis=1)
    outermost_first = np.argsort(-radii, kind="stable")
    rows, radii = rows[outermost_first], radii[outermost_first]
    near, is_member = points[rows], labels[rows] == place
    waiting = np.flatnonzero(~is_member)
    while len(waiting):
        first, waiting = waiting[0], waiting[1:]
        outer = int(np.searchsorted(-radii, radii[first] - regions.diameter)) + 1  # the rest are too central
        gaps = np.square(near[:outer] - near[first]).sum(axis=1) * is_member[:outer]
        if gaps.max() > regions.reach:
            fence.append(near[gaps.argmax()])
            waiting = waiting[np.square(near[waiting] - fence[-1]).sum(axis=1) <= regions.reach]
        else:
            is_member[first], labels[rows[first]] = True, place
    return fence
