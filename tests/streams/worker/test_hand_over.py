"""Whatever the order of hand-overs, reads, commits and crashes, a shard ends with each event once."""

from copy import deepcopy

import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from ebbwatch.models.engine.checkpoint import Checkpoint
from ebbwatch.streams.kafka.client import Partition
from ebbwatch.streams.store.routed import Routed, unseen_events
from ebbwatch.streams.worker.hand_over import Inbox, ShardRoute
from tests.support.events import events_of

PARTITION = Partition("routed", 0)
EVENT = events_of("vod", [{"subscriber_id": "a", "time": "2024-01-01"}])


class Pair:
    """An intake and a shard, with the routed topic as a list."""

    def __init__(self):
        self.topic, self.inboxes, self.stored, self.committed_input = [], {}, (Checkpoint(), []), 0
        self.restart_shard()
        self.restart_intake()

    def restart_shard(self):
        if self.inboxes:
            self.inbox.close()
        self.checkpoint, self.counted = deepcopy(self.stored)
        self.inbox = self.inboxes[PARTITION] = Inbox(self.checkpoint, lambda: None)

    def restart_intake(self):
        self.route, self.position = ShardRoute(PARTITION, len(self.topic), self.inboxes), self.committed_input

    def send(self):
        routed = Routed(EVENT, ("input[0]",), np.zeros(1, int), np.array([self.position]))
        self.position += 1
        self.write(self.route.send(routed, is_backlog=False))

    def write(self, parts):
        self.topic += parts
        self.route.routed_end = len(self.topic) if parts else self.route.routed_end

    def commit_intake(self):
        self.write(self.route.take_uncommitted())
        self.committed_input = self.position

    def take(self, records=0):
        fetched = self.topic[self.checkpoint.offset :][:records]
        self.checkpoint.offset += len(fetched)
        if new := unseen_events([*self.inbox.take(), *fetched], self.checkpoint.seen):
            self.counted += new.offsets.tolist()

    def fetch(self):
        self.take(records=1)

    def commit_shard(self):
        self.stored, self.inbox.committed = deepcopy((self.checkpoint, self.counted)), self.inbox.taken


STEPS = ["send"] * 3 + ["take", "fetch", "commit_shard", "commit_intake", "restart_shard", "restart_intake"]


@settings(max_examples=500, derandomize=True, deadline=None)
@given(steps=st.lists(st.sampled_from(STEPS), min_size=10, max_size=40))
def test_every_event_before_the_committed_offset_counts_once(steps):
    pair = Pair()
    for step in steps:
        getattr(pair, step)()
        assert pair.counted == list(range(len(pair.counted)))
    pair.restart_shard()
    pair.take(records=len(pair.topic))
    assert pair.counted == list(range(len(pair.counted)))
    assert len(pair.counted) >= pair.committed_input


def test_events_that_the_shard_has_committed_stay_out_of_the_topic():
    pair = Pair()
    for step in ["send", "take", "commit_shard"] * 5 + ["commit_intake"]:
        getattr(pair, step)()
    assert [routed.offsets.tolist() for routed in pair.topic] == [[4]]
