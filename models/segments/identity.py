"""How the parts of a new partition get ids that last."""

import numpy as np

from ebbwatch.models.segments.model import FREQUENCY, SegmentModel

SAME_SEGMENT_SHARE = 0.2


def stable_ids(centers: np.ndarray, labels: np.ndarray, lrfmp: np.ndarray, previous: SegmentModel | None) -> list[int]:
    """Each part inherits the id of the segment that it shares most members with, one to one.

    A part with little in common with any gets a new id. New ids go to the most frequent buyers first.
    """
    ids = _inherited(labels, len(centers), previous.assign(lrfmp), previous) if previous else {}
    by_frequency = np.argsort(-centers[:, FREQUENCY], kind="stable").tolist()
    new = [part for part in by_frequency if part not in ids]
    ids |= {part: id_ for id_, part in enumerate(new, previous.next_id if previous else 0)}
    return [ids[part] for part in range(len(centers))]


def _inherited(labels: np.ndarray, k: int, before: np.ndarray, previous: SegmentModel) -> dict[int, int]:
    from scipy.optimize import linear_sum_assignment

    old_ids = list(previous.names)
    shared = np.stack([np.bincount(labels[before == id_], minlength=k) for id_ in old_ids], axis=1)
    return {
        int(part): old_ids[old]
        for part, old in zip(*linear_sum_assignment(shared, maximize=True), strict=True)
        if shared[part, old] >= SAME_SEGMENT_SHARE * shared[part].sum()
    }
