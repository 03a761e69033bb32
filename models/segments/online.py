"""k-means that follows a changing base: seeded by a batch fit, then moved by River.

Sequential k-means cannot leave a poor local optimum, which drift makes of any good one in time. So when
River detects drift, a batch fit challenges it, and takes over if it is clearly better.
"""

import numpy as np

from ebbwatch.models.clustering.kmeans import kmeans, lloyd, nearest
from ebbwatch.models.segments.drift import has_drifted, spread_of
from ebbwatch.models.segments.model import SegmentModel
from ebbwatch.models.segments.regions import Regions
from ebbwatch.models.segments.sample import Sample

SEED_POINTS = 12_000
SEED_STARTS = 20
MEMORY = 0.05  # the old centre weighs as much as this share of the segment's points in the sample
WORTH_A_VERSION = 1.004
WORTH_RESEEDING = 1.008


def find(sample: Sample, k: int, previous: SegmentModel | None) -> Regions:
    points, followed = sample.drawn, None
    if previous and (previous.k, previous.features, previous.method) == (k, sample.features, "kmeans"):
        followed = follow(points, sample.scale.apply(previous.scale.invert(previous.centers)))
        if sample.scale is previous.scale and not has_drifted(points, followed, previous.spread):
            return Regions(followed, spread=previous.spread)
    best = lloyd(points, kmeans(points[:SEED_POINTS], k, SEED_STARTS).centers)
    centers = best.centers
    if followed is not None and nearest(points, followed).cost <= WORTH_RESEEDING * best.cost:
        centers = followed
    return Regions(centers, spread=spread_of(points, centers))


def improves(regions: Regions, sample: Sample, previous: SegmentModel) -> bool:
    old, new = (nearest(sample.drawn, centers).cost for centers in (previous.centers, regions.centers))
    return old > WORTH_A_VERSION * new + 1e-12


def follow(points: np.ndarray, centers: np.ndarray) -> np.ndarray:
    """One pass of River's k-means, each centre stepping by one over the points that it has seen."""
    from river.cluster import KMeans

    learner = KMeans(n_clusters=len(centers))
    for place, center in enumerate(centers.tolist()):
        learner.centers[place].update(enumerate(center))
    seen = (1 + MEMORY * np.bincount(nearest(points, centers).labels, minlength=len(centers))).tolist()
    for values in points.tolist():
        point = dict(enumerate(values))
        place = learner.predict_one(point)
        seen[place] += 1
        learner.halflife = 1 / seen[place]
        learner.learn_one(point)
    return np.array([list(center.values()) for center in learner.centers.values()])
