from datetime import date

import pytest

from ebbwatch.streams.serving.web.attention import problems_of
from ebbwatch.streams.serving.web.recent import RecentCounts

DUE = date(2025, 3, 10)
LOAD = "the load of a.csv has not finished; if it was interrupted, run it again"
WAVE = {"service": "vod", "day": "2025-02-28", "ready": 900, "usual": 12, "revealed": False}


def counts(accepted_a_second=0.0, rejected=0, seconds=120):
    recent = RecentCounts()
    for second in range(seconds):
        recent.note(second, 1000 + int(second * accepted_a_second), {"bad_time": 50 + rejected * (second > 10)})
    return recent


def commands(service=(), triggers=(), recent=None, namespace="ebbwatch"):
    own = {"as_of": "2025-03-09", "held": [], "stalled": [], "accepted": 5, "lag": 0} | dict(service)
    status = {
        "namespace": namespace,
        "services": {"vod": own, "prepaid": own | {"as_of": None, "stalled": []}},
        "triggers": {"paused": False, "waiting": []} | dict(triggers),
    }
    return [each.command for each in problems_of(status, {"vod": recent or counts(), "prepaid": counts()}, DUE)]


@pytest.mark.parametrize(
    ("given", "expected"),
    [
        ({}, []),
        ({"service": {"as_of": "2025-03-01"}}, ["ebbwatch load --as-of 2025-03-10"]),
        ({"service": {"as_of": "2025-03-01", "held": [LOAD]}}, ["ebbwatch release"]),
        ({"service": {"accepted": 0}}, ["ebbwatch load --rentals FILE --usage FILE --as-of DAY"]),
        ({"triggers": {"paused": True}, "namespace": "eu"}, ["ebbwatch triggers resume --namespace eu"]),
        ({"triggers": {"waiting": [WAVE]}}, ["ebbwatch triggers approve --service vod --day 2025-02-28"]),
        ({"recent": counts(1, rejected=7)}, ["ebbwatch dead-letters list"]),
        ({"recent": counts(100, rejected=7)}, []),
        ({"recent": counts(1, rejected=7, seconds=400)}, []),
    ],
)
def test_each_problem_comes_once_with_its_command(given, expected):
    assert commands(**given) == expected


@pytest.mark.parametrize("rate", [0, 1 / 3, 5000])
def test_a_sparse_feed_has_a_rate_as_a_busy_one_does(rate):
    assert counts(rate).rate == pytest.approx(rate, rel=0.05)


def test_a_load_just_before_does_not_hide_rejects():
    recent = counts(10_000)
    recent.note(120, 1000 + 119 * 10_000, {"bad_time": 120})
    assert commands(recent=recent) == ["ebbwatch dead-letters list"]
