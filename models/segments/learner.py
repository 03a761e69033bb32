"""One round of learning: from a sample of subscribers and the last model to the next model."""

from dataclasses import replace

import numpy as np

from ebbwatch.models.clustering.elbow import ELBOW_KS, elbow, sags
from ebbwatch.models.clustering.kmeans import kmeans, means_by_label, nearest
from ebbwatch.models.events.kinds import Service
from ebbwatch.models.segments import narrowest, online
from ebbwatch.models.segments.identity import stable_ids
from ebbwatch.models.segments.model import Segment, SegmentModel
from ebbwatch.models.segments.naming import built_in_names, labels_of, one_time_of, signature_of
from ebbwatch.models.segments.options import SegmentOptions
from ebbwatch.models.segments.regions import Regions
from ebbwatch.models.segments.sample import Sample

ELBOW_POINTS = 5_000
ELBOW_STARTS = 6
NEAR_THE_ELBOW = 0.85
MARGIN = 0.1  # of the mean squared distance to a centre

METHODS = {"kmeans": online, "diameter": narrowest}

Curve = tuple[tuple[int, float], ...]


def learn(
    lrfmp: np.ndarray, previous: SegmentModel | None, options: SegmentOptions, service: Service = Service.VOD
) -> SegmentModel:
    """The model for these subscribers: `previous` itself, unless enough has moved to be worth a version."""
    sample = Sample.of(lrfmp, previous, options)
    sample.require_distinct(options.segments or 2)
    method = METHODS[options.segment_method]
    regions = None
    if previous and _is_comparable(previous, sample, options):
        regions = method.find(sample, previous.k, previous)
        if not method.improves(regions, sample, previous):
            renamed = _labelled(previous, options, service)
            return previous if renamed == previous else replace(renamed, version=previous.version + 1)
    curve = _curve(sample)
    k = options.segments or _choose_k(curve, sample, previous)
    if regions is None or len(regions.centers) != k:
        regions = method.find(sample, k, previous)
    return _labelled(_describe(regions, sample, curve, previous, options), options, service)


def _is_comparable(previous: SegmentModel, sample: Sample, options: SegmentOptions) -> bool:
    return (
        sample.scale is previous.scale
        and options.segment_method == previous.method
        and options.segments in (None, previous.k)
        and not _has_outgrown(previous, sample)
    )


def _has_outgrown(previous: SegmentModel, sample: Sample) -> bool:
    """A model of the first few subscribers has no claim on the many who follow."""
    return min(len(sample.lrfmp), ELBOW_POINTS) >= 2 * previous.learned_from


def _curve(sample: Sample) -> Curve:
    points = sample.drawn[:ELBOW_POINTS]
    return tuple((k, round(kmeans(points, k, ELBOW_STARTS).cost / len(points), 12)) for k in ELBOW_KS)


def _choose_k(curve: Curve, sample: Sample, previous: SegmentModel | None) -> int:
    """The elbow; but a k in use stays while it is nearly as good, since a new k moves many subscribers."""
    ks, costs = zip(*curve, strict=True)
    if previous and previous.k in ks and not _has_outgrown(previous, sample):
        sag = sags(ks, costs)
        if sag[ks.index(previous.k)] > NEAR_THE_ELBOW * sag.max():
            return previous.k
    return elbow(ks, costs)


def _describe(
    regions: Regions, sample: Sample, curve: Curve, previous: SegmentModel | None, options: SegmentOptions
) -> SegmentModel:
    centers, labels = regions.centers, regions.place(sample.points)
    ids = stable_ids(centers, labels, sample.lrfmp, previous)
    signatures = _signatures(labels, len(centers), sample)
    names = built_in_names(sample.features, signatures, centers)
    segments = [
        Segment(id_, name, "", signature, name, tuple(center.tolist()), tuple(map(tuple, fence.tolist())))
        for id_, name, signature, center, fence in zip(ids, names, signatures, centers, regions.fences, strict=True)
    ]
    return SegmentModel(
        version=previous.version + 1 if previous else 1,
        method=options.segment_method,
        scaling=options.scale,
        features=sample.features,
        scale=sample.scale,
        segments=tuple(sorted(segments, key=lambda segment: segment.id)),
        margin=MARGIN * nearest(sample.drawn, centers).cost / len(sample.drawn),
        diameter=regions.diameter,
        elbow=curve,
        learned_from=len(sample.lrfmp),
        next_id=max(max(ids) + 1, previous.next_id if previous else 0),
        notes=sample.notes(),
        spread=regions.spread,
    )


def _signatures(labels: np.ndarray, k: int, sample: Sample) -> list[str]:
    """From the members' means in days and money, which are the figures that a reader compares."""
    known = ~np.isnan(sample.values)
    values = np.where(known, sample.values, 0)
    shares = means_by_label(known, labels, k)
    means = means_by_label(values, labels, k) / np.where(shares > 0, shares, 1)
    weights = shares * np.bincount(labels, minlength=k)[:, None]
    overall = np.average(means, axis=0, weights=weights)
    return [signature_of(sample.features, row, overall) for row in means]


def _labelled(model: SegmentModel, options: SegmentOptions, service: Service) -> SegmentModel:
    ids, names, signatures = zip(*((s.id, s.built_in_name, s.signature) for s in model.segments), strict=True)
    labels = labels_of(ids, names, signatures, options, service)
    segments = (replace(s, name=n, action=a) for s, (n, a) in zip(model.segments, labels, strict=True))
    return replace(model, segments=tuple(segments), one_time=one_time_of(options, service))
