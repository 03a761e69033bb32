from datetime import date, timedelta
from itertools import pairwise

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ebbwatch.models.calendar import day_of
from ebbwatch.models.events.text import Text
from ebbwatch.models.triggers.arms import is_held_out
from ebbwatch.models.triggers.brake import waves_of, with_more
from ebbwatch.models.triggers.report import TriggerReport
from ebbwatch.streams.store.routed import shard_of_hashes
from tests.support.campaign import Campaign

WHO, DAY = st.sampled_from("abc"), 86_400
STEPS = st.lists(
    st.tuples(st.sampled_from(["call", "recharge"]), WHO, st.sampled_from([0, 0, 3, 40, 70, 130]))
    | st.tuples(st.sampled_from(["wait", "wait", "wait unsent"]), st.none(), st.integers(1, 25))
    | st.tuples(st.sampled_from(["wait", "wait", "wait", "forget"]), WHO, st.just(12)),
    min_size=12,
    max_size=30,
)


def play(steps, after_each):
    """Checks each trigger as it is sent, and that no open one outlives a return, against plain lists."""
    campaign, today = Campaign(cool_down_days=20), date(2024, 1, 20)
    active, silences, used = {who: [] for who in "abc"}, {}, {who: [] for who in "abc"}
    erased = dict.fromkeys("abc", date.min)
    for kind, who, days in [("call", each, 40) for each in "abc"] + steps:
        if kind.startswith("wait"):
            today += timedelta(days)
            campaign.close(str(today - timedelta(1)))
        elif kind == "forget":
            campaign.forget(who)
            active[who], used[who], erased[who] = [], [], today
        elif campaign.add(who, str(when := today - timedelta(days)), kind=kind) and when > erased[who]:
            active[who].append(str(when)[:7])
            used[who] += [str(when)[:7]] * (kind == "call")
        for trigger in campaign.send() if kind != "wait unsent" else ():
            if "rule" in trigger:
                assert campaign.seconds(trigger["expires_at"][:-1]) >= campaign.now
            if trigger["type"] in ("at_risk", "churned"):
                subscriber = trigger["subscriber_id"]
                silences[trigger["id"]] = subscriber, max(used[subscriber])
                assert max(active[subscriber]) == max(used[subscriber]) < trigger["month"]
        cancelled = {message.get("cancels") for message in campaign.messages}
        retracted = {ground.get("retracts") for ground in campaign.grounds.values()}
        for id_, (subscriber, month) in silences.items():
            assert id_ in cancelled or max(active[subscriber]) == month
        if set(erased.values()) == {date.min}:
            assert all(m["id"] in cancelled for m in campaign.messages if m.get("rests_on", "") in retracted)
        after_each(campaign)
    return campaign.messages


@settings(derandomize=True, deadline=None, max_examples=60)
@given(STEPS)
def test_triggers_are_true_single_and_spaced_and_crashes_change_nothing(steps):
    messages = play(steps, Campaign.commit)
    assert play(steps, Campaign.crash) == messages
    assert len({message["id"] for message in messages}) == len(messages)
    for who in "abc":
        own = [message for message in messages if message["subscriber_id"] == who]
        assert all(second.get("cancels") == first["id"] for first, second in pairwise(own) if "rule" in first)
        if ("forget", who, 12) not in steps:
            seconds = [int(message["id"].rpartition(":")[2]) for message in own if "rule" in message]
            assert all(later - earlier >= 20 * DAY for earlier, later in pairwise(seconds))


def test_the_hold_out_is_even_over_shards_and_samples_and_only_grows_with_its_share():
    hashes = Text.of(map(str, range(40_000))).hashes()
    held_out = is_held_out(hashes, 0.1)
    for parts in (shard_of_hashes(hashes, 4), hashes >> np.uint64(62)):
        assert [held_out[parts == part].mean() for part in range(4)] == pytest.approx([0.1] * 4, abs=0.012)
    assert is_held_out(hashes, 0.2)[held_out].all()
    assert not is_held_out(hashes, 0).any()


def day(text):
    return day_of(date.fromisoformat(text))


def waits(ready_day, ready, sent=(), past_alerts=(), approved=0):
    """Two shards each report these numbers."""
    history = with_more({}, {str(day(when)): size for when, size in dict(sent).items()})
    report = TriggerReport(0, 0, {str(day(ready_day)): ready}, history, past_alerts, 15_000, 100, ready, 0)
    (wave,) = waves_of([report] * 2, {day(ready_day): approved})
    return wave.waits


USUAL = {"2024-01-31": 900, "2024-02-29": 1000, "2024-03-31": 9000} | {f"2024-04-0{n}": 40 for n in (1, 2, 3)}


@pytest.mark.parametrize(
    ("ready_day", "most", "more"),
    [
        ("2024-04-30", 3000, {"sent": USUAL}),
        ("2024-04-29", 120, {"sent": USUAL}),
        ("2024-04-29", 20, {"sent": USUAL | {"2024-04-29": 100}}),
        ("2024-04-29", 620, {"sent": USUAL, "approved": 1000}),
        ("2024-04-29", 50, {"sent": {"2024-04-01": 1}}),
        ("2024-04-29", 150, {}),
        ("2024-04-29", 150, {"sent": {"2024-04-01": 5000}}),
        ("2024-04-30", 1650, {"past_alerts": [400, 500, 600]}),
    ],
)
def test_a_wave_over_three_times_the_usual_of_its_kind_waits(ready_day, most, more):
    assert not waits(ready_day, most, **more)
    assert waits(ready_day, most + 1, **more)
