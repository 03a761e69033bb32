import json
import random
from datetime import UTC, datetime

import pytest

from ebbwatch.streams.triggers.delivery.outbox import Outbox, Posting
from ebbwatch.streams.triggers.delivery.pace import Pace


def posting(offset, subscriber, *, cancels=None, expires=10**9, hold_out=False):
    value = {"id": f"m{offset}", "subscriber_id": subscriber, "hold_out": hold_out}
    value |= {"cancels": cancels} if cancels else {"expires_at": datetime.fromtimestamp(expires, UTC).isoformat()}
    return Posting.of(0, offset, 0, json.dumps(value).encode())


def drained(outbox, now=0, may_post=lambda _: True):
    ids = []
    while taken := outbox.take(now, may_post):
        ids.append(taken.id)
        outbox.settle(taken, "posted")
    return ids


def outbox_of(*postings, erased=()):
    outbox = Outbox(lambda each: each.subscriber in erased)
    for each in postings:
        outbox.add(each)
    return outbox


def test_held_out_cancelled_erased_and_expired_triggers_are_never_posted():
    outbox = outbox_of(
        posting(0, "held", hold_out=True),
        posting(1, "back"),
        posting(2, "gone"),
        posting(3, "late", expires=50),
        posting(4, "fine"),
        posting(5, "back", cancels="m1"),
        erased=["gone"],
    )
    assert drained(outbox, now=50) == ["m4"]
    outbox.add(posting(6, "late", cancels="m3"))
    assert drained(outbox, now=50) == []
    assert outbox.counts == {"posted": 1, "cancelled": 1, "erased": 1, "expired": 1}
    assert not outbox.unsettled[0]


def test_a_trigger_that_may_have_arrived_is_not_tried_again_once_cancelled_but_its_cancellation_goes():
    outbox = outbox_of(posting(0, "a"))
    taken = outbox.take(0, bool)
    outbox.add(posting(1, "a", cancels="m0"))
    assert outbox.take(0, bool) is None
    outbox.retry(taken, 0)
    assert drained(outbox) == ["m1"]


def test_cancellations_pass_triggers_that_have_to_wait():
    outbox = outbox_of(posting(0, "a"), posting(1, "b", cancels="earlier"))
    assert drained(outbox, may_post=lambda each: bool(each.cancels)) == ["m1"]
    assert drained(outbox) == ["m0"]


@pytest.mark.parametrize("seed", range(20))
def test_under_any_failures_each_subscriber_gets_all_their_messages_in_order(seed):
    rng = random.Random(seed)
    postings = [posting(offset, f"s{rng.randrange(6)}") for offset in range(60)]
    outbox, under_way, arrived, now = outbox_of(*postings), [], [], 0
    while outbox.unsettled[0]:
        now += 1
        if taken := outbox.take(now, bool):
            assert taken.subscriber not in {each.subscriber for each in under_way}
            under_way.append(taken)
        if under_way and rng.random() < 0.6:
            done = under_way.pop(rng.randrange(len(under_way)))
            if rng.random() < 0.4:
                outbox.retry(done, now)
            else:
                outbox.settle(done, "posted")
                arrived.append(done)
    assert sorted(arrived, key=lambda each: each.subscriber) == sorted(postings, key=lambda each: each.subscriber)


def test_one_failing_subscriber_slows_nobody_and_a_failing_endpoint_slows_everyone():
    pace = Pace(rate=100)
    for now in range(10):
        pace.note_failure("poison", 0, now)
    assert pace.next_at == 9
    waits = []
    for subscriber in range(12):
        pace.note_failure(str(subscriber), 0, now := pace.next_at)
        waits.append(pace.next_at - now)
    assert waits == [0, 0.5, 1, 2, 4, 8, 16, 32, 60, 60, 60, 60]


def test_a_higher_rate_opens_more_requests_so_that_a_slow_endpoint_can_reach_it():
    assert [Pace(rate).most_at_once for rate in (1, 50, 400, 100_000)] == [16, 16, 100, 256]
