from dataclasses import replace

import numpy as np
import polars as pl

from ebbwatch.models.segments.learner import learn
from ebbwatch.models.segments.options import SegmentOptions
from ebbwatch.models.state.lrfmp import FEATURES
from ebbwatch.streams.commands.replay.difference import Difference, Holdings

MODEL = learn(np.random.default_rng(0).uniform(1, 99, (60, 5)), None, SegmentOptions(segments=2))
ALERT = dict.fromkeys(("service", "subscriber_id", "month", "type"), pl.String)


def holdings(subscribers, alerts=(), model=MODEL):
    """A subscriber is an id, one value for all of LRFMP, a status and a segment."""
    rows = [("vod", name, *[value] * 5, *rest) for name, value, *rest in subscribers]
    columns = ["service", "subscriber_id", *FEATURES, "status", "segment"]
    frame = pl.DataFrame(rows, columns, orient="row")
    return Holdings(pl.DataFrame([("vod", *alert) for alert in alerts], ALERT, orient="row"), frame, model)


def test_what_holds_on_one_side_only_is_a_difference():
    before = holdings([("a", 1.0, "churned", "x"), ("b", 1.0, "active", "x")], [("a", "2024-03", "churned")])
    after = holdings([("a", 2.0, "at_risk", "y"), ("c", 1.0, "active", None)], [("a", "2024-03", "at_risk")])
    alerts, statuses, segments, on_a_border = Difference.between(before, after)
    assert alerts.select("type", "change").rows() == [("at_risk", "new"), ("churned", "gone")]
    assert statuses.drop("service").rows() == [
        ("a", "churned", "at_risk"),
        ("b", "active", None),
        ("c", None, "active"),
    ]
    assert (segments.drop("service").rows(), on_a_border) == ([("a", "x", "y"), ("b", "x", None)], 0)


def test_another_segment_for_the_same_values_is_a_difference_only_under_another_model():
    before, after = holdings([("a", 1.0, "active", "x")]), holdings([("a", 1.0, "active", "y")])
    same = Difference.between(before, after)
    other = Difference.between(before, after._replace(segment_model=replace(MODEL, version=2)))
    assert [(len(each.segment_differences), each.on_a_border) for each in (same, other)] == [(0, 1), (1, 0)]
