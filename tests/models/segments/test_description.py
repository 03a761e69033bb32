import numpy as np
import pytest

from ebbwatch.models.engine.engine import Engine
from ebbwatch.models.events.kinds import Service
from ebbwatch.models.segments.description import describe
from ebbwatch.models.segments.learner import learn
from ebbwatch.models.segments.model import PERIODICITY
from ebbwatch.models.segments.options import SegmentOptions
from tests.support.histories import END, operator_events, shard_of


def segmented(options, service=Service.PREPAID):
    engine = Engine(shard_of(operator_events()))
    engine.close(END)
    lrfmp = engine.shard.lrfmp_to_segment()
    engine.use_segments(learn(lrfmp, None, options, service))
    return engine.profiles(), describe(engine.segment_model, engine.profiles(), lrfmp)


def test_two_purchases_a_year_apart_do_not_make_a_regular():
    regulars = [(f"r{n}", END - n % 5 - 7 * week, "recharge", 10) for n in range(40) for week in range(55)]
    sporadic = [(f"s{n}", END - n - ago, "recharge", 10) for n in range(40) for ago in (0, 30, 380)]
    twice = [("twice", END - ago, "recharge", 10) for ago in (3, 3, 383)]
    engine = Engine(shard_of(regulars + sporadic + twice))
    engine.close(END)
    engine.use_segments(learn(engine.shard.lrfmp_to_segment(), None, SegmentOptions(segments=2)))
    found = engine.profiles().rows_by_key("subscriber_id", named=True, unique=True)
    assert found["twice"]["periodicity"] == 0 and engine.shard.lrfmp_to_segment()[-1, PERIODICITY] == 380
    assert found["twice"]["segment"] == found["s0"]["segment"] != found["r0"]["segment"]


def test_one_time_buyers_have_a_name_and_an_action_but_no_segment():
    profiles, found = segmented(SegmentOptions())
    named = profiles.filter(segment_name="one-time buyers")
    assert named.equals(profiles.filter(length=0)) and named["segment"].count() == 0
    assert found["one_time"]["size"] == len(named) > 50
    assert "top-up" in found["one_time"]["action"]


def test_operators_rename_the_one_time_buyers():
    options = SegmentOptions(segment_names={"one-time buyers": "Triers"}, segment_actions={"Triers": "Call."})
    profiles, found = segmented(options)
    assert (found["one_time"]["name"], found["one_time"]["action"]) == ("Triers", "Call.")
    assert profiles.filter(length=0)["segment_name"].unique().to_list() == ["Triers"]


@pytest.mark.parametrize(("service", "speaks"), [(Service.VOD, True), (Service.PREPAID, False)])
def test_only_video_actions_speak_of_content(service, speaks):
    actions = " ".join(each["action"] for each in segmented(SegmentOptions(segments=8), service)[1]["segments"])
    assert any(word in actions for word in ("content", "variety", "liked")) == speaks


@pytest.mark.parametrize(
    ("name", "x", "y", "cells"),
    [
        ("value", "frequency", "monetary", ["uncertain", "spender", "frequent", "best"]),
        ("relationship", "length", "recency", ["establishing", "lost", "close", "potential"]),
    ],
)
def test_a_matrix_places_each_subscriber_and_segment_by_the_means(name, x, y, cells):
    profiles, found = segmented(SegmentOptions())
    members, matrix = profiles.drop_nulls("segment"), found["matrices"][name]
    places = 2 * (members[x] > members[x].mean()).to_numpy() + (members[y] > members[y].mean()).to_numpy()
    assert {cell["name"]: cell["size"] for cell in matrix["cells"]} == dict(
        zip(cells, np.bincount(places), strict=True)
    )
    for segment, placed in zip(found["segments"], matrix["segments"], strict=True):
        high = [f"{value[0].upper()}↑" in segment["signature"] for value in (x, y)]
        assert (placed["x"], placed["cell"]) == (segment["means"][x], cells[2 * high[0] + high[1]])
