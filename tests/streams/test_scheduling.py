import numpy as np

from ebbwatch.models.events.kinds import Service
from ebbwatch.models.rules import Rules
from ebbwatch.models.state.shard import Shard
from ebbwatch.streams.scheduling import Stagger, is_brief
from tests.support.events import events_of


def test_jobs_that_ask_together_are_spaced_out_and_a_later_one_is_not_put_off():
    stagger = Stagger()
    assert [stagger.is_turn_of(job, 7) for job in "abc"] == [True, False, False]
    assert [stagger.is_turn_of(job, 7.03) for job in "cb"] == [False, True]
    assert stagger.is_turn_of("c", 7.06) and stagger.is_turn_of("a", 9)


def test_nobody_waits_long_however_many_ask():
    stagger = Stagger()
    waiting = [job for job in range(1000) if not stagger.is_turn_of(job, 7)]
    assert len(waiting) == 999 and all(stagger.is_turn_of(job, 7.5) for job in waiting)


def test_work_is_not_brief_if_it_has_many_subscribers_or_one_with_a_long_history():
    shard = Shard(Service.VOD, Rules())
    events = events_of("vod", [{"subscriber_id": number, "time": "2024-01-05"} for number in range(5000)])
    shard.add(events, arrival_day=0)
    shard.add(events.take(np.zeros(200_000, int)), arrival_day=0)
    assert [is_brief(shard, np.arange(*rows)) for rows in ((1, 500), (1, 5000), (0, 1))] == [True, False, False]
